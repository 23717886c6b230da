//! The seller's books. Every rule that must hold across replicas is a transaction on one locked row.

mod accounts;
mod channels;
mod deals;
mod evidence;
mod offers;
mod orders;
mod payments;
mod readings;
pub(crate) mod records;
mod replicas;
mod transactions;

use earnest_books::{Error, Json, blobs, query};
use earnest_harness::{Manifest, SignedManifest};
use earnest_signed::B256;
use serde::Serialize;

pub(crate) use self::{
    channels::{Channel, ChannelStage, Voucher, channel_closed},
    payments::{Rail, Standing, StockPayment},
};

const MIGRATIONS: [&str; 3] = [blobs::TABLE, include_str!("1.sql"), include_str!("stock.sql")];

#[derive(Clone)]
pub(crate) struct Books {
    db: earnest_books::Books,
    replica: u64,
}

impl Books {
    pub(crate) async fn open(location: &str, manifest: &Manifest) -> Result<Self, Error> {
        let books = Self {
            db: earnest_books::Books::open(location, &MIGRATIONS).await?,
            replica: rand::random_range(0..1 << 63),
        };
        let insert =
            query("INSERT INTO manifests (digest, signed) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        books.db.execute(insert.bind(manifest.digest()).json(manifest.signed())).await?;
        if books.db.is_exclusive() {
            books.db.execute(query("DELETE FROM replicas")).await?;
        }
        books.heartbeat().await?;
        Ok(books)
    }

    /// A manifest that has been on sale.
    pub(crate) async fn manifest(&self, digest: B256) -> Result<SignedManifest, Error> {
        let select = query("SELECT signed FROM manifests WHERE digest = $1").bind(digest);
        self.db.fetch_one(select).await.map(|Json(signed)| signed)
    }
}

/// A state as its column holds it: under the name by which serde reads it back.
fn name(state: impl Serialize) -> String {
    match serde_json::to_value(state) {
        Ok(serde_json::Value::String(name)) => name,
        _ => unreachable!("a state is a variant with no fields"),
    }
}
