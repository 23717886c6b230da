//! What the books show of the past.

use earnest_books::{Columns, Error, int};
use earnest_evidence::dispute::SignedTerms;
use earnest_harness::{B256, signed::Audit};
use sqlx::{Row, query};

use super::Books;
use crate::{ReceiptId, history::Bought};

/// How many receipts are listed at once.
const PAGE: i64 = 12;

impl Books {
    /// Verified orders, newest first, from below the row `before`.
    pub(crate) async fn bought(&self, before: u64) -> Result<Vec<Bought>, Error> {
        let select = query(
            "SELECT rowid AS cursor, deal, number, purpose, placed, price, outcome FROM orders
             WHERE rowid < $1 AND state = 'verified' ORDER BY rowid DESC LIMIT $2",
        );
        let rows = select.bind(int(before)).bind(PAGE).fetch_all(self.db.reader()).await?;
        let bought = rows.iter().map(|row| {
            let id = ReceiptId { deal: B256::new(row.id("deal")?), number: row.number("number")? };
            Ok(Bought {
                id: id.to_string(),
                cursor: row.number("cursor")?,
                purpose: row.try_get("purpose")?,
                placed: row.number("placed")?,
                price: row.number("price")?,
                outcome: row.try_get("outcome")?,
            })
        });
        bought.collect()
    }

    /// The audit in a deal's terms.
    pub(crate) async fn audit_terms(&self, deal: B256) -> Result<Option<Audit>, Error> {
        let select = query("SELECT signed FROM deals WHERE id = $1").bind(deal.to_vec());
        let row = select.fetch_optional(self.db.reader()).await?;
        row.map(|row| Ok(row.json::<SignedTerms>("signed")?.terms.audit)).transpose()
    }
}
