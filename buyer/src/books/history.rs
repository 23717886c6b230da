//! What the books show of the past.

use earnest_books::{Error, Json, query};
use earnest_evidence::dispute::SignedTerms;
use earnest_signed::{Audit, B256};
use serde::{Deserialize, Serialize};

use super::Books;
use crate::reply::ReceiptId;

/// How many receipts are listed at once.
const PAGE: u64 = 12;

/// A verified receipt, in brief.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Bought {
    #[serde(skip_deserializing)]
    id: String,
    /// What to list from, to see older ones.
    cursor: u64,
    purpose: String,
    placed: u64,
    price: u64,
    /// A challenge's grade.
    outcome: Option<String>,
}

impl Books {
    /// Verified orders, newest first, from below the row `before`.
    pub(crate) async fn bought(&self, before: u64) -> Result<Vec<Bought>, Error> {
        let select = query(
            "SELECT rowid AS cursor, deal, number, purpose, placed, price, outcome FROM orders
             WHERE rowid < $1 AND state = 'verified' ORDER BY rowid DESC LIMIT $2",
        );
        let rows: Vec<(ReceiptId, Bought)> =
            self.db.fetch_all(select.bind(before).bind(PAGE)).await?;
        Ok(rows.into_iter().map(|(id, bought)| Bought { id: id.to_string(), ..bought }).collect())
    }

    /// The audit in a deal's terms.
    pub(crate) async fn audit_terms(&self, deal: B256) -> Result<Option<Audit>, Error> {
        let select = query("SELECT signed FROM deals WHERE id = $1").bind(deal);
        Ok(self.db.fetch_optional(select).await?.map(|Json(SignedTerms { terms, .. })| terms.audit))
    }
}
