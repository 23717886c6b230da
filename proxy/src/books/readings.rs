//! The books' sums, as metrics.

use earnest_books::{Error, query};
use earnest_service::Reading;
use serde::Deserialize;

use super::Books;

#[derive(Deserialize)]
struct Sums {
    deals: u64,
    billed: u64,
    held: u64,
}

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
        let Sums { deals, billed, held } = self.db.fetch_one(select).await?;
        Ok(vec![
            Reading::new("earnest_proxy_deals", "Deals that are not settled", deals),
            Reading::new(
                "earnest_proxy_billed_dollars_total",
                "The prices of all receipts",
                billed,
            ),
            Reading::new("earnest_proxy_held_dollars", "Billed, and not yet released", held),
        ])
    }
}
