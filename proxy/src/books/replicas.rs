//! Which replicas are alive, and the orders that the others left running.

use earnest_books::{Connection, Error, query};
use earnest_service::unix_time;
use earnest_signed::B256;
use serde::Deserialize;

use super::Books;
use crate::fulfil::MAX_CALL;

/// A replica that has been silent this long is taken for dead, and its running orders for failed.
const REPLICA_TIMEOUT_SECONDS: u64 = 15;

/// A longer gap between two of its own heartbeats tells a replica that the books were down.
const UNBROKEN_SECONDS: u64 = 9;

/// A call that the books have shown as running for this long has been lost by its replica.
pub(super) const LOST_SECONDS: u64 = 2 * MAX_CALL.as_secs();

#[derive(Deserialize)]
struct Orphan {
    deal: B256,
    number: u64,
    replica: u64,
}

impl Books {
    /// Shows that this replica is alive, and fails the orders that no replica is running any more.
    pub(crate) async fn heartbeat(&self) -> Result<(), Error> {
        let replica = self.replica;
        self.db.write(move |db| update_replicas(db, replica)).await?;

        let orphans = query(
            "SELECT deal, number, replica FROM orders WHERE state = 'running'
             AND (replica NOT IN (SELECT id FROM replicas) OR started < $1)",
        );
        let orphans = self.db.fetch_all(orphans.bind(unix_time() - LOST_SECONDS)).await?;
        for Orphan { deal, number, replica } in orphans {
            self.end_order(deal, number, replica, None).await?;
        }
        Ok(())
    }
}

/// Marks `replica` as alive, and removes the dead.
fn update_replicas(db: &mut dyn Connection, replica: u64) -> Result<u64, Error> {
    // Read inside the transaction, since a heartbeat may have waited long for the books.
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
