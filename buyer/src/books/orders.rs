//! Orders in the books.

use bytes::Bytes;
use earnest_books::{
    Columns, Error, Query,
    blobs::{Key, Kind},
    int,
};
use earnest_evidence::audit::Outcome;
use earnest_harness::{B256, Call, Domain, Manifest, Purchase, Signed, signed::Order};
use earnest_service::unix_time;
use sqlx::{Row, any::AnyRow, query};

use super::Books;
use crate::{
    ReceiptId,
    order::{Placed, Purpose},
};

/// How far back an SDK's retry looks for its first try: in time, and in orders.
const RETRY_SECONDS: u64 = 15 * 60;
const RETRY_ORDERS: i64 = 50_000;

/// What became of the order that an earlier try placed.
pub(crate) enum Earlier {
    Pending,
    Verified,
    Unanswered,
}

impl Books {
    /// Books an order before it is sent, so that no number or item is ever used twice.
    pub(crate) async fn add_order(&self, placed: &Placed, retry: u32) -> Result<(), Error> {
        let (order, call) = (&placed.order.message, placed.request.call.clone());
        let (purpose, position) = match placed.purpose {
            Purpose::Request => ("request", 0),
            Purpose::Calibration => ("calibration", 0),
            Purpose::Screen(position) => ("screen", position),
            Purpose::Audit(t) => ("audit", t),
        };
        let insert = of_order(
            "INSERT INTO orders (deal, number, purpose, position, placed, signed, request, digest, retry, max_price)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
            placed.id(),
        )
        .bind(purpose)
        .bind(i64::from(position))
        .bind(int(unix_time()))
        .bind(serde_json::to_string(&placed.order)?)
        .bind(serde_json::to_string(&Call { body: Bytes::new(), ..call.clone() })?)
        .bind(order.request.to_vec())
        .bind(i64::from(retry))
        .bind(int(order.maxPrice));
        let key = key(placed.id(), Kind::Request);
        self.db
            .write(move |db| {
                Box::pin(async move {
                    insert.execute(&mut *db).await?;
                    key.put(db, &call.body).await
                })
            })
            .await
    }

    /// Books a verified receipt with its evidence, and its release if it is paid at once.
    pub(crate) async fn verified(
        &self,
        placed: &Placed,
        delivery: &[Bytes],
        price: u64,
        outcome: Outcome,
    ) -> Result<(), Error> {
        let (id, delivery, price) = (placed.id(), delivery.to_vec(), int(price));
        let order = of_order(
            "UPDATE orders SET state = 'verified', price = $3, outcome = COALESCE(outcome, $4)
             WHERE deal = $1 AND number = $2 AND state = 'pending'",
            id,
        );
        let order = order.bind(price).bind(if outcome == Outcome::Pass { "pass" } else { "fail" });
        let is_overhead = matches!(placed.purpose, Purpose::Calibration | Purpose::Screen(_));
        let deal = query(
            "UPDATE deals SET billed = billed + $2, released = released + $2 * $3, overhead = overhead + $2 * $4,
                requests = requests + $5, challenges = challenges + 1 - $5, max_price = MAX(max_price, $6)
             WHERE id = $1",
        )
        .bind(id.deal.to_vec())
        .bind(price)
        .bind(i64::from(placed.is_paid_at_once()))
        .bind(i64::from(is_overhead))
        .bind(i64::from(placed.purpose == Purpose::Request))
        .bind(int(placed.order.message.maxPrice));
        self.db
            .write(move |db| {
                Box::pin(async move {
                    if order.execute(&mut *db).await?.rows_affected() > 0 {
                        deal.execute(&mut *db).await?;
                        key(id, Kind::Delivery).put_pieces(db, &delivery).await?;
                    }
                    Ok(())
                })
            })
            .await
    }

    /// Books an order as having ended with no answer and no price.
    pub(crate) async fn unanswered(&self, id: ReceiptId) -> Result<(), Error> {
        let update =
            "UPDATE orders SET state = 'unanswered', outcome = COALESCE(outcome, 'missing')
                      WHERE deal = $1 AND number = $2 AND state = 'pending'";
        self.db.execute(of_order(update, id)).await.map(drop)
    }

    /// Grades an order as missing, and leaves it pending.
    pub(crate) async fn missing(&self, id: ReceiptId) -> Result<(), Error> {
        let update = "UPDATE orders SET outcome = COALESCE(outcome, 'missing') WHERE deal = $1 AND number = $2";
        self.db.execute(of_order(update, id)).await.map(drop)
    }

    /// The latest order for this request that no equal retry has been given, so that each of
    /// several identical calls gets its own.
    pub(crate) async fn claim_earlier(
        &self,
        request: B256,
        retry: u32,
    ) -> Result<Option<ReceiptId>, Error> {
        let claim = query(
            "UPDATE orders SET retry = $2 WHERE rowid = (
                SELECT rowid FROM orders WHERE rowid > (SELECT MAX(rowid) FROM orders) - $4
                AND digest = $1 AND retry < $2 AND purpose = 'request' AND placed > $3 ORDER BY rowid DESC LIMIT 1
             ) RETURNING deal, number",
        );
        let claim = claim.bind(request.to_vec()).bind(i64::from(retry));
        let claim = claim.bind(int(unix_time() - RETRY_SECONDS)).bind(RETRY_ORDERS);
        let row =
            self.db.write(|db| Box::pin(async { Ok(claim.fetch_optional(db).await?) })).await?;
        row.as_ref().map(receipt_id).transpose()
    }

    pub(crate) async fn earlier(&self, id: ReceiptId) -> Result<Earlier, Error> {
        let select = of_order("SELECT state FROM orders WHERE deal = $1 AND number = $2", id);
        Ok(match select.fetch_one(self.db.reader()).await?.try_get("state")? {
            "pending" => Earlier::Pending,
            "verified" => Earlier::Verified,
            _ => Earlier::Unanswered,
        })
    }

    /// A verified purchase and its manifest, unless its prompts have been deleted.
    pub(crate) async fn purchase(
        &self,
        id: ReceiptId,
        domain: Domain,
    ) -> Result<Option<(Manifest, Purchase)>, Error> {
        let select = of_order(
            "SELECT deal, number, orders.signed, request, manifest FROM orders JOIN deals ON deals.id = deal
             WHERE deal = $1 AND number = $2",
            id,
        );
        let Some(row) = select.fetch_optional(self.db.reader()).await? else { return Ok(None) };
        let manifest = Manifest::open(row.json("manifest")?, &domain).map_err(Error::new)?;
        Ok(self.read_purchase(&row).await?.map(|purchase| (manifest, purchase)))
    }

    /// The screen's purchases and the audit's, with or without the audit's passes.
    pub(crate) async fn challenges(
        &self,
        deal: B256,
        with_passes: bool,
    ) -> Result<Vec<Purchase>, Error> {
        let select = query(
            "SELECT deal, number, signed, request FROM orders INDEXED BY drawn_items WHERE deal = $1 AND position > 0
             AND state = 'verified' AND ($2 OR purpose = 'screen' OR outcome <> 'pass')",
        );
        let mut purchases = Vec::new();
        for row in select.bind(deal.to_vec()).bind(with_passes).fetch_all(self.db.reader()).await? {
            purchases.extend(self.read_purchase(&row).await?);
        }
        Ok(purchases)
    }

    /// Each drawn item with its grade so far: the screen's in order, and then the audit's.
    pub(crate) async fn outcomes(
        &self,
        deal: B256,
    ) -> Result<Vec<(Purpose, Option<Outcome>)>, Error> {
        let select = query(
            "SELECT purpose, position, outcome FROM orders INDEXED BY drawn_items WHERE deal = $1 AND position > 0
             ORDER BY purpose DESC, position",
        );
        let rows = select.bind(deal.to_vec()).fetch_all(self.db.reader()).await?;
        let outcome = |grade: &str| match grade {
            "pass" => Outcome::Pass,
            "fail" => Outcome::Fail,
            _ => Outcome::Missing,
        };
        rows.iter()
            .map(|row| Ok((purpose(row)?, row.try_get::<Option<&str>, _>("outcome")?.map(outcome))))
            .collect()
    }

    /// The orders that have not ended.
    pub(crate) async fn pending(
        &self,
        deal: B256,
    ) -> Result<Vec<(Signed<Order>, Purpose, Call)>, Error> {
        let select = query(
            "SELECT * FROM orders INDEXED BY pending_orders WHERE deal = $1 AND state = 'pending'",
        );
        let mut pending = Vec::new();
        for row in select.bind(deal.to_vec()).fetch_all(self.db.reader()).await? {
            pending.push((row.json("signed")?, purpose(&row)?, self.read_call(&row).await?));
        }
        Ok(pending)
    }

    /// The last number, and each order from the first pending one on, as a ledger is restored from them.
    pub(super) async fn window(
        &self,
        deal: B256,
    ) -> Result<(u64, Vec<(u64, Result<u64, u64>)>), Error> {
        let last = query("SELECT COALESCE(MAX(number), 0) AS last FROM orders WHERE deal = $1")
            .bind(deal.to_vec());
        let select = query(
            "SELECT number, state, price, max_price FROM orders WHERE deal = $1 AND number >=
             (SELECT MIN(number) FROM orders INDEXED BY pending_orders WHERE deal = $1 AND state = 'pending')",
        );
        let mut window = Vec::new();
        for row in select.bind(deal.to_vec()).fetch_all(self.db.reader()).await? {
            let pending = row.try_get::<&str, _>("state")? == "pending";
            window.push((
                row.number("number")?,
                if pending { Err(row.number("max_price")?) } else { Ok(row.number("price")?) },
            ));
        }
        Ok((last.fetch_one(self.db.reader()).await?.number("last")?, window))
    }

    async fn read_call(&self, row: &AnyRow) -> Result<Call, Error> {
        let body = key(receipt_id(row)?, Kind::Request).get(self.db.reader()).await?;
        Ok(Call { body: body.into(), ..row.json("request")? })
    }

    async fn read_purchase(&self, row: &AnyRow) -> Result<Option<Purchase>, Error> {
        let delivery = key(receipt_id(row)?, Kind::Delivery).get(self.db.reader()).await?;
        if delivery.is_empty() {
            return Ok(None);
        }
        let call = self.read_call(row).await?;
        Purchase::from_delivery(call, row.json("signed")?, &delivery).map(Some).map_err(Error::new)
    }
}

/// A statement whose first two arguments name an order.
fn of_order(sql: &'static str, id: ReceiptId) -> Query {
    query(sql).bind(id.deal.to_vec()).bind(int(id.number))
}

fn key(id: ReceiptId, kind: Kind) -> Key {
    Key { deal: id.deal.0, kind, number: id.number }
}

fn receipt_id(row: &AnyRow) -> Result<ReceiptId, Error> {
    Ok(ReceiptId { deal: B256::new(row.id("deal")?), number: row.number("number")? })
}

fn purpose(row: &AnyRow) -> Result<Purpose, Error> {
    let position = row.number("position")?.try_into().map_err(Error::new)?;
    Ok(match row.try_get("purpose")? {
        "screen" => Purpose::Screen(position),
        "audit" => Purpose::Audit(position),
        "calibration" => Purpose::Calibration,
        _ => Purpose::Request,
    })
}
