//! Trying a buyer's connections without starting it.

use earnest_evidence::trust::Trust;
use earnest_harness::Manifest;

use crate::{config::Config, counterparty::ProxyClient, error::Error};

impl Config {
    /// The seller's manifest, once it has passed `trust`.
    pub async fn fetch_manifest(&self, trust: &Trust) -> Result<Manifest, Error> {
        ProxyClient::new(&self.proxy, self.seller, trust.clone())?.manifest().await
    }
}
