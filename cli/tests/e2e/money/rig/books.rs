//! Reading both sides' books, and holding them against the chain.

use std::collections::BTreeMap;

use earnest_books::query;
use earnest_buyer::Status;
use earnest_sandbox::Role;
use earnest_signed::B256;

use super::until;
use crate::support::Market;

/// The books of the buyer or the proxy, open for reading.
pub struct Books(earnest_books::Books);

impl Books {
    pub async fn of(market: &Market, role: Role) -> Self {
        let mut location = market.setting_of(role, "books");
        if !location.contains("://") {
            location = market.dir().join(location).display().to_string();
        }
        Self(earnest_books::Books::view(&location).await.unwrap())
    }

    /// The first column of a query's one row.
    pub async fn count(&self, sql: &'static str) -> u64 {
        self.0.fetch_one(query(sql)).await.unwrap()
    }

    /// Waits until the seller has booked every deal as settled.
    pub async fn until_sellers_deals_are_settled(&self) {
        let unsettled = "SELECT COUNT(*) AS n FROM deals WHERE state <> 'settled'";
        until("the seller's books are settled", async || {
            (self.count(unsettled).await == 0).then_some(())
        })
        .await;
    }

    /// The column `n` by `deal` and `number`.
    async fn amounts(&self, sql: &'static str) -> BTreeMap<(B256, u64), u64> {
        #[derive(serde::Deserialize)]
        struct Amount {
            deal: B256,
            number: u64,
            n: u64,
        }

        let rows: Vec<Amount> = self.0.fetch_all(query(sql)).await.unwrap();
        rows.into_iter().map(|Amount { deal, number, n }| ((deal, number), n)).collect()
    }
}

/// Settles every deal. Asserts that both sets of books have the same sales at the same prices, that
/// the chain paid exactly those, and that nothing is left in the escrow but the bond.
pub async fn reconcile(market: &Market) -> Status {
    let (buyer, seller) =
        (Books::of(market, Role::Buyer).await, Books::of(market, Role::Proxy).await);
    let pending = "SELECT COUNT(*) AS n FROM orders WHERE state = 'pending'";
    until("every order has ended", async || (buyer.count(pending).await == 0).then_some(())).await;
    market.client().post("/earnest/close").send().await.unwrap().error_for_status().unwrap();
    let unsettled = "SELECT COUNT(*) AS n FROM deals WHERE stage < 4";
    until("the buyer's books are settled", async || {
        (buyer.count(unsettled).await == 0).then_some(())
    })
    .await;
    seller.until_sellers_deals_are_settled().await;

    let bought =
        buyer.amounts("SELECT deal, number, price AS n FROM orders WHERE state = 'verified'");
    let sold = seller.amounts("SELECT deal, number, price AS n FROM orders WHERE state = 'sold'");
    let sales = bought.await;
    assert_eq!(sales, sold.await);

    let mut totals = BTreeMap::new();
    for (&(deal, _), price) in sales.iter().filter(|(_, price)| **price > 0) {
        *totals.entry((deal, 0)).or_insert(0) += price;
    }
    let billed = "SELECT id AS deal, 0 AS number, billed AS n FROM deals WHERE billed > 0";
    assert_eq!(buyer.amounts(billed).await, totals);
    assert_eq!(seller.amounts(billed).await, totals);
    let escrow = market.escrow();
    for ((deal, _), total) in totals {
        assert_eq!(escrow.deal(deal).await.unwrap().paid, total, "deal {deal}");
    }
    assert_eq!(seller.count("SELECT COUNT(*) AS n FROM deals WHERE reserved <> 0").await, 0);

    let status = market.status().await;
    assert_eq!(market.balances().await.unwrap(), market.opening.after(&status), "{status:#?}");
    let bond = escrow.bond_of(escrow.account()).await.unwrap();
    let in_escrow = escrow.token_balance(escrow.domain().contract).await.unwrap();
    assert_eq!((bond.total, bond.reserved, in_escrow), (market.opening.bond, 0, bond.total));
    status
}
