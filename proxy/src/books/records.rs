//! What the commands read of a seller's books, whether or not a proxy is running.

use earnest_books::{Books, Error, Json, query};
use earnest_evidence::dispute::SignedTerms;
use earnest_signed::{Release, Signed};
use serde::{Deserialize, Serialize};

use crate::account::Stage;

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

#[derive(Deserialize)]
struct DealRow {
    agreement: Json<SignedTerms>,
    billed: u64,
    signed_release: Json<Option<Signed<Release>>>,
    state: Stage,
}

/// Every deal in the books at `location`, which are only read.
pub async fn read_deals(location: &str) -> Result<Vec<DealRecord>, Error> {
    let books = Books::view(location).await?;
    let select = query("SELECT agreement, billed, signed_release, state FROM deals ORDER BY id");
    let deals = books.fetch_all(select).await?.into_iter().map(|row: DealRow| DealRecord {
        signed: row.agreement.0,
        billed: row.billed,
        release: row.signed_release.0,
        settled: row.state == Stage::Settled,
    });
    Ok(deals.collect())
}

/// The sums on MPP's stock rails, in millionths of a dollar.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct StockRecord {
    /// The prices of all calls that were sold there.
    pub sold: u64,
    /// The part of that which is in channels that have not been closed.
    pub in_channels: u64,
    /// Charges that bought nothing, and have not been refunded yet.
    pub to_refund: u64,
}

/// The stock rails' sums in the books at `location`, which are only read.
pub async fn read_stock(location: &str) -> Result<StockRecord, Error> {
    let select = query(
        "SELECT CAST(COALESCE(SUM(amount) FILTER (WHERE state IN ('sold', 'purged')), 0) AS BIGINT) AS sold,
            CAST(COALESCE(SUM(amount) FILTER (WHERE state = 'owed'), 0) AS BIGINT) AS to_refund,
            (SELECT CAST(COALESCE(SUM(spent), 0) AS BIGINT) FROM channels WHERE state <> 'closed') AS in_channels
         FROM payments",
    );
    Books::view(location).await?.fetch_one(select).await
}
