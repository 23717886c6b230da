//! Orders in the books.

use std::collections::HashSet;

use bytes::Bytes;
use earnest_books::{
    Connection, Error, Json, Query,
    blobs::{Key, Kind},
    purchases::StoredOrder,
    query,
};
use earnest_evidence::audit::Outcome;
use earnest_harness::{Manifest, Purchase, SignedManifest};
use earnest_llm::Call;
use earnest_service::unix_time;
use earnest_signed::{B256, Domain, Order, Signed};
use serde::Deserialize;

use super::{Books, deals::post};
use crate::{
    audit::Purpose,
    life::{Entry, Orders, Sale, Slot},
    priced::Priced,
    reply::ReceiptId,
};

/// How far back an SDK's retry looks for its first try: in time, and in orders.
const RETRY_SECONDS: u64 = 15 * 60;
const RETRY_ORDERS: u64 = 50_000;

/// An order that is in the books.
pub(crate) struct Placed {
    pub(crate) order: Signed<Order>,
    pub(crate) purpose: Purpose,
    pub(crate) request: Priced,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OrderState {
    Pending,
    Verified,
    Unanswered,
}

/// The columns `purpose` and `position`.
#[derive(Deserialize)]
struct PurposeRow {
    purpose: PurposeName,
    position: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum PurposeName {
    Request,
    Calibration,
    Screen,
    Audit,
}

#[derive(Deserialize)]
struct GradeRow {
    outcome: Option<GradeName>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum GradeName {
    Pass,
    Fail,
    Missing,
}

impl Placed {
    pub(crate) fn id(&self) -> ReceiptId {
        ReceiptId { deal: self.order.message.deal, number: self.order.message.number }
    }
}

impl Books {
    /// Books an order before it is sent, so that no number or item is ever used twice. `digest` is
    /// its request's, or its item's identity.
    pub(crate) async fn add_order(
        &self,
        placed: &Placed,
        digest: B256,
        retry: u32,
    ) -> Result<(), Error> {
        let call = placed.request.call.clone();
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
        .bind(digest)
        .bind(retry)
        .bind(placed.order.message.maxPrice);
        let key = key(placed.id(), Kind::Request);
        self.db.write(move |db| insert.execute(db).and_then(|_| key.put(db, &[call.body]))).await
    }

    /// Books a verified receipt with its evidence. False if the order had been given up.
    pub(crate) async fn verified(
        &self,
        id: ReceiptId,
        sale: Sale,
        grade: Option<Outcome>,
        delivery: Vec<Bytes>,
    ) -> Result<bool, Error> {
        let update = "UPDATE orders SET state = 'verified', price = $3
                      WHERE deal = $1 AND number = $2 AND state = 'pending'";
        self.db
            .write(move |db| {
                if of_order(update, id).bind(sale.price).execute(db)? == 0 {
                    return Ok(state(db, id)? == OrderState::Verified);
                }
                grade.map_or(Ok(()), |grade| set_grade(db, id, grade))?;
                post(db, id.deal, Entry::Sold(sale))?;
                key(id, Kind::Delivery).put(db, &delivery)?;
                Ok(true)
            })
            .await
    }

    /// Books an order as having ended with no answer and no price.
    pub(crate) async fn unanswered(&self, id: ReceiptId) -> Result<(), Error> {
        let update = "UPDATE orders SET state = 'unanswered' WHERE deal = $1 AND number = $2 AND state = 'pending'";
        self.db
            .write(move |db| {
                of_order(update, id).execute(db)?;
                set_grade(db, id, Outcome::Missing)
            })
            .await
    }

    /// Grades a challenge as missing, and leaves it pending.
    pub(crate) async fn missing(&self, id: ReceiptId) -> Result<(), Error> {
        self.db.write(move |db| set_grade(db, id, Outcome::Missing)).await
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
        while let Some(id) = self.db.fetch_optional(latest.clone()).await? {
            let claim =
                "UPDATE orders SET retry = $3 WHERE deal = $1 AND number = $2 AND retry < $3";
            if self.db.execute(of_order(claim, id).bind(retry)).await? > 0 {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    pub(crate) async fn order_state(&self, id: ReceiptId) -> Result<OrderState, Error> {
        self.db.read(move |db| state(db, id)).await
    }

    /// A verified purchase and its manifest, unless its prompts have been deleted.
    pub(crate) async fn purchase(
        &self,
        id: ReceiptId,
        domain: Domain,
    ) -> Result<Option<(Manifest, Purchase)>, Error> {
        let select = of_order(
            "SELECT manifest, orders.signed, request FROM orders JOIN deals ON deals.id = deal
             WHERE deal = $1 AND number = $2",
            id,
        );
        let read = move |db: &mut dyn Connection| {
            let row: Option<(Json<SignedManifest>, StoredOrder)> = select.fetch_optional(db)?;
            let Some((Json(manifest), order)) = row else { return Ok(None) };
            let manifest = Manifest::open(manifest, &domain).map_err(Error::new)?;
            Ok(order.purchase(db, id.deal)?.map(|purchase| (manifest, purchase)))
        };
        self.db.read(read).await
    }

    /// The screen's purchases and the audit's, with or without the audit's passes.
    pub(crate) async fn challenges(
        &self,
        deal: B256,
        with_passes: bool,
    ) -> Result<Vec<Purchase>, Error> {
        let select = query(
            "SELECT signed, request FROM orders INDEXED BY drawn_items WHERE deal = $1 AND position > 0
             AND state = 'verified' AND ($2 OR purpose = 'screen' OR outcome <> 'pass')",
        );
        let read = move |db: &mut dyn Connection| {
            let rows: Vec<StoredOrder> = select.bind(deal).bind(with_passes).fetch_all(db)?;
            rows.into_iter().filter_map(|order| order.purchase(db, deal).transpose()).collect()
        };
        self.db.read(read).await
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
        let rows: Vec<(PurposeRow, GradeRow)> = self.db.fetch_all(select.bind(deal)).await?;
        Ok(rows
            .into_iter()
            .map(|(purpose, grade)| (purpose.into(), grade.outcome.map(Into::into)))
            .collect())
    }

    /// The identity of each item that any deal has sent.
    pub(crate) async fn items_sent(&self) -> Result<HashSet<B256>, Error> {
        let select = query("SELECT digest FROM orders INDEXED BY drawn_items WHERE position > 0");
        Ok(self.db.fetch_all(select).await?.into_iter().collect())
    }

    /// About how much of a bundle a deal's orders would take: each body three times, and all in base64.
    pub(crate) async fn bundle_bytes(&self, deal: B256) -> Result<u64, Error> {
        let select = query(
            "SELECT COALESCE(SUM(LENGTH(bytes) * (1 + 2 * (kind = $2)) * 4 / 3 + 2048), 0)
             FROM blobs WHERE deal = $1 AND number > 0",
        );
        self.db.fetch_one(select.bind(deal).bind(Kind::Request as u64)).await
    }

    /// The orders that have not ended.
    pub(crate) async fn pending(
        &self,
        deal: B256,
    ) -> Result<Vec<(Signed<Order>, Purpose, Call)>, Error> {
        let select = query(
            "SELECT purpose, position, signed, request FROM orders INDEXED BY pending_orders
             WHERE deal = $1 AND state = 'pending'",
        );
        let read = move |db: &mut dyn Connection| {
            let rows: Vec<(PurposeRow, StoredOrder)> = select.bind(deal).fetch_all(db)?;
            let with_body = |(purpose, order): (PurposeRow, StoredOrder)| {
                order.read(db, deal).map(|(order, call)| (order, purpose.into(), call))
            };
            rows.into_iter().map(with_body).collect()
        };
        self.db.read(read).await
    }

    /// Where a deal's orders stand. Those that have not ended count as in flight.
    pub(crate) async fn orders(&self, deal: B256) -> Result<Orders, Error> {
        #[derive(Deserialize)]
        struct SlotRow {
            number: u64,
            state: OrderState,
            price: u64,
            max_price: u64,
        }

        let last = query("SELECT COALESCE(MAX(number), 0) FROM orders WHERE deal = $1").bind(deal);
        let window = query(
            "SELECT number, state, price, max_price FROM orders WHERE deal = $1 AND number >=
             (SELECT MIN(number) FROM orders INDEXED BY pending_orders WHERE deal = $1 AND state = 'pending')",
        );
        let slot = |row: SlotRow| match row.state {
            OrderState::Pending => (row.number, Slot::InFlight(row.max_price)),
            OrderState::Verified | OrderState::Unanswered => (row.number, Slot::Ended(row.price)),
        };
        let window = self.db.fetch_all(window.bind(deal)).await?;
        Ok(Orders::restore(self.db.fetch_one(last).await?, window.into_iter().map(slot)))
    }
}

fn state(db: &mut dyn Connection, id: ReceiptId) -> Result<OrderState, Error> {
    of_order("SELECT state FROM orders WHERE deal = $1 AND number = $2", id).fetch_one(db)
}

/// Only a challenge has a grade, and it gets only one.
fn set_grade(db: &mut dyn Connection, id: ReceiptId, grade: Outcome) -> Result<(), Error> {
    let name = match grade {
        Outcome::Pass => "pass",
        Outcome::Fail => "fail",
        Outcome::Missing => "missing",
    };
    let update = "UPDATE orders SET outcome = $3
                  WHERE deal = $1 AND number = $2 AND position > 0 AND outcome IS NULL";
    of_order(update, id).bind(name).execute(db).map(drop)
}

/// A statement whose first two arguments name an order.
fn of_order(sql: &'static str, id: ReceiptId) -> Query {
    query(sql).bind(id.deal).bind(id.number)
}

fn key(id: ReceiptId, kind: Kind) -> Key {
    Key { deal: id.deal, kind, number: id.number }
}

impl From<PurposeRow> for Purpose {
    fn from(PurposeRow { purpose, position }: PurposeRow) -> Self {
        match purpose {
            PurposeName::Request => Self::Request,
            PurposeName::Calibration => Self::Calibration,
            PurposeName::Screen => Self::Screen(position),
            PurposeName::Audit => Self::Audit(position),
        }
    }
}

impl From<GradeName> for Outcome {
    fn from(name: GradeName) -> Self {
        match name {
            GradeName::Pass => Self::Pass,
            GradeName::Fail => Self::Fail,
            GradeName::Missing => Self::Missing,
        }
    }
}
