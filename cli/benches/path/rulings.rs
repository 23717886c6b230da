//! From sending a bundle to the notary's signed ruling.

use anyhow::Context;
use earnest_buyer::Records;
use earnest_evidence::dispute::{Bundle, Claim};
use earnest_harness::{Manifest, ReceiptFile};
use earnest_notary::client::request_ruling_of_any;

use crate::{
    median, sandbox,
    target::{Target, request},
};

pub async fn time() -> anyhow::Result<()> {
    println!("| Claim | Bundle | Ruling |\n|---|---|---|");
    for (count, kilobytes) in [(1, 1), (1, 8 << 10), (30, 1), (1_000, 1)] {
        let (sandbox, dir) = sandbox("--no-audit").await?;
        let (buyer, body) =
            (Target::buyer(&sandbox)?, request(kilobytes << 10, "bytes=2048", false));
        let mut files: Vec<ReceiptFile> = Vec::new();
        for _ in 0..count {
            files.push(serde_json::from_slice(&buyer.receipt(&body).await?)?);
        }
        let manifest = Manifest::open(files[0].manifest.clone(), &files[0].domain)?;
        let books = Records::open(&dir.path().join("buyer.sqlite").display().to_string()).await?;
        let terms = books.deals().await?.pop().context("there is no deal")?.signed;

        // What the last order acknowledges needs no ruling, so it is claimed as if by an earlier one.
        let mut purchases: Vec<_> = files.into_iter().map(|file| file.purchase).collect();
        let (name, claim) = match count {
            1 => (
                format!("A receipt for {kilobytes} KB"),
                Claim::Receipt(purchases.remove(0).into()),
            ),
            _ => (format!("{count} sales owed"), Claim::Owed { acknowledgement: None, purchases }),
        };
        let bundle = Bundle::new(&manifest, Some(terms), claim);
        let time = median(async || Ok(request_ruling_of_any(&manifest, &bundle).await?)).await?;
        println!("| {name} | {} KB | {time:.1} ms |", serde_json::to_vec(&bundle)?.len() >> 10);
        sandbox.stop().await;
    }
    Ok(())
}
