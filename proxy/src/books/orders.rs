//! Orders in the books. They change only under their deal's lock.

use bytes::Bytes;
use earnest_books::{Connection, Error, purchases::StoredOrder, query};
use earnest_escrow::method::{Code, Payment, Refusal};
use earnest_harness::Purchase;
use earnest_service::{persist, unix_time};
use earnest_signed::{B256, Order, Signed};

use super::{Books, evidence::Evidence, name};
use crate::{
    account::{Admission, OrderState},
    error::unavailable,
};

/// An order's [`History`](crate::account::History).
const HISTORY: &str = "SELECT
    (SELECT state FROM orders WHERE deal = $1 AND number = $2 AND digest = $3) AS earlier_copy,
    (SELECT COUNT(*) FROM orders WHERE deal = $1 AND number = $2)
        + (SELECT COUNT(*) FROM orders WHERE deal = $1 AND nonce = $4) AS spent,
    CAST(COALESCE(SUM(price), 0) AS BIGINT) AS newly_settled,
    COUNT(CASE WHEN state = 'running' THEN 1 END) AS acknowledges_running
    FROM orders WHERE deal = $1 AND number > $5 AND number <= $6";

impl Books {
    /// Decides on an order and, if it is to run, spends its number and nonce.
    pub(crate) async fn admit_order(
        &self,
        payment: Payment,
        digest: B256,
        tranche_cap: u64,
    ) -> Result<Admission, Refusal> {
        let replica = self.replica;
        let admitted = self.apply(payment.order.message.deal, move |account, db| {
            let order = &payment.order.message;
            let history = query(HISTORY)
                .bind(order.deal)
                .bind(order.number)
                .bind(digest)
                .bind(order.nonce)
                .bind(account.settled_through())
                .bind(order.settledThrough)
                .fetch_one(db)?;
            let now = unix_time();
            let admission = account.admit(&payment, history, tranche_cap, now);
            if admission == Ok(Admission::Run) {
                mark_running(db, &payment.order, digest, replica, now)?;
            }
            Ok(admission)
        });
        admitted.await.map_err(unavailable)?
    }

    /// Bills a running order and keeps its evidence. False if it is no longer ours to end.
    ///
    /// This waits out a failure of the books, since the call has been made and only this gets it paid.
    pub(crate) async fn order_sold(&self, purchase: &Purchase, stored_reply: Vec<String>) -> bool {
        let Order { deal, number, .. } = purchase.order.message;
        let sale = (purchase.receipt.message.price, Evidence::of(purchase, stored_reply));
        persist("booking a sale", || self.end_order(deal, number, self.replica, Some(sale.clone())))
            .await
    }

    /// Frees a running order's reservation, and lets it run again.
    pub(crate) async fn order_failed(&self, deal: B256, number: u64) {
        persist("booking a failure", || self.end_order(deal, number, self.replica, None)).await;
    }

    /// Ends an order that `replica` is running: as sold, with a price and evidence, or else as
    /// failed. False if it has ended in some other way, or runs elsewhere.
    pub(super) async fn end_order(
        &self,
        deal: B256,
        number: u64,
        replica: u64,
        sale: Option<(u64, Evidence)>,
    ) -> Result<bool, Error> {
        let (state, price, evidence) = match sale {
            Some((price, evidence)) => (OrderState::Sold, price, Some(evidence)),
            None => (OrderState::Failed, 0, None),
        };
        let end = query(
            "UPDATE orders SET state = $4, price = $5, request = $6
             WHERE deal = $1 AND number = $2 AND replica = $3 AND state = 'running' RETURNING max_price",
        )
        .bind(deal)
        .bind(number)
        .bind(replica)
        .bind(name(state))
        .bind(price)
        .json(&evidence.as_ref().map(|evidence| &evidence.request));
        self.apply(deal, move |account, db| {
            let Some(max_price) = end.fetch_optional(db)? else {
                // An earlier try may have been committed, and only its confirmation lost.
                let ended = query(
                    "SELECT 1 FROM orders WHERE deal = $1 AND number = $2 AND replica = $3 AND state = $4 AND price = $5",
                );
                return ended.bind(deal).bind(number).bind(replica).bind(name(state)).bind(price).exists(db);
            };
            account.end_order(max_price, price);
            if let Some(evidence) = evidence {
                evidence.put(db, deal, number)?;
            }
            Ok(true)
        })
        .await
    }

    /// True if the order was sold. Otherwise it is now void, unless it is running.
    pub(crate) async fn sold_or_void(&self, deal: B256, number: u64) -> Result<bool, Refusal> {
        let answered = self.apply(deal, move |_, db| {
            let select = query("SELECT state FROM orders WHERE deal = $1 AND number = $2");
            let state =
                OrderState::after_inquiry(select.bind(deal).bind(number).fetch_optional(db)?);
            if state == Ok(OrderState::Void) {
                let void = query(
                    "INSERT INTO orders (deal, number, state) VALUES ($1, $2, 'void')
                     ON CONFLICT (deal, number) DO UPDATE SET state = 'void'",
                );
                void.bind(deal).bind(number).execute(db)?;
            }
            Ok(state)
        });
        Ok(answered.await.map_err(unavailable)?? == OrderState::Sold)
    }

    pub(crate) async fn is_running(&self, deal: B256, number: u64) -> Result<bool, Error> {
        let select =
            query("SELECT 1 FROM orders WHERE deal = $1 AND number = $2 AND state = 'running'");
        self.db.exists(select.bind(deal).bind(number)).await
    }

    /// A sold order's delivery.
    pub(crate) async fn delivery(&self, deal: B256, number: u64) -> Result<Bytes, Refusal> {
        let select = query("SELECT signed, request FROM orders WHERE deal = $1 AND number = $2");
        let read = self.db.read(move |db| {
            let row = select.bind(deal).bind(number).fetch_one(db)?;
            Ok(StoredOrder::purchase(row, db, deal)?.map(|sale| sale.delivery().concat().into()))
        });
        let deleted = || Code::DealClosed.because("the deal's records have been deleted");
        read.await.map_err(unavailable)?.ok_or_else(deleted)
    }

    /// The deal's first sale that costs anything, with a number above `after`.
    pub(crate) async fn next_sale(
        &self,
        deal: B256,
        after: u64,
    ) -> Result<Option<Purchase>, Error> {
        let select = query(
            "SELECT signed, request FROM orders WHERE deal = $1 AND number > $2 AND state = 'sold' AND price > 0
             ORDER BY number LIMIT 1",
        );
        let read = move |db: &mut dyn Connection| {
            let Some(row) = select.bind(deal).bind(after).fetch_optional(db)? else {
                return Ok(None);
            };
            StoredOrder::purchase(row, db, deal)
        };
        self.db.read(read).await
    }
}

fn mark_running(
    db: &mut dyn Connection,
    order: &Signed<Order>,
    digest: B256,
    replica: u64,
    now: u64,
) -> Result<u64, Error> {
    query(
        "INSERT INTO orders (deal, number, state, nonce, digest, signed, max_price, replica, started)
         VALUES ($1, $2, 'running', $3, $4, $5, $6, $7, $8)
         ON CONFLICT (deal, number) DO UPDATE SET state = 'running', replica = $7, started = $8",
    )
    .bind(order.message.deal)
    .bind(order.message.number)
    .bind(order.message.nonce)
    .bind(digest)
    .json(order)
    .bind(order.message.maxPrice)
    .bind(replica)
    .bind(now)
    .execute(db)
}
