//! The books' sums, as metrics.

use earnest_books::{Error, query};
use earnest_service::Reading;

use super::Books;

impl Books {
    /// The same for every replica that shares these books.
    pub(crate) async fn readings(&self) -> Result<Vec<Reading>, Error> {
        let select = query(
            "SELECT COUNT(*) FILTER (WHERE state <> 'settled') AS deals,
                CAST(COALESCE(SUM(billed), 0) AS BIGINT) AS billed,
                CAST(COALESCE(SUM(billed - released) FILTER (WHERE state <> 'settled' AND billed > released), 0)
                    AS BIGINT) AS held
             FROM deals",
        );
        let row = self.db.one(select).await?;
        let reading = |name, help, column| Ok(Reading::new(name, help, row.number(column)?));
        [
            reading("earnest_proxy_deals", "Deals that are not settled", "deals"),
            reading("earnest_proxy_billed_dollars_total", "The prices of all receipts", "billed"),
            reading("earnest_proxy_held_dollars", "Billed, and not yet released", "held"),
        ]
        .into_iter()
        .collect()
    }
}
