//! Fetching the beacon's rounds.

use std::time::{Duration, SystemTime};

use earnest_evidence::beacon::{Chain, Pulse};
use url::Url;

use crate::{Error, error::unreachable, seller::client};

const TIMEOUT: Duration = Duration::from_secs(10);

/// A drand HTTP endpoint, and the chain that it must serve.
pub struct Drand {
    http: reqwest::Client,
    rounds: String,
    chain: Chain,
}

impl Drand {
    /// A client for `chain` at `url`.
    pub fn new(url: &Url, chain: Chain) -> Result<Self, Error> {
        chain
            .check()
            .map_err(|error| Error::Config(format!("the trust file's beacon is wrong: {error}")))?;
        let rounds = format!("{}/{:x}/public", url.as_str().trim_end_matches('/'), chain.hash);
        Ok(Self { http: client(url)?, rounds, chain })
    }

    /// Waits until `round` is due, and fetches it. Its signature is the chain's.
    pub async fn pulse(&self, round: u64) -> Result<Pulse, Error> {
        let due = SystemTime::UNIX_EPOCH + Duration::from_secs(self.chain.round_time(round));
        tokio::time::sleep(due.duration_since(SystemTime::now()).unwrap_or_default()).await;

        let request = self.http.get(format!("{}/{round}", self.rounds)).timeout(TIMEOUT);
        let fetched = async { request.send().await?.error_for_status()?.json::<Pulse>().await };
        let pulse = fetched.await.map_err(|error| unreachable("the beacon", &error))?;
        self.chain
            .verify(round, &pulse)
            .map_err(|error| Error::Unreachable(format!("the beacon is wrong: {error}")))?;
        Ok(pulse)
    }
}
