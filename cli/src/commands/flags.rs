//! Flags that several commands take.

use std::path::PathBuf;

use earnest_evidence::beacon::Chain;
use earnest_llm::Api;

use crate::files;

/// The League of Entropy's HTTP endpoint.
pub const PUBLIC_DRAND: &str = "https://api.drand.sh";

/// Which randomness orders the pools.
#[derive(clap::Args)]
pub struct Beacon {
    /// The escrow's drand chain, as a trust file's `beacon` [default: drand's quicknet]
    #[arg(long, value_name = "FILE", env = "EARNEST_BEACON")]
    beacon: Option<PathBuf>,
}

impl Beacon {
    pub fn chain(&self) -> anyhow::Result<Chain> {
        let chain = self.beacon.as_deref().map_or_else(|| Ok(Chain::quicknet()), files::json)?;
        chain.check()?;
        Ok(chain)
    }
}

/// Reads the value of `--api`.
pub fn api(name: &str) -> Result<Api, serde_json::Error> {
    serde_json::from_value(name.into())
}
