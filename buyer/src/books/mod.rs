//! The buyer's books.

mod calibrations;
mod deals;
mod history;
mod orders;
mod records;

use bytes::Bytes;
use earnest_books::{Error, Json, blobs, query};
use earnest_signed::Address;

pub use self::records::{DealRecord, Records};
pub(crate) use self::{
    calibrations::Measured,
    deals::{Agreed, Change, StoredDeal},
    orders::{OrderState, Placed},
};
use crate::error::Stop;

const MIGRATIONS: [&str; 3] = [blobs::TABLE, include_str!("1.sql"), include_str!("2.sql")];

pub(crate) struct Books {
    db: earnest_books::Books,
}

impl Books {
    pub(crate) async fn open(location: &str) -> Result<Self, Error> {
        let db = earnest_books::Books::open(location, &MIGRATIONS).await?;
        // The budget and the order numbers are kept in one process's memory.
        if !db.is_exclusive() {
            return Err(Error::new("a buyer's books must be a SQLite file"));
        }
        Ok(Self { db })
    }

    pub(crate) async fn stop(&self, seller: Address) -> Result<Option<Stop>, Error> {
        let select = query("SELECT stop FROM stops WHERE seller = $1").bind(seller);
        Ok(self.db.fetch_optional(select).await?.map(|Json(stop)| stop))
    }

    pub(crate) async fn remove_stop(&self, seller: Address) -> Result<(), Error> {
        self.db.execute(query("DELETE FROM stops WHERE seller = $1").bind(seller)).await.map(drop)
    }

    async fn blob(&self, key: blobs::Key) -> Result<Bytes, Error> {
        self.db.read(move |db| key.get(db)).await
    }
}
