//! Payments on MPP's stock rails. Each change of state is one conditional update of a payment's row.

use bytes::Bytes;
use earnest_books::{
    Columns, Connection, Error, Query,
    blobs::{self, Key, Kind},
    int,
};
use earnest_escrow::method::{Code, Refusal};
use earnest_harness::{B256, Call, Purchase};
use earnest_service::{persist, unix_time};
use serde::Deserialize;
use sqlx::{Row, any::AnyRow, query};

use super::{Admission, Books, REPLICA_TIMEOUT_SECONDS, channels, unavailable};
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
        self.find(query("SELECT payment, state FROM payments WHERE id = $1").bind(id.to_vec()))
            .await
    }

    pub(crate) async fn linked(&self, link: B256) -> Result<Option<(Payment, Standing)>, Error> {
        self.find(query("SELECT payment, state FROM payments WHERE link = $1").bind(link.to_vec()))
            .await
    }

    /// Notes a charge that may be served until `due`, or else is owed back. False if it is known.
    pub(crate) async fn note_charge(
        &self,
        payment: &Payment,
        due: Option<u64>,
    ) -> Result<bool, Error> {
        let state = if due.is_some() { "pending" } else { "owed" };
        Ok(self.db.execute(insert(payment, state, due.unwrap_or(0))?).await? > 0)
    }

    /// Decides on a settled payment and, if its call is to run, makes it this replica's.
    pub(crate) async fn start(&self, payment: Payment) -> Result<Admission, Refusal> {
        let replica = self.replica;
        let started = self.db.write(move |db| Box::pin(start(db, payment, replica)));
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
        let (delivery, replica) = (purchase.delivery(), self.replica);
        let price = purchase.receipt.message.price;
        persist("booking a sale", || {
            let (payment, delivery) = (payment.clone(), delivery.clone());
            let (call, order) = (purchase.call.clone(), purchase.order.clone());
            let stored_reply = stored_reply.clone();
            self.db.write(move |db| {
                Box::pin(async move {
                    if !end(db, &payment, replica, Some(price)).await? {
                        return Ok(false);
                    }
                    query("UPDATE payments SET signed = $2, request = $3, due = $4 WHERE id = $1")
                        .bind(payment.id.to_vec())
                        .bind(serde_json::to_string(&order)?)
                        .bind(serde_json::to_string(&Call { body: Bytes::new(), ..call.clone() })?)
                        .bind(int(due))
                        .execute(&mut *db)
                        .await?;
                    key(payment.id, Kind::Request).put(db, &call.body).await?;
                    key(payment.id, Kind::Delivery).put_pieces(db, &delivery).await?;
                    for id in stored_reply {
                        query("INSERT INTO stored_replies VALUES ($1, $2) ON CONFLICT DO NOTHING")
                            .bind(payment.payer.to_vec())
                            .bind(id)
                            .execute(&mut *db)
                            .await?;
                    }
                    Ok(true)
                })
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
             AND (replica NOT IN (SELECT id FROM replicas WHERE seen > $1) OR due < $2)",
        );
        let orphans =
            orphans.bind(int(unix_time() - REPLICA_TIMEOUT_SECONDS)).bind(int(unix_time()));
        for row in orphans.fetch_all(self.db.reader()).await? {
            self.give_back(row.json("payment")?, row.try_get("replica")?).await?;
        }
        Ok(())
    }

    /// The payments that wait for the seller to act.
    pub(crate) async fn due_payments(&self) -> Result<Vec<(Payment, Standing)>, Error> {
        let select = query(
            "SELECT payment, state FROM payments
             WHERE state IN ('pending', 'owed', 'sold') AND due <= $1",
        );
        select.bind(int(unix_time())).fetch_all(self.db.reader()).await?.iter().map(read).collect()
    }

    /// Gives up on a pending charge: owes it back if it `settled`, and otherwise forgets it.
    pub(crate) async fn abandon(&self, id: B256, settled: bool) -> Result<(), Error> {
        let statement = if settled {
            "UPDATE payments SET state = 'owed' WHERE id = $1 AND state = 'pending'"
        } else {
            "DELETE FROM payments WHERE id = $1 AND state = 'pending'"
        };
        self.db.execute(query(statement).bind(id.to_vec())).await.map(drop)
    }

    pub(crate) async fn refunded(&self, id: B256) -> Result<(), Error> {
        let update = query("UPDATE payments SET state = 'refunded' WHERE id = $1");
        self.db.execute(update.bind(id.to_vec())).await.map(drop)
    }

    /// Ends the time in which a sale can be fetched again.
    pub(crate) async fn purge(&self, id: B256, keep_prompts: bool) -> Result<(), Error> {
        let purged = self.db.write(move |db| {
            Box::pin(async move {
                let update = query("UPDATE payments SET state = 'purged' WHERE id = $1");
                update.bind(id.to_vec()).execute(&mut *db).await?;
                if !keep_prompts {
                    blobs::delete(id.0).execute(db).await?;
                }
                Ok(())
            })
        });
        purged.await
    }

    /// What a sold payment bought.
    pub(crate) async fn bought(&self, id: B256) -> Result<Purchase, Error> {
        let db = self.db.reader();
        let select = query("SELECT signed, request FROM payments WHERE id = $1");
        let row = select.bind(id.to_vec()).fetch_one(db).await?;
        let body = key(id, Kind::Request).get(db).await?.into();
        let delivery = key(id, Kind::Delivery).get(db).await?;
        let call = Call { body, ..row.json("request")? };
        Purchase::from_delivery(call, row.json("signed")?, &delivery).map_err(Error::new)
    }

    async fn give_back(&self, payment: Payment, replica: i64) -> Result<(), Error> {
        let ended = self
            .db
            .write(move |db| Box::pin(async move { end(db, &payment, replica, None).await }));
        ended.await.map(drop)
    }

    async fn find(&self, select: Query) -> Result<Option<(Payment, Standing)>, Error> {
        select.fetch_optional(self.db.reader()).await?.as_ref().map(read).transpose()
    }
}

async fn start(
    db: &mut Connection,
    payment: Payment,
    replica: i64,
) -> Result<Result<Admission, Refusal>, Error> {
    let session = match &payment.rail {
        Rail::Charge { .. } => None,
        Rail::Session { channel, voucher } => Some((channels::lock(db, *channel).await?, voucher)),
    };
    let spent = |detail| Ok(Err(Code::InvalidChallenge.because(detail)));
    match lock(db, payment.id).await? {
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
        if let Err(refusal) = channels::reserve(db, channel, voucher, payment.amount).await? {
            return Ok(Err(refusal));
        }
        insert(&payment, "running", 0)?.execute(&mut *db).await?;
    }
    query(
        "UPDATE payments SET state = 'running', replica = $2, payment = $3, due = $4 WHERE id = $1",
    )
    .bind(payment.id.to_vec())
    .bind(replica)
    .bind(serde_json::to_string(&payment)?)
    .bind(int(unix_time() + 2 * MAX_CALL.as_secs()))
    .execute(db)
    .await?;
    Ok(Ok(Admission::Run))
}

fn insert(payment: &Payment, state: &str, due: u64) -> Result<Query, Error> {
    let insert = query(
        "INSERT INTO payments (id, link, payment, state, due) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT DO NOTHING",
    );
    Ok(insert
        .bind(payment.id.to_vec())
        .bind(payment.link.to_vec())
        .bind(serde_json::to_string(payment)?)
        .bind(state.to_owned())
        .bind(int(due)))
}

/// Reads a payment's standing, and keeps other replicas from it until the transaction ends.
async fn lock(db: &mut Connection, id: B256) -> Result<Option<Standing>, Error> {
    let select = query("UPDATE payments SET due = due WHERE id = $1 RETURNING state");
    select.bind(id.to_vec()).fetch_optional(db).await?.as_ref().map(standing).transpose()
}

/// Ends a call that `replica` is running: as sold at a price, or else as failed.
/// False if it is not running there.
async fn end(
    db: &mut Connection,
    payment: &Payment,
    replica: i64,
    price: Option<u64>,
) -> Result<bool, Error> {
    let (channel, unsold) = match payment.rail {
        Rail::Charge { .. } => (None, "owed"),
        Rail::Session { channel, .. } => (Some(channels::lock(db, channel).await?.id), "failed"),
    };
    let state = if price.is_some() { "sold" } else { unsold };
    let update = query(
        "UPDATE payments SET state = $3, due = 0 WHERE id = $1 AND replica = $2 AND state = 'running'",
    );
    let update = update.bind(payment.id.to_vec()).bind(replica).bind(state);
    let ended = update.execute(&mut *db).await?.rows_affected() > 0;
    if let Some(channel) = channel.filter(|_| ended) {
        channels::bill(db, channel, payment.amount, price.unwrap_or(0)).await?;
    }
    Ok(ended)
}

fn read(row: &AnyRow) -> Result<(Payment, Standing), Error> {
    Ok((row.json("payment")?, standing(row)?))
}

fn standing(row: &AnyRow) -> Result<Standing, Error> {
    Ok(serde_json::from_value(row.try_get::<&str, _>("state")?.into())?)
}

fn key(id: B256, kind: Kind) -> Key {
    Key { deal: id.0, kind, number: 0 }
}
