//! Orders in the books.

use bytes::Bytes;
use earnest_books::{Connection, Error, Row, query};
use earnest_escrow::method::{Code, Payment, Refusal};
use earnest_harness::Purchase;
use earnest_llm::Call;
use earnest_service::{persist, unix_time};
use earnest_signed::{Address, B256, Order};

use super::{
    Books,
    deals::record_release,
    evidence::{self, Evidence},
    lock, unavailable,
};

/// The least time that an order must leave to connect. A call that began late would be made and never paid.
const TIME_TO_START_SECONDS: u64 = 30;

/// What the books make of an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Admission {
    /// Its number and nonce are burned, and the caller must run it.
    Run,
    /// A copy of it is running.
    Running,
    /// A copy of it has been sold.
    Sold,
}

/// What the books hold on an order's number and nonce, and on the orders that it newly acknowledges.
const HISTORY: &str = "SELECT
    (SELECT state FROM orders WHERE deal = $1 AND number = $2 AND digest = $3) AS repeat_of,
    (SELECT COUNT(*) FROM orders WHERE deal = $1 AND number = $2)
        + (SELECT COUNT(*) FROM orders WHERE deal = $1 AND nonce = $4) AS burned,
    CAST(COALESCE(SUM(price), 0) AS BIGINT) AS newly_settled,
    COUNT(CASE WHEN state = 'running' THEN 1 END) AS still_running
    FROM orders WHERE deal = $1 AND number > $5 AND number <= $6";

impl Books {
    /// Decides on an order and, if it is to run, burns it and reserves its maximum price.
    pub(crate) async fn admit(
        &self,
        payment: Payment,
        digest: B256,
        cap: u64,
    ) -> Result<Admission, Refusal> {
        let replica = self.replica;
        let admitted = self.db.write(move |db| {
            let order = &payment.order.message;
            let deal = lock(db, order.deal)?;
            let history = query(HISTORY)
                .bind(order.deal)
                .bind(order.number)
                .bind(digest)
                .bind(order.nonce)
                .bind(deal.number("settled_through")?)
                .bind(order.settledThrough)
                .one(db)?;
            let decision = decide(&payment, &deal, &history, cap)?;
            if decision == Ok(Admission::Run) {
                burn(db, &payment, digest, replica)?;
            }
            Ok(decision)
        });
        admitted.await.map_err(unavailable)?
    }

    /// Bills a running order and keeps its evidence. False if it is no longer ours to end.
    ///
    /// This waits out a failure of the books, since the call has been made and only this gets it paid.
    pub(crate) async fn sold(&self, purchase: &Purchase, stored_reply: Vec<String>) -> bool {
        let evidence = Evidence::of(purchase, stored_reply);
        let Order { deal, number, .. } = purchase.order.message;
        let (price, replica) = (purchase.receipt.message.price, self.replica);
        persist("booking a sale", || {
            let evidence = evidence.clone();
            self.db.write(move |db| {
                let ours = end(db, deal, number, replica, Some((price, &evidence.request)))?;
                if ours {
                    evidence.put(db, deal, number)?;
                }
                Ok(ours)
            })
        })
        .await
    }

    /// Frees a running order's reservation, and lets it run again.
    pub(crate) async fn failed(&self, deal: B256, number: u64) {
        persist("booking a failure", || self.fail(deal, number, self.replica)).await;
    }

    pub(super) async fn fail(&self, deal: B256, number: u64, replica: u64) -> Result<(), Error> {
        self.db.write(move |db| end(db, deal, number, replica, None)).await.map(drop)
    }

    /// True if the order was sold. Otherwise it is now void, unless it is running.
    pub(crate) async fn sold_or_void(&self, deal: B256, number: u64) -> Result<bool, Refusal> {
        let order = self.db.write(move |db| { lock(db, deal)?;
                let void = query(
                    "INSERT INTO orders (deal, number, state) VALUES ($1, $2, 'void') ON CONFLICT (deal, number)
                     DO UPDATE SET state = CASE orders.state WHEN 'failed' THEN 'void' ELSE orders.state END
                     RETURNING state",
                );
                void.bind(deal).bind(number).one(db) });
        match order.await.map_err(unavailable)?.text("state").map_err(unavailable)? {
            Some("running") => Err(Code::Running.because("the order is still running")),
            state => Ok(state == Some("sold")),
        }
    }

    pub(crate) async fn is_running(&self, deal: B256, number: u64) -> Result<bool, Error> {
        let select =
            query("SELECT 1 FROM orders WHERE deal = $1 AND number = $2 AND state = 'running'");
        Ok(self.db.optional(select.bind(deal).bind(number)).await?.is_some())
    }

    /// A sold order's delivery.
    pub(crate) async fn delivery(&self, deal: B256, number: u64) -> Result<Bytes, Refusal> {
        let select = query("SELECT signed, request FROM orders WHERE deal = $1 AND number = $2");
        let read = self.db.read(move |db| {
            let row = select.bind(deal).bind(number).one(db)?;
            Ok(evidence::purchase(db, &row, deal, number)?
                .map(|sale| sale.delivery().concat().into()))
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
            "SELECT number, signed, request FROM orders WHERE deal = $1 AND number > $2 AND state = 'sold' AND price > 0
             ORDER BY number LIMIT 1",
        );
        let read = move |db: &mut dyn Connection| {
            let Some(row) = select.bind(deal).bind(after).optional(db)? else { return Ok(None) };
            evidence::purchase(db, &row, deal, row.number("number")?)
        };
        self.db.read(read).await
    }

    /// Whether a stored reply answered one of this buyer's orders.
    pub(crate) async fn created(&self, buyer: Address, id: &str) -> Result<bool, Error> {
        let select = query("SELECT 1 FROM stored_replies WHERE buyer = $1 AND id = $2");
        Ok(self.db.optional(select.bind(buyer).bind(id)).await?.is_some())
    }
}

fn decide(
    payment: &Payment,
    deal: &Row,
    history: &Row,
    cap: u64,
) -> Result<Result<Admission, Refusal>, Error> {
    let order = &payment.order.message;
    let refuse = |code: Code, detail: &str| Ok(Err(code.because(detail)));
    match history.text("repeat_of")? {
        Some("sold") => return Ok(Ok(Admission::Sold)),
        Some("running") => return Ok(Ok(Admission::Running)),
        Some("failed") => {}
        _ if history.number("burned")? > 0 => {
            return refuse(Code::Conflict, "the order's number or nonce is spent");
        }
        _ => {}
    }
    if deal.text("state")? != Some("open") {
        return refuse(Code::DealClosed, "the deal is closing");
    }
    if order.deadline < unix_time() + TIME_TO_START_SECONDS {
        return refuse(Code::PaymentExpired, "the order's deadline has passed, or is too near");
    }

    let settled_through = deal.number("settled_through")?;
    if order.number <= settled_through {
        return refuse(Code::Conflict, "the order's number has been acknowledged as settled");
    }
    // Orders overtake each other, so an older acknowledgement is no error. It is just not kept.
    let settled_total = deal.number("settled_total")? + history.number("newly_settled")?;
    if order.settledThrough >= settled_through
        && (order.settledTotal != settled_total || history.number("still_running")? > 0)
    {
        return refuse(Code::Conflict, "the acknowledgement does not match the seller's books");
    }

    let released = deal
        .number("released")?
        .max(payment.release.as_ref().map_or(0, |release| release.message.total));
    let exposure =
        (deal.number("billed")? + deal.number("reserved")?).saturating_add(order.maxPrice);
    if exposure > deal.number("deposit")? {
        return refuse(Code::PaymentInsufficient, "the order does not fit in the deposit");
    }
    if exposure.saturating_sub(released) > cap {
        return refuse(Code::PaymentInsufficient, "the order does not fit under the tranche cap");
    }
    Ok(Ok(Admission::Run))
}

fn burn(
    db: &mut dyn Connection,
    payment: &Payment,
    digest: B256,
    replica: u64,
) -> Result<(), Error> {
    let (order, signed) = (&payment.order.message, serde_json::to_string(&payment.order)?);
    query(
        "INSERT INTO orders (deal, number, state, nonce, digest, signed, max_price, replica, started)
         VALUES ($1, $2, 'running', $3, $4, $5, $6, $7, $8)
         ON CONFLICT (deal, number) DO UPDATE SET state = 'running', replica = $7, started = $8",
    )
    .bind(order.deal)
    .bind(order.number)
    .bind(order.nonce)
    .bind(digest)
    .bind(&*signed)
    .bind(order.maxPrice)
    .bind(replica)
    .bind(unix_time())
    .execute(db)?;
    query(
        "UPDATE deals SET reserved = reserved + $2,
            settled_total = CASE WHEN $3 > settled_through THEN $4 ELSE settled_total END,
            acknowledgement = CASE WHEN $3 > settled_through THEN $5 ELSE acknowledgement END,
            settled_through = CASE WHEN $3 > settled_through THEN $3 ELSE settled_through END
         WHERE id = $1",
    )
    .bind(order.deal)
    .bind(order.maxPrice)
    .bind(order.settledThrough)
    .bind(order.settledTotal)
    .bind(&*signed)
    .execute(db)?;
    match &payment.release {
        Some(release) => record_release(db, release),
        None => Ok(()),
    }
}

/// Ends an order that `replica` is running: as sold, with a price and request, or else as failed.
/// False if it is not running there.
fn end(
    db: &mut dyn Connection,
    deal: B256,
    number: u64,
    replica: u64,
    sale: Option<(u64, &Call)>,
) -> Result<bool, Error> {
    lock(db, deal)?;
    let state = if sale.is_some() { "sold" } else { "failed" };
    let (price, request) = sale.unzip();
    let price = price.unwrap_or(0);
    let update = query(
        "UPDATE orders SET state = $4, price = $5, request = $6
         WHERE deal = $1 AND number = $2 AND replica = $3 AND state = 'running' RETURNING max_price",
    );
    let update =
        update.bind(deal).bind(number).bind(replica).bind(state).bind(price).json(&request);
    let Some(order) = update.optional(db)? else { return Ok(false) };
    let update =
        query("UPDATE deals SET billed = billed + $2, reserved = reserved - $3 WHERE id = $1");
    update.bind(deal).bind(price).bind(order.number("max_price")?).execute(db)?;
    Ok(true)
}
