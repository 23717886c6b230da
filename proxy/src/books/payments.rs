//! Payments on MPP's stock rails. Each change of state is one conditional update of a payment's row.

use earnest_books::{Connection, Error, Json, Query, blobs, purchases::StoredOrder, query};
use earnest_escrow::method::{Code, Refusal};
use earnest_harness::Purchase;
use earnest_service::{persist, unix_time};
use earnest_signed::{Address, B256};
use serde::{Deserialize, Serialize};

use super::{
    Books,
    channels::{self, Voucher},
    evidence::Evidence,
    name,
    replicas::LOST_SECONDS,
};
use crate::{account::Admission, error::unavailable, tempo::Watch};

/// Money offered for one call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StockPayment {
    /// Derived from the transaction or the voucher. It is the nonce of the call's order.
    pub(crate) id: B256,
    /// The secret in the receipt's link.
    pub(crate) link: B256,
    pub(crate) payer: Address,
    /// The most that the call can cost.
    pub(crate) amount: u64,
    pub(crate) rail: Rail,
}

/// How a payment is made.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Rail {
    Charge {
        transfer: Watch,
        /// A digest of the one credential that may spend the transfer.
        credential: B256,
    },
    Session {
        channel: B256,
        voucher: Voucher,
    },
}

/// Where a payment stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Standing {
    /// A charge that has not been served, and may not have settled.
    Pending,
    Running,
    Sold,
    /// Sold, and its evidence has since been deleted.
    Purged,
    /// A charge that bought nothing, and is to be refunded.
    Owed,
    Refunded,
    /// A call on a channel that cost nothing, and may run again.
    Failed,
}

#[derive(Deserialize)]
struct PaymentRow {
    payment: Json<StockPayment>,
    state: Standing,
}

#[derive(Deserialize)]
struct Orphan {
    payment: Json<StockPayment>,
    replica: u64,
}

impl PaymentRow {
    fn into_pair(self) -> (StockPayment, Standing) {
        (self.payment.0, self.state)
    }
}

impl Books {
    pub(crate) async fn payment(
        &self,
        id: B256,
    ) -> Result<Option<(StockPayment, Standing)>, Error> {
        self.find(query("SELECT payment, state FROM payments WHERE id = $1").bind(id)).await
    }

    pub(crate) async fn payment_by_link(
        &self,
        link: B256,
    ) -> Result<Option<(StockPayment, Standing)>, Error> {
        self.find(query("SELECT payment, state FROM payments WHERE link = $1").bind(link)).await
    }

    /// Notes a charge that may be served until `due`, or else is owed back. False if it is known.
    pub(crate) async fn note_charge(
        &self,
        payment: &StockPayment,
        due: Option<u64>,
    ) -> Result<bool, Error> {
        let state = if due.is_some() { Standing::Pending } else { Standing::Owed };
        Ok(self.db.execute(insert(payment, state, due.unwrap_or(0))).await? > 0)
    }

    /// Decides on a settled payment and, if its call is to run, makes it this replica's.
    pub(crate) async fn admit_payment(&self, payment: StockPayment) -> Result<Admission, Refusal> {
        let replica = self.replica;
        let admitted = self.db.write(move |db| admit(db, payment, replica));
        admitted.await.map_err(unavailable)?
    }

    /// Books a sale, and keeps its evidence until `due`. False if it is no longer ours to end.
    pub(crate) async fn payment_sold(
        &self,
        payment: &StockPayment,
        purchase: &Purchase,
        stored_reply: Vec<String>,
        due: u64,
    ) -> bool {
        let (evidence, replica) = (Evidence::of(purchase, stored_reply), self.replica);
        let price = purchase.receipt.message.price;
        let update = query("UPDATE payments SET signed = $2, request = $3, due = $4 WHERE id = $1");
        let update =
            update.bind(payment.id).json(&purchase.order).json(&evidence.request).bind(due);
        persist("booking a sale", || {
            let (payment, evidence, update) = (payment.clone(), evidence.clone(), update.clone());
            self.db.write(move |db| {
                if end(db, &payment, replica, Some(price))? {
                    update.execute(db)?;
                    evidence.put(db, payment.id, 0)?;
                }
                // An earlier try may have been committed, and only its confirmation lost.
                let sold = query(
                    "SELECT 1 FROM payments WHERE id = $1 AND replica = $2 AND state = 'sold'",
                );
                sold.bind(payment.id).bind(replica).exists(db)
            })
        })
        .await
    }

    /// Gives back the money for a call that this replica could not complete.
    pub(crate) async fn payment_failed(&self, payment: &StockPayment) {
        persist("booking a failure", || self.give_back(payment.clone(), self.replica)).await;
    }

    /// Gives back the money for the calls that dead replicas were running, or live ones have lost.
    pub(crate) async fn free_orphaned_payments(&self) -> Result<(), Error> {
        let orphans = query(
            "SELECT payment, replica FROM payments WHERE state = 'running'
             AND (replica NOT IN (SELECT id FROM replicas) OR due < $1)",
        );
        let orphans = orphans.bind(unix_time());
        for Orphan { payment, replica } in self.db.fetch_all(orphans).await? {
            self.give_back(payment.0, replica).await?;
        }
        Ok(())
    }

    /// The payments that wait for the seller to act.
    pub(crate) async fn due_payments(&self) -> Result<Vec<(StockPayment, Standing)>, Error> {
        let select = query(
            "SELECT payment, state FROM payments
             WHERE state IN ('pending', 'owed', 'sold') AND due <= $1",
        );
        let due = self.db.fetch_all(select.bind(unix_time())).await?;
        Ok(due.into_iter().map(PaymentRow::into_pair).collect())
    }

    /// Gives up on a pending charge: owes it back if it `settled`, and otherwise forgets it.
    pub(crate) async fn abandon(&self, id: B256, settled: bool) -> Result<(), Error> {
        let statement = if settled {
            "UPDATE payments SET state = 'owed' WHERE id = $1 AND state = 'pending'"
        } else {
            "DELETE FROM payments WHERE id = $1 AND state = 'pending'"
        };
        self.db.execute(query(statement).bind(id)).await.map(drop)
    }

    pub(crate) async fn refunded(&self, id: B256) -> Result<(), Error> {
        let update = query("UPDATE payments SET state = 'refunded' WHERE id = $1");
        self.db.execute(update.bind(id)).await.map(drop)
    }

    /// Ends the time in which a sale can be fetched again.
    pub(crate) async fn purge(&self, id: B256, keep_prompts: bool) -> Result<(), Error> {
        // The prompt goes first, so that a crash leaves the sale due to be purged again.
        if !keep_prompts {
            blobs::delete(&self.db, id).await?;
        }
        let update = query("UPDATE payments SET state = 'purged' WHERE id = $1");
        self.db.execute(update.bind(id)).await.map(drop)
    }

    /// What a sold payment bought.
    pub(crate) async fn bought(&self, id: B256) -> Result<Purchase, Error> {
        let select = query("SELECT signed, request FROM payments WHERE id = $1").bind(id);
        let read = self.db.read(move |db| {
            select.fetch_one(db).and_then(|row| StoredOrder::purchase(row, db, id))
        });
        read.await?.ok_or_else(|| Error::new("the sale's records have been deleted"))
    }

    async fn give_back(&self, payment: StockPayment, replica: u64) -> Result<(), Error> {
        self.db.write(move |db| end(db, &payment, replica, None)).await.map(drop)
    }

    async fn find(&self, select: Query) -> Result<Option<(StockPayment, Standing)>, Error> {
        Ok(self.db.fetch_optional(select).await?.map(PaymentRow::into_pair))
    }
}

fn admit(
    db: &mut dyn Connection,
    payment: StockPayment,
    replica: u64,
) -> Result<Result<Admission, Refusal>, Error> {
    let session = match &payment.rail {
        Rail::Charge { .. } => None,
        Rail::Session { channel, voucher } => Some((channels::lock(db, *channel)?, voucher)),
    };
    let spent = |detail| Ok(Err(Code::InvalidChallenge.because(detail)));
    match lock(db, payment.id)? {
        Some(Standing::Running) => return Ok(Ok(Admission::Running)),
        Some(Standing::Sold) => return Ok(Ok(Admission::Sold)),
        Some(Standing::Purged) => return spent("the payment is spent"),
        Some(Standing::Owed | Standing::Refunded) => {
            return spent("the payment bought nothing, and is refunded");
        }
        None if session.is_none() => return spent("the payment did not settle"),
        Some(Standing::Pending | Standing::Failed) | None => {}
    }
    if let Some((channel, voucher)) = session {
        if let Err(refusal) = channels::reserve(db, channel, voucher, payment.amount)? {
            return Ok(Err(refusal));
        }
        insert(&payment, Standing::Running, 0).execute(db)?;
    }
    query(
        "UPDATE payments SET state = 'running', replica = $2, payment = $3, due = $4 WHERE id = $1",
    )
    .bind(payment.id)
    .bind(replica)
    .json(&payment)
    .bind(unix_time() + LOST_SECONDS)
    .execute(db)?;
    Ok(Ok(Admission::Run))
}

fn insert(payment: &StockPayment, state: Standing, due: u64) -> Query {
    let insert = query(
        "INSERT INTO payments (id, link, payment, state, due, amount) VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT DO NOTHING",
    );
    insert
        .bind(payment.id)
        .bind(payment.link)
        .json(payment)
        .bind(name(state))
        .bind(due)
        .bind(payment.amount)
}

/// Reads a payment's standing, and keeps other replicas from it until the transaction ends.
fn lock(db: &mut dyn Connection, id: B256) -> Result<Option<Standing>, Error> {
    let select = query("UPDATE payments SET due = due WHERE id = $1 RETURNING state");
    select.bind(id).fetch_optional(db)
}

/// Ends a call that `replica` is running: as sold at a price, or else as failed.
/// False if it is not running there.
fn end(
    db: &mut dyn Connection,
    payment: &StockPayment,
    replica: u64,
    price: Option<u64>,
) -> Result<bool, Error> {
    let (channel, unsold) = match payment.rail {
        Rail::Charge { .. } => (None, Standing::Owed),
        Rail::Session { channel, .. } => (Some(channels::lock(db, channel)?.id), Standing::Failed),
    };
    let state = if price.is_some() { Standing::Sold } else { unsold };
    let update = query(
        "UPDATE payments SET state = $3, due = 0, amount = $4 WHERE id = $1 AND replica = $2 AND state = 'running'",
    );
    let update = update
        .bind(payment.id)
        .bind(replica)
        .bind(name(state))
        .bind(price.unwrap_or(payment.amount));
    let ended = update.execute(db)? > 0;
    if let Some(channel) = channel.filter(|_| ended) {
        channels::bill(db, channel, payment.amount, price.unwrap_or(0))?;
    }
    Ok(ended)
}
