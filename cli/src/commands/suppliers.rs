//! The buyers with which `earnest proxy` makes its manifest's purchases.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::Context;
use earnest_buyer::Buyer;
use earnest_harness::manifest::Document;

use crate::files;

/// Starts a buyer for each seller, from `NAME.buyer.toml` and `NAME.buyer.key`.
pub async fn start(document: &Document) -> anyhow::Result<BTreeMap<String, Buyer>> {
    let mut buyers = BTreeMap::new();
    for name in document.sellers.keys() {
        let file = |extension| PathBuf::from(format!("{name}.buyer.{extension}"));
        let buyer = async {
            super::buyer::start(files::toml(&file("toml"))?, files::key(&file("key"))?).await
        };
        let buyer = buyer.await.with_context(|| format!("cannot buy from the seller {name:?}"))?;
        buyers.insert(name.clone(), buyer);
    }
    Ok(buyers)
}
