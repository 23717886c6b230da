//! `earnest proxy`

use std::process::ExitCode;

use anyhow::Context;
use earnest_harness::{Signer, manifest::Document};
use earnest_proxy::{Config, Proxy, Secrets};

use crate::{
    files,
    service::{Service, listen},
};

pub async fn run(service: Service) -> anyhow::Result<ExitCode> {
    let (config, signer): (Config, Signer) = service.identity.load("proxy")?;
    let manifest = files::text(&config.manifest)?;
    let document =
        Document::parse(&manifest).with_context(|| config.manifest.display().to_string())?;
    let keyed = document.upstreams.iter().filter(|(_, upstream)| upstream.credential.is_some());
    tracing::info!(seller = %signer.address(), "starting");
    let secrets = Secrets::from_environment(signer, keyed.map(|(name, _)| name.as_str()))?;

    let proxy = Proxy::start(&config, manifest, secrets).await?;
    let shutdown = service.shutdown()?;
    proxy.serve(listen(config.listen)?, shutdown).await?;
    Ok(ExitCode::SUCCESS)
}
