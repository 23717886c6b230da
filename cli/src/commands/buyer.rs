//! `earnest buyer`

use std::process::ExitCode;

use anyhow::Context;
use earnest_buyer::{API_KEY_VARIABLE, ApiKey, Buyer, Config, Error, Inputs};
use earnest_dashboard as dashboard;
use earnest_llm::Call;
use earnest_signed::Signer;

use crate::{
    files,
    service::{Service, server},
};

pub async fn run(service: Service) -> anyhow::Result<ExitCode> {
    let (config, signer): (Config, Signer) = service.identity.load("buyer")?;
    let api_key = read_api_key()?;
    let sample = config.sample.as_deref().map(files::text).transpose()?;
    let (address, monitor, path) = (config.listen, config.monitor, config.sample_path.clone());
    tracing::info!(buyer = %signer.address(), budget = %config.budget, "starting");

    let buyer = start(config, signer).await?;
    match sample {
        Some(body) => match buyer.prepare(Call::post(path, body)).await {
            Err(error @ (Error::Unserved(_) | Error::Ceiling { .. })) => {
                return Err(error).context("the sample cannot be bought");
            }
            // The buyer still has deals to look after, and its status to show.
            Err(cause) => tracing::warn!(%cause, "no deal is being prepared"),
            Ok(()) => {}
        },
        None => tracing::info!("a deal will be prepared when the first request comes"),
    }
    let shutdown = service.shutdown()?;
    let server = server(address, monitor)?;
    tracing::info!(
        "the dashboard is at http://{}{}",
        server.listener.local_addr()?,
        dashboard::PATH
    );
    let pages = dashboard::router(buyer.clone(), api_key);
    buyer.serve(server, api_key, pages, shutdown).await;
    Ok(ExitCode::SUCCESS)
}

/// The key that agents must present.
pub fn read_api_key() -> anyhow::Result<ApiKey> {
    Ok(ApiKey::new(std::env::var(API_KEY_VARIABLE).unwrap_or_default().trim())?)
}

/// Starts a buyer with the files that its settings name.
pub async fn start(config: Config, signer: Signer) -> anyhow::Result<Buyer> {
    let inputs = read_inputs(&config, signer)?;
    Ok(Buyer::start(config, inputs).await?)
}

/// Reads the files that a buyer's settings name.
pub fn read_inputs(config: &Config, signer: Signer) -> anyhow::Result<Inputs> {
    let pool = config.audit.pool.as_deref().map(files::pool).transpose()?.unwrap_or_default();
    let profile = config.audit.profile.as_deref().map(files::profile).transpose()?;
    Ok(Inputs { signer, trust: files::json(&config.trust)?, pool, profile })
}
