//! What the books show of the past.

use earnest_books::{Error, query};
use earnest_evidence::dispute::SignedTerms;
use earnest_signed::{Audit, B256};

use super::Books;
use crate::{ReceiptId, history::Bought};

/// How many receipts are listed at once.
const PAGE: u64 = 12;

impl Books {
    /// Verified orders, newest first, from below the row `before`.
    pub(crate) async fn bought(&self, before: u64) -> Result<Vec<Bought>, Error> {
        let select = query(
            "SELECT rowid AS cursor, deal, number, purpose, placed, price, outcome FROM orders
             WHERE rowid < $1 AND state = 'verified' ORDER BY rowid DESC LIMIT $2",
        );
        let rows = self.db.all(select.bind(before).bind(PAGE)).await?;
        let bought = rows.iter().map(|row| {
            let id = ReceiptId { deal: row.id("deal")?, number: row.number("number")? };
            Ok(Bought {
                id: id.to_string(),
                cursor: row.number("cursor")?,
                purpose: row.text("purpose")?.unwrap_or_default().into(),
                placed: row.number("placed")?,
                price: row.number("price")?,
                outcome: row.text("outcome")?.map(Into::into),
            })
        });
        bought.collect()
    }

    /// The audit in a deal's terms.
    pub(crate) async fn audit_terms(&self, deal: B256) -> Result<Option<Audit>, Error> {
        let select = query("SELECT signed FROM deals WHERE id = $1").bind(deal);
        let row = self.db.optional(select).await?;
        row.map(|row| Ok(row.json::<SignedTerms>("signed")?.terms.audit)).transpose()
    }
}
