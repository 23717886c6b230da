//! What an operator sets.

use std::{fmt, net::SocketAddr, time::Duration};

use earnest_evidence::{
    beacon::{BeaconError, Chain},
    dispute::MAX_BUNDLE_BYTES,
};
use earnest_leg::link::{MAX_TOKEN, RelayLimits};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

const MIN_TOKEN: usize = 16;

/// A notary's settings.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// Where to listen.
    pub listen: SocketAddr,
    /// Where health, readiness and metrics are served in plain HTTP, for the operator alone.
    pub monitor: Option<SocketAddr>,
    /// The access tokens of the provers that may use the relay.
    pub tokens: Vec<Token>,
    /// The only places that the relay connects to.
    pub hosts: Vec<Host>,
    /// Bounds on connections and rulings.
    #[serde(default)]
    pub limits: Limits,
    /// The drand chain that rulings accept, which must be the escrow's. By default, quicknet.
    #[serde(default = "Chain::quicknet")]
    pub beacon: Chain,
}

/// An upstream that the relay may connect to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Host {
    /// A lowercase DNS name, or an IP address.
    pub name: String,
    /// By default, 443.
    #[serde(default = "https_port")]
    pub port: u16,
    /// Whether it may have a private or loopback address.
    #[serde(default)]
    pub local: bool,
}

fn https_port() -> u16 {
    443
}

/// A prover's access token. It is never printed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Token(String);

impl Token {
    pub(crate) fn matches(&self, presented: &[u8]) -> bool {
        self.0.as_bytes().ct_eq(presented).into()
    }
}

impl<T: Into<String>> From<T> for Token {
    fn from(token: T) -> Self {
        Self(token.into())
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

/// Bounds on what a notary does for others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Limits {
    /// Links open at once for each token. A link carries one upstream connection at a time.
    pub links_per_token: u32,
    /// Bytes of one upstream connection, in both directions together.
    pub connection_bytes: u64,
    /// How long an upstream connection may be silent.
    pub idle_seconds: u32,
    /// How long an upstream connection may last.
    pub connection_seconds: u32,
    /// HTTP connections open at once.
    pub visitors: u32,
    /// HTTP connections open at once from one address.
    pub visitors_per_address: u32,
    /// Bytes of one bundle.
    pub bundle_bytes: u32,
    /// Bundles judged at once, each on a thread of its own.
    pub rulings: u32,
    /// How long running calls and rulings get to finish at shutdown.
    pub drain_seconds: u32,
}

impl Default for Limits {
    fn default() -> Self {
        let relay = RelayLimits::default();
        Self {
            links_per_token: 2048,
            connection_bytes: relay.bytes,
            idle_seconds: relay.idle.as_secs() as u32,
            connection_seconds: relay.lifetime.as_secs() as u32,
            visitors: 512,
            visitors_per_address: 16,
            bundle_bytes: MAX_BUNDLE_BYTES as u32,
            rulings: 2,
            drain_seconds: 30,
        }
    }
}

impl Limits {
    fn has_zero(&self) -> bool {
        let counts = [
            self.links_per_token,
            self.idle_seconds,
            self.connection_seconds,
            self.visitors,
            self.visitors_per_address,
            self.bundle_bytes,
            self.rulings,
        ];
        counts.contains(&0) || self.connection_bytes == 0
    }

    pub(crate) fn relay(&self) -> RelayLimits {
        RelayLimits {
            bytes: self.connection_bytes,
            idle: Duration::from_secs(self.idle_seconds.into()),
            lifetime: Duration::from_secs(self.connection_seconds.into()),
        }
    }
}

impl Config {
    /// Checks what the file's shape cannot. [`serve`](crate::serve) begins with this.
    pub fn check(&self) -> Result<(), ConfigError> {
        if self.hosts.is_empty() {
            return Err(ConfigError::NoHosts);
        }
        if let Some(host) = self.hosts.iter().find(|host| !earnest_leg::is_host(&host.name)) {
            return Err(ConfigError::BadHost(host.name.clone()));
        }
        if self.tokens.is_empty()
            || self.tokens.iter().any(|token| !(MIN_TOKEN..=MAX_TOKEN).contains(&token.0.len()))
        {
            return Err(ConfigError::WeakTokens);
        }
        if self.limits.has_zero() {
            return Err(ConfigError::ZeroLimit);
        }
        Ok(self.beacon.check()?)
    }
}

/// What is wrong with a notary's settings.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    /// There is no allow-list.
    #[error("`hosts` must list at least one upstream")]
    NoHosts,
    /// No prover could ask for this host.
    #[error(
        "host `{0}` must be a lowercase DNS name or an IP address, with no scheme, port or wildcard"
    )]
    BadHost(String),
    /// There is no token, or one could be guessed.
    #[error(
        "`tokens` must list at least one access token, each of {MIN_TOKEN} to {MAX_TOKEN} characters"
    )]
    WeakTokens,
    /// A limit would refuse everything.
    #[error("every limit but `drain_seconds` must be above zero")]
    ZeroLimit,
    /// The drand chain is inconsistent.
    #[error("`beacon` is invalid: {0}")]
    Beacon(#[from] BeaconError),
}
