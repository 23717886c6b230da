//! Orders in the books.

use std::collections::HashSet;

use bytes::Bytes;
use earnest_books::{
    Error, Query, Row,
    blobs::{Key, Kind},
    query,
};
use earnest_evidence::audit::Outcome;
use earnest_harness::{Manifest, Purchase};
use earnest_llm::Call;
use earnest_service::unix_time;
use earnest_signed::{B256, Domain, Order, Signed};

use super::Books;
use crate::{
    ReceiptId,
    deal::identity,
    order::{Placed, Purpose},
};

/// How far back an SDK's retry looks for its first try: in time, and in orders.
const RETRY_SECONDS: u64 = 15 * 60;
const RETRY_ORDERS: u64 = 50_000;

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
        .bind(position)
        .bind(unix_time())
        .json(&placed.order)
        .json(&Call { body: Bytes::new(), ..call.clone() })
        .bind(placed.deal.item(placed.purpose).map_or(order.request, |(item, _)| identity(item)))
        .bind(retry)
        .bind(order.maxPrice);
        let key = key(placed.id(), Kind::Request);
        self.db
            .write(move |db| {
                insert.execute(db)?;
                key.put(db, &[call.body])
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
        let (id, delivery) = (placed.id(), delivery.to_vec());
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
        .bind(id.deal)
        .bind(price)
        .bind(placed.is_paid_at_once())
        .bind(is_overhead)
        .bind(placed.purpose == Purpose::Request)
        .bind(placed.order.message.maxPrice);
        self.db
            .write(move |db| {
                if order.execute(db)? > 0 {
                    deal.execute(db)?;
                    key(id, Kind::Delivery).put(db, &delivery)?;
                }
                Ok(())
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
        let latest = query(
            "SELECT deal, number FROM orders WHERE rowid > (SELECT MAX(rowid) FROM orders) - $4
             AND digest = $1 AND retry < $2 AND purpose = 'request' AND placed > $3 ORDER BY rowid DESC LIMIT 1",
        );
        let latest = latest.bind(request).bind(retry);
        let latest = latest.bind(unix_time() - RETRY_SECONDS).bind(RETRY_ORDERS);
        // A reader does the search, so that other orders are booked meanwhile.
        while let Some(row) = self.db.optional(latest.clone()).await? {
            let claim =
                "UPDATE orders SET retry = $3 WHERE deal = $1 AND number = $2 AND retry < $3";
            let id = receipt_id(&row)?;
            if self.db.execute(of_order(claim, id).bind(retry)).await? > 0 {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    pub(crate) async fn earlier(&self, id: ReceiptId) -> Result<Earlier, Error> {
        let select = of_order("SELECT state FROM orders WHERE deal = $1 AND number = $2", id);
        Ok(match self.db.one(select).await?.text("state")? {
            Some("pending") => Earlier::Pending,
            Some("verified") => Earlier::Verified,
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
        let Some(row) = self.db.optional(select).await? else { return Ok(None) };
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
        for row in self.db.all(select.bind(deal).bind(with_passes)).await? {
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
        let rows = self.db.all(select.bind(deal)).await?;
        let outcome = |grade: &str| match grade {
            "pass" => Outcome::Pass,
            "fail" => Outcome::Fail,
            _ => Outcome::Missing,
        };
        rows.iter().map(|row| Ok((purpose(row)?, row.text("outcome")?.map(outcome)))).collect()
    }

    /// The [`identity`] of each item that any deal has sent.
    pub(crate) async fn items_sent(&self) -> Result<HashSet<B256>, Error> {
        let select = query("SELECT digest FROM orders INDEXED BY drawn_items WHERE position > 0");
        self.db.all(select).await?.iter().map(|row| row.id("digest")).collect()
    }

    /// About how much of a bundle a deal's orders would take: each body three times, and all in base64.
    pub(crate) async fn bundle_bytes(&self, deal: B256) -> Result<u64, Error> {
        let select = query(
            "SELECT COALESCE(SUM(LENGTH(bytes) * (1 + 2 * (kind = $2)) * 4 / 3 + 2048), 0) AS bytes
             FROM blobs WHERE deal = $1 AND number > 0",
        );
        self.db.one(select.bind(deal).bind(Kind::Request as u64)).await?.number("bytes")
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
        for row in self.db.all(select.bind(deal)).await? {
            pending.push((row.json("signed")?, purpose(&row)?, self.read_call(&row).await?));
        }
        Ok(pending)
    }

    /// The last number, and each order from the first pending one on, as a ledger is restored from them.
    pub(super) async fn window(
        &self,
        deal: B256,
    ) -> Result<(u64, Vec<(u64, Result<u64, u64>)>), Error> {
        let last =
            query("SELECT COALESCE(MAX(number), 0) AS last FROM orders WHERE deal = $1").bind(deal);
        let select = query(
            "SELECT number, state, price, max_price FROM orders WHERE deal = $1 AND number >=
             (SELECT MIN(number) FROM orders INDEXED BY pending_orders WHERE deal = $1 AND state = 'pending')",
        );
        let mut window = Vec::new();
        for row in self.db.all(select.bind(deal)).await? {
            let pending = row.text("state")? == Some("pending");
            window.push((
                row.number("number")?,
                if pending { Err(row.number("max_price")?) } else { Ok(row.number("price")?) },
            ));
        }
        Ok((self.db.one(last).await?.number("last")?, window))
    }

    async fn read_call(&self, row: &Row) -> Result<Call, Error> {
        let body = self.blob(key(receipt_id(row)?, Kind::Request)).await?;
        Ok(Call { body, ..row.json("request")? })
    }

    async fn read_purchase(&self, row: &Row) -> Result<Option<Purchase>, Error> {
        // In the reverse of the order in which they are deleted.
        let call = self.read_call(row).await?;
        let delivery = self.blob(key(receipt_id(row)?, Kind::Delivery)).await?;
        if delivery.is_empty() {
            return Ok(None);
        }
        Purchase::from_stored(call, row.json("signed")?, &delivery).map(Some).map_err(Error::new)
    }
}

/// A statement whose first two arguments name an order.
fn of_order(sql: &'static str, id: ReceiptId) -> Query {
    query(sql).bind(id.deal).bind(id.number)
}

fn key(id: ReceiptId, kind: Kind) -> Key {
    Key { deal: id.deal, kind, number: id.number }
}

fn receipt_id(row: &Row) -> Result<ReceiptId, Error> {
    Ok(ReceiptId { deal: row.id("deal")?, number: row.number("number")? })
}

fn purpose(row: &Row) -> Result<Purpose, Error> {
    let position = row.number("position")?.try_into().map_err(Error::new)?;
    Ok(match row.text("purpose")?.unwrap_or_default() {
        "screen" => Purpose::Screen(position),
        "audit" => Purpose::Audit(position),
        "calibration" => Purpose::Calibration,
        _ => Purpose::Request,
    })
}
