//! Trying a seller's connections without starting it.

use earnest_harness::Manifest;

use crate::{error::StartError, runner::Runner, secrets::Secrets};

impl Secrets {
    /// Checks, as a start would, that each key fits `manifest` and that each upstream can be
    /// attested through its notary. No key is sent to an upstream.
    pub async fn try_upstreams(self, manifest: &Manifest) -> Result<(), StartError> {
        manifest.document().check_current()?;
        Runner::start(manifest, self.notary_token, self.upstream_keys).await.map(drop)
    }
}
