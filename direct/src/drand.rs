//! Fetching the beacon's rounds.

use std::time::{Duration, SystemTime};

use earnest_evidence::beacon::{BeaconError, Chain, Pulse};
use url::Url;

use crate::{client, innermost_cause};

const TIMEOUT: Duration = Duration::from_secs(10);

/// A drand HTTP endpoint, and the chain that it must serve.
pub struct Drand {
    http: reqwest::Client,
    rounds: String,
    chain: Chain,
}

/// Why there is no pulse.
#[derive(Clone, Debug, thiserror::Error)]
pub enum DrandError {
    /// The chain that was given is not one that can be checked.
    #[error("the trust file's beacon is wrong: {0}")]
    Chain(BeaconError),
    /// The endpoint is away, or does not have the round.
    #[error("the beacon cannot be reached: {0}")]
    Away(String),
    /// What the endpoint gave is not the chain's.
    #[error("the beacon is wrong: {0}")]
    Forged(BeaconError),
}

impl Drand {
    /// A client for `chain` at `url`.
    pub fn new(url: &Url, chain: Chain) -> Result<Self, DrandError> {
        chain.check().map_err(DrandError::Chain)?;
        let rounds = format!("{}/{:x}/public", url.as_str().trim_end_matches('/'), chain.hash);
        Ok(Self { http: client(url).build().map_err(away)?, rounds, chain })
    }

    /// Waits until `round` is due, and fetches it. Its signature is the chain's.
    pub async fn pulse(&self, round: u64) -> Result<Pulse, DrandError> {
        let due = SystemTime::UNIX_EPOCH + Duration::from_secs(self.chain.round_time(round));
        tokio::time::sleep(due.duration_since(SystemTime::now()).unwrap_or_default()).await;

        let request = self.http.get(format!("{}/{round}", self.rounds)).timeout(TIMEOUT);
        let fetched = async { request.send().await?.error_for_status()?.json::<Pulse>().await };
        let pulse = fetched.await.map_err(away)?;
        self.chain.verify(round, &pulse).map_err(DrandError::Forged)?;
        Ok(pulse)
    }
}

fn away(error: reqwest::Error) -> DrandError {
    DrandError::Away(innermost_cause(&error))
}
