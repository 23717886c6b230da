//! Large values, stored in parts so that the driver never copies a whole one.

use bytes::Bytes;
use earnest_signed::B256;

use crate::{Books, Connection, Error, Query, query};

/// The migration that makes the table.
pub const TABLE: &str = "CREATE TABLE blobs (
    deal BLOB NOT NULL,
    kind BIGINT NOT NULL,
    number BIGINT NOT NULL,
    part BIGINT NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (deal, kind, number, part)
)";

const PART_BYTES: usize = 1 << 20;

/// What a value is.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// The body of an order's request.
    Request = 1,
    /// An order's delivery.
    Delivery = 2,
    /// A deal's pool.
    Pool = 3,
    /// A deal's dispute bundle.
    Dispute = 4,
}

/// Names a value.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    /// The deal's id.
    pub deal: B256,
    /// What the value is.
    pub kind: Kind,
    /// The order's number, or zero for the deal's own.
    pub number: u64,
}

impl Key {
    /// Stores a value that is not there yet, and may be in pieces.
    pub fn put(self, db: &mut dyn Connection, pieces: &[Bytes]) -> Result<(), Error> {
        let parts =
            pieces.iter().flat_map(|piece| piece.chunks(PART_BYTES).map(|it| piece.slice_ref(it)));
        for (part, bytes) in (0_u64..).zip(parts) {
            let insert = self.query(
                "INSERT INTO blobs (deal, kind, number, part, bytes) VALUES ($1, $2, $3, $4, $5)",
            );
            insert.bind(part).bind(bytes).execute(db)?;
        }
        Ok(())
    }

    /// Whether a value is stored.
    pub fn exists(self, db: &mut dyn Connection) -> Result<bool, Error> {
        let select =
            self.query("SELECT 1 FROM blobs WHERE deal = $1 AND kind = $2 AND number = $3 LIMIT 1");
        select.exists(db)
    }

    /// The value, which is empty if none is stored.
    pub fn get(self, db: &mut dyn Connection) -> Result<Bytes, Error> {
        let select =
            "SELECT bytes FROM blobs WHERE deal = $1 AND kind = $2 AND number = $3 ORDER BY part";
        Ok(self.query(select).fetch_all::<Bytes>(db)?.concat().into())
    }

    fn query(self, sql: &'static str) -> Query {
        query(sql).bind(self.deal).bind(self.kind as u64).bind(self.number)
    }
}

/// Deletes all of a deal's values, a few at a time, so that other writes never wait long. Every
/// delivery goes before any request.
pub async fn delete(books: &Books, deal: B256) -> Result<(), Error> {
    let left = query("SELECT 1 FROM blobs WHERE deal = $1 LIMIT 1").bind(deal);
    let some = query(
        "DELETE FROM blobs WHERE deal = $1 AND (kind, number) IN
         (SELECT kind, number FROM blobs WHERE deal = $1 ORDER BY kind DESC, number DESC LIMIT 64)",
    );
    while books.exists(left.clone()).await? {
        books.execute(some.clone().bind(deal)).await?;
    }
    Ok(())
}
