//! Trying a buyer's connections without starting it.

use earnest_evidence::trust::Trust;
use earnest_harness::Manifest;

use crate::{Config, Error, seller::Seller};

impl Config {
    /// The seller's manifest, once it has passed `trust`.
    pub async fn fetch_manifest(&self, trust: &Trust) -> Result<Manifest, Error> {
        Ok(Seller::new(self, trust.clone())?.offer().await?.manifest.clone())
    }
}
