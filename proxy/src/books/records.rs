//! What the commands read of a seller's books, whether or not a proxy is running.

use earnest_books::{Books, Columns, Error};
use earnest_evidence::dispute::SignedTerms;
use earnest_harness::{Signed, signed::Release};
use sqlx::{Row, query};

/// A deal as the seller's books have it. Money is in millionths of a dollar.
#[derive(Clone, Debug)]
pub struct DealRecord {
    /// The terms.
    pub signed: SignedTerms,
    /// The prices of its sold orders.
    pub billed: u64,
    /// The buyer's highest release.
    pub release: Option<Signed<Release>>,
    /// Whether the seller has booked its settlement.
    pub settled: bool,
}

/// Every deal in the books at `location`, which are only read.
pub async fn read_deals(location: &str) -> Result<Vec<DealRecord>, Error> {
    let books = Books::view(location).await?;
    let select = query("SELECT agreement, billed, signed_release, state FROM deals ORDER BY id");
    let rows = select.fetch_all(books.reader()).await?;
    let deals = rows.iter().map(|row| {
        Ok(DealRecord {
            signed: row.json("agreement")?,
            billed: row.number("billed")?,
            release: row.json("signed_release")?,
            settled: row.try_get::<&str, _>("state")? == "settled",
        })
    });
    deals.collect()
}
