//! Orders in the books.

use bytes::Bytes;
use earnest_books::{
    Columns, Connection, Error,
    blobs::{Key, Kind},
    int,
};
use earnest_escrow::method::{Code, Payment, Refusal};
use earnest_harness::{Address, B256, Call, Purchase, signed::Order};
use earnest_service::{persist, unix_time};
use sqlx::{Row, any::AnyRow, query};

use super::{Books, deals::record_release, lock, unavailable};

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
            Box::pin(async move {
                let order = &payment.order.message;
                let deal = lock(db, order.deal).await?;
                let history = query(HISTORY)
                    .bind(order.deal.to_vec())
                    .bind(int(order.number))
                    .bind(digest.to_vec())
                    .bind(order.nonce.to_vec())
                    .bind(int(deal.number("settled_through")?))
                    .bind(int(order.settledThrough))
                    .fetch_one(&mut *db)
                    .await?;
                let decision = decide(&payment, &deal, &history, cap)?;
                if decision == Ok(Admission::Run) {
                    burn(db, &payment, digest, replica).await?;
                }
                Ok(decision)
            })
        });
        admitted.await.map_err(unavailable)?
    }

    /// Bills a running order and keeps its evidence. False if it is no longer ours to end.
    ///
    /// This waits out a failure of the books, since the call has been made and only this gets it paid.
    pub(crate) async fn sold(&self, purchase: &Purchase, stored_reply: Vec<String>) -> bool {
        let delivery = purchase.delivery();
        let Order { deal, buyer, number, .. } = purchase.order.message;
        let (price, replica) = (purchase.receipt.message.price, self.replica);
        persist("booking a sale", || {
            let (call, delivery, stored_reply) =
                (purchase.call.clone(), delivery.clone(), stored_reply.clone());
            self.db.write(move |db| {
                Box::pin(async move {
                    let request =
                        serde_json::to_string(&Call { body: Bytes::new(), ..call.clone() })?;
                    if !end(db, deal, number, replica, Some((price, request))).await? {
                        return Ok(false);
                    }
                    Key { deal: deal.0, kind: Kind::Request, number }.put(db, &call.body).await?;
                    Key { deal: deal.0, kind: Kind::Delivery, number }
                        .put_pieces(db, &delivery)
                        .await?;
                    for id in stored_reply {
                        let insert = query(
                            "INSERT INTO stored_replies VALUES ($1, $2) ON CONFLICT DO NOTHING",
                        );
                        insert.bind(buyer.to_vec()).bind(id).execute(&mut *db).await?;
                    }
                    Ok(true)
                })
            })
        })
        .await
    }

    /// Frees a running order's reservation, and lets it run again.
    pub(crate) async fn failed(&self, deal: B256, number: u64) {
        persist("booking a failure", || self.fail(deal, number, self.replica)).await;
    }

    pub(super) async fn fail(&self, deal: B256, number: u64, replica: i64) -> Result<(), Error> {
        self.db.write(move |db| Box::pin(end(db, deal, number, replica, None))).await.map(drop)
    }

    /// True if the order was sold. Otherwise it is now void, unless it is running.
    pub(crate) async fn sold_or_void(&self, deal: B256, number: u64) -> Result<bool, Refusal> {
        let state = self.db.write(move |db| {
            Box::pin(async move {
                lock(db, deal).await?;
                let void = query(
                    "INSERT INTO orders (deal, number, state) VALUES ($1, $2, 'void') ON CONFLICT (deal, number)
                     DO UPDATE SET state = CASE orders.state WHEN 'failed' THEN 'void' ELSE orders.state END
                     RETURNING state",
                );
                Ok(void.bind(deal.to_vec()).bind(int(number)).fetch_one(db).await?.try_get::<String, _>(0)?)
            })
        });
        match &*state.await.map_err(unavailable)? {
            "running" => Err(Code::Running.because("the order is still running")),
            state => Ok(state == "sold"),
        }
    }

    pub(crate) async fn is_running(&self, deal: B256, number: u64) -> Result<bool, Error> {
        let select =
            query("SELECT 1 FROM orders WHERE deal = $1 AND number = $2 AND state = 'running'");
        Ok(select
            .bind(deal.to_vec())
            .bind(int(number))
            .fetch_optional(self.db.reader())
            .await?
            .is_some())
    }

    /// A sold order's delivery.
    pub(crate) async fn delivery(&self, deal: B256, number: u64) -> Result<Bytes, Refusal> {
        let key = Key { deal: deal.0, kind: Kind::Delivery, number };
        match key.get(self.db.reader()).await.map_err(unavailable)? {
            deleted if deleted.is_empty() => {
                Err(Code::DealClosed.because("the deal's records have been deleted"))
            }
            delivery => Ok(delivery.into()),
        }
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
        let db = self.db.reader();
        let Some(row) = select.bind(deal.to_vec()).bind(int(after)).fetch_optional(db).await?
        else {
            return Ok(None);
        };
        let number = row.number("number")?;
        let body = Key { deal: deal.0, kind: Kind::Request, number }.get(db).await?.into();
        let delivery = Key { deal: deal.0, kind: Kind::Delivery, number }.get(db).await?;
        let call = Call { body, ..row.json("request")? };
        Purchase::from_delivery(call, row.json("signed")?, &delivery).map(Some).map_err(Error::new)
    }

    /// Whether a stored reply answered one of this buyer's orders.
    pub(crate) async fn created(&self, buyer: Address, id: &str) -> Result<bool, Error> {
        let select = query("SELECT 1 FROM stored_replies WHERE buyer = $1 AND id = $2");
        Ok(select.bind(buyer.to_vec()).bind(id).fetch_optional(self.db.reader()).await?.is_some())
    }
}

fn decide(
    payment: &Payment,
    deal: &AnyRow,
    history: &AnyRow,
    cap: u64,
) -> Result<Result<Admission, Refusal>, Error> {
    let order = &payment.order.message;
    let refuse = |code: Code, detail: &str| Ok(Err(code.because(detail)));
    match history.try_get::<Option<&str>, _>("repeat_of")? {
        Some("sold") => return Ok(Ok(Admission::Sold)),
        Some("running") => return Ok(Ok(Admission::Running)),
        Some("failed") => {}
        _ if history.number("burned")? > 0 => {
            return refuse(Code::Conflict, "the order's number or nonce is spent");
        }
        _ => {}
    }
    if deal.try_get::<&str, _>("state")? != "open" {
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

async fn burn(
    db: &mut Connection,
    payment: &Payment,
    digest: B256,
    replica: i64,
) -> Result<(), Error> {
    let (order, signed) = (&payment.order.message, serde_json::to_string(&payment.order)?);
    query(
        "INSERT INTO orders (deal, number, state, nonce, digest, signed, max_price, replica, started)
         VALUES ($1, $2, 'running', $3, $4, $5, $6, $7, $8)
         ON CONFLICT (deal, number) DO UPDATE SET state = 'running', replica = $7, started = $8",
    )
    .bind(order.deal.to_vec())
    .bind(int(order.number))
    .bind(order.nonce.to_vec())
    .bind(digest.to_vec())
    .bind(&signed)
    .bind(int(order.maxPrice))
    .bind(replica)
    .bind(int(unix_time()))
    .execute(&mut *db)
    .await?;
    query(
        "UPDATE deals SET reserved = reserved + $2,
            settled_total = CASE WHEN $3 > settled_through THEN $4 ELSE settled_total END,
            acknowledgement = CASE WHEN $3 > settled_through THEN $5 ELSE acknowledgement END,
            settled_through = CASE WHEN $3 > settled_through THEN $3 ELSE settled_through END
         WHERE id = $1",
    )
    .bind(order.deal.to_vec())
    .bind(int(order.maxPrice))
    .bind(int(order.settledThrough))
    .bind(int(order.settledTotal))
    .bind(&signed)
    .execute(&mut *db)
    .await?;
    match &payment.release {
        Some(release) => record_release(db, release).await,
        None => Ok(()),
    }
}

/// Ends an order that `replica` is running: as sold, with a price and request, or else as failed.
/// False if it is not running there.
async fn end(
    db: &mut Connection,
    deal: B256,
    number: u64,
    replica: i64,
    sale: Option<(u64, String)>,
) -> Result<bool, Error> {
    lock(db, deal).await?;
    let state = if sale.is_some() { "sold" } else { "failed" };
    let (price, request) = sale.unzip();
    let price = int(price.unwrap_or(0));
    let update = query(
        "UPDATE orders SET state = $4, price = $5, request = $6
         WHERE deal = $1 AND number = $2 AND replica = $3 AND state = 'running' RETURNING max_price",
    );
    let update = update
        .bind(deal.to_vec())
        .bind(int(number))
        .bind(replica)
        .bind(state)
        .bind(price)
        .bind(request);
    let Some(order) = update.fetch_optional(&mut *db).await? else { return Ok(false) };
    let update =
        query("UPDATE deals SET billed = billed + $2, reserved = reserved - $3 WHERE id = $1");
    update
        .bind(deal.to_vec())
        .bind(price)
        .bind(int(order.number("max_price")?))
        .execute(db)
        .await?;
    Ok(true)
}
