//! A proxy's settings.

use std::{net::SocketAddr, path::PathBuf};

use earnest_signed::Address;
use serde::{Deserialize, Serialize};
use url::Url;

/// A proxy's settings. Prices and limits are in its manifest, which buyers see.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// Where to listen.
    pub listen: SocketAddr,
    /// Where health, readiness and metrics are served in plain HTTP, for the operator alone.
    pub monitor: Option<SocketAddr>,
    /// The certificate to serve HTTPS with. With none, a front must do that.
    pub tls: Option<earnest_service::Tls>,
    /// Bounds on connections and unpaid requests.
    #[serde(default)]
    pub limits: earnest_service::Limits,
    /// The manifest's file.
    pub manifest: PathBuf,
    /// The name in its challenges, usually its public host.
    pub realm: String,
    /// The chain's JSON-RPC endpoint.
    pub rpc: Url,
    /// The escrow contract.
    pub escrow: Address,
    /// A SQLite file's path, or a `postgres://` URL.
    pub books: String,
    /// Whether to keep a deal's prompts and answers after it is settled.
    #[serde(default)]
    pub keep_prompts: bool,
    /// The rails offered to stock MPP clients.
    #[serde(default)]
    pub stock: StockConfig,
}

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

    pub(crate) fn is_on(&self) -> bool {
        self.charge || self.session
    }
}
