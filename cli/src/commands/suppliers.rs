//! The buyers with which `earnest proxy` makes its manifest's purchases.

use std::{collections::BTreeMap, error::Error, path::PathBuf};

use anyhow::Context;
use earnest_buyer::Buyer;
use earnest_harness::{ReceiptFile, manifest::Document};
use earnest_llm::Call;
use earnest_proxy::Supplier;
use futures_util::future::BoxFuture;

use crate::files;

/// A buyer, as the proxy sees it.
struct Purchaser(Buyer);

impl Supplier for Purchaser {
    fn buy(&self, call: Call) -> BoxFuture<'_, Result<ReceiptFile, Box<dyn Error + Send + Sync>>> {
        Box::pin(async {
            let (_, id) = self.0.buy(call).whole().await?;
            Ok(self.0.receipt(id).await?.ok_or("its receipt is not in the buyer's books")?)
        })
    }
}

/// Starts a buyer for each seller, from `NAME.buyer.toml` and `NAME.buyer.key`.
pub async fn start(document: &Document) -> anyhow::Result<BTreeMap<String, Box<dyn Supplier>>> {
    let mut buyers = BTreeMap::new();
    for name in document.sellers.keys() {
        let file = |extension| PathBuf::from(format!("{name}.buyer.{extension}"));
        let buyer = async {
            super::buyer::start(files::toml(&file("toml"))?, files::key(&file("key"))?).await
        };
        let buyer = buyer.await.with_context(|| format!("cannot buy from the seller {name:?}"))?;
        buyers.insert(name.clone(), Box::new(Purchaser(buyer)) as Box<dyn Supplier>);
    }
    Ok(buyers)
}
