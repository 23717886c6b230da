//! A buyer's settings.

use std::{net::SocketAddr, path::PathBuf, str::FromStr};

use earnest_direct::is_private;
use earnest_evidence::audit::{MILLION, validate_rates};
use earnest_llm::{Api, Ask};
use earnest_money::{Quote, Usd, millionths};
use earnest_signed::Address;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::error::Error;

/// A buyer's settings.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// Where agents reach it. Only loopback is allowed.
    pub listen: SocketAddr,
    /// Where health, readiness and metrics are served in plain HTTP, for the operator alone.
    pub monitor: Option<SocketAddr>,
    /// The trust file.
    pub trust: PathBuf,
    /// The SQLite file.
    pub books: String,
    /// The seller's proxy.
    pub proxy: Url,
    /// The seller's account, which is the only one that is ever paid.
    pub seller: Address,
    /// The chain's JSON-RPC endpoint.
    pub rpc: Url,
    /// A drand HTTP endpoint.
    pub drand: Url,
    /// The most to spend over the life of the books: calls, challenges and premiums.
    pub budget: Usd,
    /// The most that one call may cost at worst.
    pub ceiling: Usd,
    /// A file with a request body like the agent's, for which a deal is prepared at the start.
    pub sample: Option<PathBuf>,
    /// The API path that the sample is for.
    #[serde(default = "defaults::sample_path")]
    pub sample_path: String,
    /// How many calls an audited deal has room for at once. More wait their turn.
    #[serde(default = "defaults::parallel_calls")]
    pub parallel_calls: u64,
    /// How long a call waits for its deal to be calibrated and screened.
    #[serde(default = "defaults::wait_seconds")]
    pub wait_seconds: u64,
    /// Whether to keep a deal's prompts, answers and receipts after it is settled.
    #[serde(default = "defaults::yes")]
    pub keep_prompts: bool,
    /// How effort is audited.
    #[serde(default)]
    pub audit: AuditConfig,
}

/// How effort is audited.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuditConfig {
    /// Without an audit, each verified receipt is paid at once.
    pub enabled: bool,
    /// Challenges for each of the agent's requests, on average.
    pub challenge_rate: Ratio,
    /// The promised pass rate. With none, and no profile, the buyer calibrates.
    pub p0: Option<Ratio>,
    /// The pass rate that counts as degraded. Half of `p0` by default.
    pub p1: Option<Ratio>,
    /// The difficulty of generated questions, when `p0` is given.
    pub difficulty: u8,
    /// A file of the buyer's own questions.
    pub pool: Option<PathBuf>,
    /// A calibration profile's file.
    pub profile: Option<PathBuf>,
}

/// A rate in millionths, written as a decimal such as `0.9`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Ratio(pub u32);

impl Config {
    /// Settings with every default, and files under their usual names.
    pub fn new(
        listen: SocketAddr,
        (proxy, seller): (Url, Address),
        rpc: Url,
        drand: Url,
        budget: Usd,
    ) -> Self {
        Self {
            listen,
            monitor: None,
            trust: "trust.json".into(),
            books: "buyer.sqlite".into(),
            proxy,
            seller,
            rpc,
            drand,
            budget,
            ceiling: budget,
            sample: None,
            sample_path: defaults::sample_path(),
            parallel_calls: defaults::parallel_calls(),
            wait_seconds: defaults::wait_seconds(),
            keep_prompts: defaults::yes(),
            audit: AuditConfig::default(),
        }
    }

    /// Checks what the types cannot.
    pub fn check(&self) -> Result<(), Error> {
        let AuditConfig { p0, p1, .. } = self.audit;
        let rules = [
            (self.listen.ip().is_loopback(), "listen must be a loopback address"),
            (is_private(&self.proxy), "proxy must be an https URL, unless it is on loopback"),
            (is_private(&self.rpc), "rpc must be an https URL, unless it is on loopback"),
            (self.parallel_calls > 0, "parallel_calls must be at least 1"),
            (p0.is_some() || p1.is_none(), "p1 needs p0"),
            (
                self.audit.rates().is_none_or(|(p0, p1)| validate_rates(p0, p1).is_ok()),
                "0 < p1 < p0 < 1 must hold",
            ),
        ];
        rules
            .into_iter()
            .find(|(kept, _)| !kept)
            .map_or(Ok(()), |(_, rule)| Err(Error::Config(rule.into())))
    }

    /// What a call asks of its model, if calls like it are audited.
    pub(crate) fn audited<'a>(&self, quote: &'a Quote) -> Option<&'a Ask> {
        quote.ask.as_ref().filter(|ask| self.audit.enabled && ask.api != Api::Embeddings)
    }

    pub(crate) fn check_ceiling(&self, quote: &Quote) -> Result<(), Error> {
        let (worst_case, ceiling) = (Usd(quote.worst_case), self.ceiling);
        if worst_case > ceiling { Err(Error::Ceiling { worst_case, ceiling }) } else { Ok(()) }
    }
}

impl AuditConfig {
    /// p0 and p1 in millionths, if they are given.
    pub(crate) fn rates(&self) -> Option<(u32, u32)> {
        self.p0.map(|Ratio(p0)| (p0, self.p1.map_or(p0 / 2, |Ratio(p1)| p1)))
    }
}

impl Default for AuditConfig {
    fn default() -> Self {
        Self {
            enabled: true,
            challenge_rate: Ratio(40_000),
            p0: None,
            p1: None,
            difficulty: 3,
            pool: None,
            profile: None,
        }
    }
}

impl FromStr for Ratio {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let ratio = millionths(text).map_err(|error| error.to_string())?;
        let ratio = u32::try_from(ratio).ok().filter(|&ratio| ratio <= 100 * MILLION);
        ratio.map(Self).ok_or_else(|| format!("{text} is above 100"))
    }
}

impl TryFrom<f64> for Ratio {
    type Error = String;

    /// A float prints as the shortest decimal that reads back to it, which is what was written.
    fn try_from(written: f64) -> Result<Self, String> {
        written.to_string().parse()
    }
}

impl From<Ratio> for f64 {
    fn from(Ratio(ratio): Ratio) -> Self {
        Self::from(ratio) / Self::from(MILLION)
    }
}

mod defaults {
    pub(super) fn sample_path() -> String {
        earnest_llm::Api::default().path().into()
    }

    pub(super) fn parallel_calls() -> u64 {
        64
    }

    pub(super) fn wait_seconds() -> u64 {
        240
    }

    pub(super) fn yes() -> bool {
        true
    }
}
