//! MPP's stock rails, paid by the `mpp` crate's client, beside the buyer on the same chain.

use anyhow::{Context, ensure};
use earnest_escrow::Escrow;
use earnest_llm::Api;
use earnest_signed::Signer;
use mpp::{
    PrivateKeySigner,
    client::{Fetch, TempoProvider, TempoSessionProvider},
};

use crate::{
    gateway::SIZES,
    median, sandbox,
    target::{Target, request},
};

pub async fn rails() -> anyhow::Result<()> {
    let (sandbox, _dir) = sandbox("--anvil --no-audit").await?;
    let (anvil, payer) = (sandbox.anvil().context("there is no anvil")?, Signer::generate());
    let (rpc, domain) = (&sandbox.endpoints().rpc, sandbox.escrow().domain());
    let funder = Escrow::connect(anvil.rpc.clone(), domain.contract, &anvil.funder).await?;
    funder.transfer(payer.address(), 100_000_000).await?;

    let key = PrivateKeySigner::from_bytes(&payer.secret().into())?;
    let charges = TempoProvider::new(key.clone(), rpc)?.with_expected_chain_id(domain.chain_id);
    let sessions = TempoSessionProvider::new(key, rpc)?;
    let (buyer, http) = (Target::buyer(&sandbox)?, reqwest::Client::builder().no_proxy().build()?);
    let url = format!("{}{}", sandbox.endpoints().proxy, Api::Chat.path());
    let read = async |response: reqwest::Response| {
        ensure!(response.status().is_success(), "{}", response.text().await?);
        Ok(response.bytes().await?)
    };

    println!("| Request / response | Buyer | `session` | `charge` |\n|---|---|---|---|");
    for (up, down) in SIZES {
        let body = request(up << 10, &format!("bytes={}", down << 10), false);
        let post = |intent| {
            let post = http.post(&url).header("content-type", "application/json");
            post.header("accept-payment", format!("tempo/{intent}")).body(body.clone())
        };
        let ours = median(async || buyer.time(&body).await).await?;
        let session =
            median(async || read(post("session").send_with_payment(&sessions).await?).await)
                .await?;
        let charge =
            median(async || read(post("charge").send_with_payment(&charges).await?).await).await?;
        println!("| {up} KB / {down} KB | {ours:.1} ms | {session:.1} ms | {charge:.0} ms |");
    }
    sandbox.stop().await;
    Ok(())
}
