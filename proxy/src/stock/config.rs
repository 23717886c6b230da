//! The `[stock]` table of a proxy's settings.

use serde::{Deserialize, Serialize};

/// Which of MPP's stock rails a proxy offers. They need a Tempo chain, and are off by default.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StockConfig {
    /// Whether to offer `tempo` `charge`: one transfer for each call that has a flat price.
    pub charge: bool,
    /// Whether to offer `tempo` `session`: vouchers on a channel, at any price.
    pub session: bool,
    /// How long a challenge lasts. A charge that has not been served by then is refunded.
    pub challenge_seconds: u32,
    /// How long an answer and its receipt can be fetched again.
    pub receipt_seconds: u32,
    /// How long a channel may go unused before it is closed.
    pub idle_seconds: u32,
}

impl Default for StockConfig {
    fn default() -> Self {
        Self {
            charge: false,
            session: false,
            idle_seconds: 60 * 60,
            challenge_seconds: 5 * 60,
            receipt_seconds: 7 * 24 * 60 * 60,
        }
    }
}

impl StockConfig {
    /// Every rail if `on`, and otherwise none.
    pub fn all(on: bool) -> Self {
        Self { charge: on, session: on, ..Self::default() }
    }

    pub(super) fn is_on(&self) -> bool {
        self.charge || self.session
    }
}
