//! Bounds on what a server does for its callers.

use std::{num::NonZeroU32, time::Duration};

use serde::{Deserialize, Serialize};

use crate::Visitors;

/// Bounds on connections and unpaid requests. An address is an IPv4 address or an IPv6 /64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Connections open at once.
    pub connections: NonZeroU32,
    /// Connections open at once from one address. It does not apply behind a front.
    pub connections_per_address: NonZeroU32,
    /// Unpaid requests and deal messages from one address. Ten seconds' worth may come at once.
    pub unpaid_per_second: NonZeroU32,
    /// How long a new connection has for its first request's head, and a body has to get going.
    pub request_seconds: NonZeroU32,
    /// How long a connection may wait between requests, or leave a response unread.
    pub idle_seconds: NonZeroU32,
    /// Whether every request comes through a front that appends its caller to `X-Forwarded-For`.
    pub behind_front: bool,
}

impl Default for Limits {
    fn default() -> Self {
        let count = |count| NonZeroU32::new(count).expect("no default is zero");
        Self {
            connections: count(16_384),
            connections_per_address: count(4096),
            unpaid_per_second: count(200),
            request_seconds: count(10),
            // Longer than clients keep a connection, so that none is closed as it is being reused.
            idle_seconds: count(120),
            behind_front: false,
        }
    }
}

impl Limits {
    pub(crate) fn visitors(&self) -> Visitors {
        let per_address =
            if self.behind_front { self.connections } else { self.connections_per_address };
        Visitors::new(self.connections.get(), per_address.get())
    }

    pub(crate) fn request_time(&self) -> Duration {
        Duration::from_secs(self.request_seconds.get().into())
    }

    pub(crate) fn idle_time(&self) -> Duration {
        Duration::from_secs(self.idle_seconds.get().into())
    }
}
