//! Large values, stored in parts so that the driver never copies a whole one.

use futures_util::TryStreamExt;
use sqlx::{AnyPool, Row};

use crate::{Connection, Error, Query, int};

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
    pub deal: [u8; 32],
    /// What the value is.
    pub kind: Kind,
    /// The order's number, or zero for the deal's own.
    pub number: u64,
}

impl Key {
    /// Stores a value that is not there yet.
    pub async fn put(self, db: &mut Connection, value: &[u8]) -> Result<(), Error> {
        self.put_pieces(db, &[value]).await
    }

    /// Like [`put`](Self::put), for a value that is in pieces.
    pub async fn put_pieces(
        self,
        db: &mut Connection,
        pieces: &[impl AsRef<[u8]>],
    ) -> Result<(), Error> {
        let parts: Vec<_> =
            pieces.iter().flat_map(|piece| piece.as_ref().chunks(PART_BYTES)).collect();
        for (part, bytes) in (0_i64..).zip(parts) {
            let insert = self.query(
                "INSERT INTO blobs (deal, kind, number, part, bytes) VALUES ($1, $2, $3, $4, $5)",
            );
            insert.bind(part).bind(bytes).execute(&mut *db).await?;
        }
        Ok(())
    }

    /// Whether a value is stored.
    pub async fn exists(self, db: &mut Connection) -> Result<bool, Error> {
        let select =
            self.query("SELECT 1 FROM blobs WHERE deal = $1 AND kind = $2 AND number = $3 LIMIT 1");
        Ok(select.fetch_optional(db).await?.is_some())
    }

    /// The value, which is empty if none is stored.
    pub async fn get(self, db: &AnyPool) -> Result<Vec<u8>, Error> {
        let select =
            "SELECT bytes FROM blobs WHERE deal = $1 AND kind = $2 AND number = $3 ORDER BY part";
        let mut parts = self.query(select).fetch(db);
        let mut value = Vec::new();
        while let Some(row) = parts.try_next().await? {
            value.extend_from_slice(row.try_get(0)?);
        }
        Ok(value)
    }

    fn query(self, sql: &'static str) -> Query {
        sqlx::query(sql).bind(self.deal.to_vec()).bind(self.kind as i64).bind(int(self.number))
    }
}

/// The statement that deletes all of a deal's values.
pub fn delete(deal: [u8; 32]) -> Query {
    sqlx::query("DELETE FROM blobs WHERE deal = $1").bind(deal.to_vec())
}
