//! `earnest buyer`

use std::process::ExitCode;

use anyhow::Context;
use earnest_buyer::{API_KEY_VARIABLE, ApiKey, Buyer, Config, Error, Inputs};
use earnest_evidence::{calibrate::Profile, pool_file};
use earnest_harness::{Call, Signer};

use crate::{
    files,
    service::{Service, listen},
};

pub async fn run(service: Service) -> anyhow::Result<ExitCode> {
    let (config, signer): (Config, Signer) = service.identity.load("buyer")?;
    let api_key = ApiKey::new(std::env::var(API_KEY_VARIABLE).unwrap_or_default().trim())?;
    let sample = config.sample.as_deref().map(files::text).transpose()?;
    let (address, path) = (config.listen, config.sample_path.clone());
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
    buyer.serve(listen(address)?, api_key, shutdown).await?;
    Ok(ExitCode::SUCCESS)
}

/// Starts a buyer with the files that its settings name.
pub async fn start(config: Config, signer: Signer) -> anyhow::Result<Buyer> {
    let pool = config
        .audit
        .pool
        .as_ref()
        .map(|file| pool_file::read(file).with_context(|| file.display().to_string()));
    let profile = config.audit.profile.as_ref().map(|file| {
        Profile::from_json(files::text(file)?.as_bytes())
            .with_context(|| file.display().to_string())
    });
    let (pool, profile) = (pool.transpose()?.unwrap_or_default(), profile.transpose()?);
    let inputs = Inputs { signer, trust: files::json(&config.trust)?, pool, profile };
    Ok(Buyer::start(config, inputs).await?)
}
