//! `earnest proxy`

use std::process::ExitCode;

use anyhow::Context;
use earnest_harness::manifest::Document;
use earnest_proxy::{Config, Proxy, Runner, Secrets};
use earnest_service::{Server, Tls};
use earnest_signed::Signer;

use crate::{
    files,
    service::{Service, server},
};

pub async fn run(service: Service) -> anyhow::Result<ExitCode> {
    let (config, signer): (Config, Signer) = service.identity.load("proxy")?;
    let (manifest, document) = read_manifest(&config)?;
    let tls = config.tls.as_ref().map(Tls::acceptor).transpose()?;
    tracing::info!(seller = %signer.address(), "starting");
    let secrets = read_secrets(signer, &document)?;

    let suppliers = super::suppliers::start(&document).await?;
    let buying = |runner: Runner| runner.buying_from(suppliers);
    let proxy = Proxy::start_wrapped(&config, manifest, secrets, buying).await?;
    let shutdown = service.shutdown()?;
    let server = Server { tls, limits: config.limits, ..server(config.listen, config.monitor)? };
    proxy.serve(server, shutdown).await?;
    Ok(ExitCode::SUCCESS)
}

/// The text of the manifest that the settings name, and what it says.
pub fn read_manifest(config: &Config) -> anyhow::Result<(String, Document)> {
    let text = files::settings_text(&config.manifest)?;
    let document = Document::parse(&text).with_context(|| config.manifest.display().to_string())?;
    Ok((text, document))
}

/// The notary's token, and a key for each of the manifest's upstreams that takes one.
pub fn read_secrets(signer: Signer, document: &Document) -> anyhow::Result<Secrets> {
    let keyed = document.upstreams.iter().filter(|(_, upstream)| upstream.credential.is_some());
    Ok(Secrets::from_environment(signer, keyed.map(|(name, _)| name.as_str()))?)
}
