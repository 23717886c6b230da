//! The seller's own Tempo transactions, each written down before it is sent.

use earnest_books::{Columns, Error};
use earnest_harness::B256;
use sqlx::query;

use super::Books;
use crate::stock::Transaction;

impl Books {
    /// The latest transaction signed for `purpose`.
    pub(crate) async fn transaction(&self, purpose: B256) -> Result<Option<Transaction>, Error> {
        let select = query("SELECT signed FROM transactions WHERE purpose = $1");
        let row = select.bind(purpose.to_vec()).fetch_optional(self.db.reader()).await?;
        row.map(|row| row.json("signed")).transpose()
    }

    /// Makes `next` the transaction for `purpose`, unless `last` has already been replaced.
    pub(crate) async fn replace_transaction(
        &self,
        purpose: B256,
        last: Option<B256>,
        next: &Transaction,
    ) -> Result<bool, Error> {
        let replace = query(
            "INSERT INTO transactions (purpose, hash, signed) VALUES ($1, $2, $3) ON CONFLICT (purpose)
             DO UPDATE SET hash = $2, signed = $3 WHERE transactions.hash = $4",
        )
        .bind(purpose.to_vec())
        .bind(next.watch.hash.to_vec())
        .bind(serde_json::to_string(next)?)
        .bind(last.unwrap_or_default().to_vec());
        Ok(self.db.execute(replace).await? > 0)
    }
}
