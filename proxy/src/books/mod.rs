//! The seller's books. Every rule that must hold across replicas is a transaction on a deal's row.

mod channels;
mod deals;
mod evidence;
mod offers;
mod orders;
mod payments;
mod readings;
pub(crate) mod records;
mod transactions;

use std::fmt::Display;

use earnest_books::{Connection, Error, Row, blobs, query};
use earnest_escrow::method::{Code, Refusal};
use earnest_harness::{Manifest, SignedManifest};
use earnest_service::unix_time;
use earnest_signed::B256;

pub(crate) use self::{channels::Channel, deals::Account, orders::Admission, payments::Standing};

use crate::sell::MAX_CALL;

const MIGRATIONS: [&str; 3] = [blobs::TABLE, include_str!("1.sql"), include_str!("stock.sql")];

/// A replica that has been silent this long is taken for dead, and its running orders for failed.
const REPLICA_TIMEOUT_SECONDS: u64 = 15;

/// A longer gap between two of its own heartbeats tells a replica that the books were down.
const UNBROKEN_SECONDS: u64 = 9;

#[derive(Clone)]
pub(crate) struct Books {
    db: earnest_books::Books,
    replica: u64,
}

impl Books {
    pub(crate) async fn open(location: &str, manifest: &Manifest) -> Result<Self, Error> {
        let books = Self {
            db: earnest_books::Books::open(location, &MIGRATIONS).await?,
            replica: rand::random_range(0..1 << 63),
        };
        let keep =
            query("INSERT INTO manifests (digest, signed) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        books.db.execute(keep.bind(manifest.digest()).json(manifest.signed())).await?;
        if books.db.is_exclusive() {
            books.db.execute(query("DELETE FROM replicas")).await?;
        }
        books.heartbeat().await?;
        Ok(books)
    }

    /// Shows that this replica is alive, and frees what dead ones were running, or live ones have lost.
    pub(crate) async fn heartbeat(&self) -> Result<(), Error> {
        let replica = self.replica;
        self.db.write(move |db| beat(db, replica)).await?;

        let orphans = query(
            "SELECT deal, number, replica FROM orders WHERE state = 'running'
             AND (replica NOT IN (SELECT id FROM replicas) OR started < $1)",
        );
        for row in self.db.all(orphans.bind(unix_time() - 2 * MAX_CALL.as_secs())).await? {
            self.fail(row.id("deal")?, row.number("number")?, row.number("replica")?).await?;
        }
        Ok(())
    }

    /// A manifest that has been on sale.
    pub(crate) async fn manifest(&self, digest: B256) -> Result<SignedManifest, Error> {
        let select = query("SELECT signed FROM manifests WHERE digest = $1").bind(digest);
        self.db.one(select).await?.json("signed")
    }
}

/// The clock is read here, so that a beat that waited for the books is not taken for an earlier one.
fn beat(db: &mut dyn Connection, replica: u64) -> Result<u64, Error> {
    let now = unix_time();
    let alive = query(
        "INSERT INTO replicas (id, seen, since) VALUES ($1, $2, $2) ON CONFLICT (id) DO UPDATE
         SET seen = $2, since = CASE WHEN replicas.seen > $3 THEN replicas.since ELSE $2 END",
    );
    alive.bind(replica).bind(now).bind(now - UNBROKEN_SECONDS).execute(db)?;
    // While the books were down every replica was silent, so that time is held against none.
    let dead = query(
        "DELETE FROM replicas WHERE seen <= $2 AND (SELECT since FROM replicas WHERE id = $1) <= $2",
    );
    dead.bind(replica).bind(now - REPLICA_TIMEOUT_SECONDS).execute(db)
}

/// Reads a deal's row, and keeps other replicas from it until the transaction ends.
fn lock(db: &mut dyn Connection, deal: B256) -> Result<Row, Error> {
    let select = query(
        "UPDATE deals SET billed = billed WHERE id = $1
         RETURNING state, deposit, billed, reserved, settled_through, settled_total, released",
    );
    select.bind(deal).one(db)
}

/// An order's number must be one that SQL holds exactly, or its sale could never be found to be claimed.
pub(crate) fn check_number(number: u64) -> Result<(), Refusal> {
    i64::try_from(number)
        .map(drop)
        .map_err(|_| Code::BadRequest.because("the order's number is too large"))
}

/// Logs the cause, which is the seller's own business, and tells the buyer to try again.
pub(crate) fn unavailable(cause: impl Display) -> Refusal {
    tracing::error!(%cause, "a request could not be served");
    Code::Unavailable.because("the seller cannot reach its books or its chain")
}
