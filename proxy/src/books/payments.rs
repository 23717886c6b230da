//! Payments on MPP's stock rails. Each change of state is one conditional update of a payment's row.

use earnest_books::{Connection, Error, Query, Row, query};
use earnest_escrow::method::{Code, Refusal};
use earnest_harness::Purchase;
use earnest_service::{persist, unix_time};
use earnest_signed::B256;
use serde::Deserialize;

use super::{
    Admission, Books, channels,
    evidence::{self, Evidence},
    unavailable,
};
use crate::{
    sell::MAX_CALL,
    stock::{Payment, Rail},
};

/// Where a payment stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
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

impl Books {
    pub(crate) async fn payment(&self, id: B256) -> Result<Option<(Payment, Standing)>, Error> {
        self.find(query("SELECT payment, state FROM payments WHERE id = $1").bind(id)).await
    }

    pub(crate) async fn linked(&self, link: B256) -> Result<Option<(Payment, Standing)>, Error> {
        self.find(query("SELECT payment, state FROM payments WHERE link = $1").bind(link)).await
    }

    /// Notes a charge that may be served until `due`, or else is owed back. False if it is known.
    pub(crate) async fn note_charge(
        &self,
        payment: &Payment,
        due: Option<u64>,
    ) -> Result<bool, Error> {
        let state = if due.is_some() { "pending" } else { "owed" };
        Ok(self.db.execute(insert(payment, state, due.unwrap_or(0))).await? > 0)
    }

    /// Decides on a settled payment and, if its call is to run, makes it this replica's.
    pub(crate) async fn start(&self, payment: Payment) -> Result<Admission, Refusal> {
        let replica = self.replica;
        let started = self.db.write(move |db| start(db, payment, replica));
        started.await.map_err(unavailable)?
    }

    /// Books a sale, and keeps its evidence until `due`. False if it is no longer ours to end.
    pub(crate) async fn payment_sold(
        &self,
        payment: &Payment,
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
                Ok(sold.bind(payment.id).bind(replica).optional(db)?.is_some())
            })
        })
        .await
    }

    /// Gives back the money for a call that this replica could not complete.
    pub(crate) async fn payment_failed(&self, payment: &Payment) {
        persist("booking a failure", || self.give_back(payment.clone(), self.replica)).await;
    }

    /// Gives back the money for the calls that dead replicas were running, or live ones have lost.
    pub(crate) async fn free_orphaned_payments(&self) -> Result<(), Error> {
        let orphans = query(
            "SELECT payment, replica FROM payments WHERE state = 'running'
             AND (replica NOT IN (SELECT id FROM replicas) OR due < $1)",
        );
        let orphans = orphans.bind(unix_time());
        for row in self.db.all(orphans).await? {
            self.give_back(row.json("payment")?, row.number("replica")?).await?;
        }
        Ok(())
    }

    /// The payments that wait for the seller to act.
    pub(crate) async fn due_payments(&self) -> Result<Vec<(Payment, Standing)>, Error> {
        let select = query(
            "SELECT payment, state FROM payments
             WHERE state IN ('pending', 'owed', 'sold') AND due <= $1",
        );
        self.db.all(select.bind(unix_time())).await?.iter().map(read).collect()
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
        let update = query("UPDATE payments SET state = 'purged' WHERE id = $1").bind(id);
        let delete = query("DELETE FROM blobs WHERE deal = $1").bind(id);
        let purged = self.db.write(move |db| {
            update.execute(db)?;
            if keep_prompts { Ok(0) } else { delete.execute(db) }
        });
        purged.await.map(drop)
    }

    /// What a sold payment bought.
    pub(crate) async fn bought(&self, id: B256) -> Result<Purchase, Error> {
        let select = query("SELECT signed, request FROM payments WHERE id = $1").bind(id);
        let read = self
            .db
            .read(move |db| select.one(db).and_then(|row| evidence::purchase(db, &row, id, 0)));
        read.await?.ok_or_else(|| Error::new("the sale's records have been deleted"))
    }

    async fn give_back(&self, payment: Payment, replica: u64) -> Result<(), Error> {
        self.db.write(move |db| end(db, &payment, replica, None)).await.map(drop)
    }

    async fn find(&self, select: Query) -> Result<Option<(Payment, Standing)>, Error> {
        self.db.optional(select).await?.as_ref().map(read).transpose()
    }
}

fn start(
    db: &mut dyn Connection,
    payment: Payment,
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
        insert(&payment, "running", 0).execute(db)?;
    }
    query(
        "UPDATE payments SET state = 'running', replica = $2, payment = $3, due = $4 WHERE id = $1",
    )
    .bind(payment.id)
    .bind(replica)
    .json(&payment)
    .bind(unix_time() + 2 * MAX_CALL.as_secs())
    .execute(db)?;
    Ok(Ok(Admission::Run))
}

fn insert(payment: &Payment, state: &str, due: u64) -> Query {
    let insert = query(
        "INSERT INTO payments (id, link, payment, state, due, amount) VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT DO NOTHING",
    );
    insert
        .bind(payment.id)
        .bind(payment.link)
        .json(payment)
        .bind(state)
        .bind(due)
        .bind(payment.amount)
}

/// Reads a payment's standing, and keeps other replicas from it until the transaction ends.
fn lock(db: &mut dyn Connection, id: B256) -> Result<Option<Standing>, Error> {
    let select = query("UPDATE payments SET due = due WHERE id = $1 RETURNING state");
    select.bind(id).optional(db)?.as_ref().map(standing).transpose()
}

/// Ends a call that `replica` is running: as sold at a price, or else as failed.
/// False if it is not running there.
fn end(
    db: &mut dyn Connection,
    payment: &Payment,
    replica: u64,
    price: Option<u64>,
) -> Result<bool, Error> {
    let (channel, unsold) = match payment.rail {
        Rail::Charge { .. } => (None, "owed"),
        Rail::Session { channel, .. } => (Some(channels::lock(db, channel)?.id), "failed"),
    };
    let state = if price.is_some() { "sold" } else { unsold };
    let update = query(
        "UPDATE payments SET state = $3, due = 0, amount = $4 WHERE id = $1 AND replica = $2 AND state = 'running'",
    );
    let update =
        update.bind(payment.id).bind(replica).bind(state).bind(price.unwrap_or(payment.amount));
    let ended = update.execute(db)? > 0;
    if let Some(channel) = channel.filter(|_| ended) {
        channels::bill(db, channel, payment.amount, price.unwrap_or(0))?;
    }
    Ok(ended)
}

fn read(row: &Row) -> Result<(Payment, Standing), Error> {
    Ok((row.json("payment")?, standing(row)?))
}

fn standing(row: &Row) -> Result<Standing, Error> {
    Ok(serde_json::from_value(row.text("state")?.into())?)
}
