//! The seller's own Tempo transactions, each written down before it is sent.

use earnest_books::{Error, Json, query};
use earnest_signed::B256;

use super::Books;
use crate::tempo::Transaction;

impl Books {
    /// The latest transaction signed for `purpose`.
    pub(crate) async fn transaction(&self, purpose: B256) -> Result<Option<Transaction>, Error> {
        let select = query("SELECT signed FROM transactions WHERE purpose = $1");
        Ok(self.db.fetch_optional(select.bind(purpose)).await?.map(|Json(signed)| signed))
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
        .bind(purpose)
        .bind(next.watch.hash)
        .json(next)
        .bind(last.unwrap_or_default());
        Ok(self.db.execute(replace).await? > 0)
    }
}
