//! `earnest notary`

use std::process::ExitCode;

use earnest_notary::{Config, NotaryKey};

use crate::service::{Service, listen};

pub async fn run(service: Service) -> anyhow::Result<ExitCode> {
    let (config, key): (Config, NotaryKey) = service.identity.load("notary")?;
    config.check()?;
    tracing::info!(seal_key = %key.seal_key(), ruling_key = %key.address(), "the notary's public keys");
    let shutdown = service.shutdown()?;
    earnest_notary::serve(listen(config.listen)?, config, key, shutdown).await?;
    Ok(ExitCode::SUCCESS)
}
