//! The buyer's books.

mod deals;
mod history;
mod orders;
pub(crate) mod records;

use bytes::Bytes;
use earnest_books::{Error, blobs, query};
use earnest_signed::{Address, B256};

pub(crate) use self::orders::Earlier;
use crate::{Stop, calibrate::Measured};

const MIGRATIONS: [&str; 2] = [blobs::TABLE, include_str!("1.sql")];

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
        self.db.optional(select).await?.map(|row| row.json("stop")).transpose()
    }

    pub(crate) async fn add_stop(&self, seller: Address, stop: &Stop) -> Result<(), Error> {
        let insert = query("INSERT INTO stops VALUES ($1, $2) ON CONFLICT DO NOTHING");
        self.db.execute(insert.bind(seller).json(stop)).await.map(drop)
    }

    /// Forgets the stop, and each calibration that found no gap.
    pub(crate) async fn resume(&self, seller: Address) -> Result<(), Error> {
        self.db.execute(query("DELETE FROM calibrations WHERE found_gap = 0")).await?;
        self.db.execute(query("DELETE FROM stops WHERE seller = $1").bind(seller)).await.map(drop)
    }

    pub(crate) async fn measured(&self, questions: B256) -> Result<Option<Measured>, Error> {
        let select =
            query("SELECT measured FROM calibrations WHERE questions = $1").bind(questions);
        self.db.optional(select).await?.map(|row| row.json("measured")).transpose()
    }

    pub(crate) async fn set_measured(
        &self,
        questions: B256,
        measured: &Measured,
    ) -> Result<(), Error> {
        let insert =
            query("INSERT OR REPLACE INTO calibrations VALUES ($1, $2, $3)").bind(questions);
        let insert = insert.json(measured).bind(matches!(measured, Measured::Gap(_)));
        self.db.execute(insert).await.map(drop)
    }

    async fn blob(&self, key: blobs::Key) -> Result<Bytes, Error> {
        self.db.read(move |db| key.get(db)).await
    }
}
