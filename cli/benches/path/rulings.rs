//! From sending a bundle to the notary's signed ruling.

use anyhow::Context;
use earnest_buyer::Records;
use earnest_evidence::dispute::{Bundle, Claim};
use earnest_harness::{Manifest, ReceiptFile};
use earnest_notary::client::request_ruling;

use crate::{
    median, sandbox,
    target::{Target, request},
};

pub async fn time() -> anyhow::Result<()> {
    println!("| Claim | Bundle | Ruling |\n|---|---|---|");
    for kilobytes in [1, 8 << 10] {
        let (sandbox, dir) = sandbox("--no-audit").await?;
        let body = request(kilobytes << 10, "bytes=2048", false);
        let file = Target::buyer(&sandbox)?.receipt(&body).await?;
        let ReceiptFile { manifest, domain, purchase, .. } = serde_json::from_slice(&file)?;
        let books = Records::open(&dir.path().join("buyer.sqlite").display().to_string()).await?;
        let terms = books.deals().await?.pop().context("there is no deal")?.signed;
        let claim = Claim::Receipt(purchase.into());
        let bundle = Bundle::new(&Manifest::open(manifest, &domain)?, Some(terms), claim);
        rule(&format!("A receipt for {kilobytes} KB"), &bundle).await?;
        sandbox.stop().await;
    }
    for p0 in ["0.6", "0.85"] {
        let (sandbox, _dir) =
            sandbox(&format!("--cheat skim --challenge-rate 1 --p0 {p0}")).await?;
        let buyer = Target::buyer(&sandbox)?;
        while buyer.time(&request(0, "", false)).await.is_ok() {}
        let status = sandbox.client().wait_for(|status| status.slashed > 0).await?;
        let bundle = buyer.get(&format!("/earnest/deals/{}/bundle", status.deals[0].id)).await?;
        let name = format!("A deficit after {} challenges", status.challenges);
        rule(&name, &Bundle::from_json(&bundle)?).await?;
        sandbox.stop().await;
    }
    Ok(())
}

async fn rule(name: &str, bundle: &Bundle) -> anyhow::Result<()> {
    let manifest = Manifest::open(bundle.manifest.clone(), &bundle.domain)?;
    let time =
        median(async || Ok(request_ruling(&manifest.document().notaries, bundle).await?)).await?;
    println!("| {name} | {} KB | {time:.1} ms |", serde_json::to_vec(bundle)?.len() >> 10);
    Ok(())
}
