//! A deal's [`Account`], read from its row and written back.

use earnest_books::{Connection, Error, Json, query};
use earnest_signed::{B256, Order, Release, Signed};
use serde::Deserialize;

use super::{Books, name};
use crate::account::{Account, Stage};

#[derive(Deserialize)]
struct AccountRow {
    state: Stage,
    deposit: u64,
    billed: u64,
    reserved: u64,
    acknowledgement: Json<Option<Signed<Order>>>,
    signed_release: Json<Option<Signed<Release>>>,
}

impl Books {
    pub(crate) async fn account(&self, deal: B256) -> Result<Account, Error> {
        let select = query(
            "SELECT state, deposit, billed, reserved, acknowledgement, signed_release
             FROM deals WHERE id = $1",
        );
        self.db.fetch_one::<AccountRow>(select.bind(deal)).await.map(Account::from)
    }

    /// Applies `event` to a deal's account, in a transaction that keeps other replicas from the deal
    /// and its orders. This is the only way in which an account changes.
    pub(super) async fn apply<T: Send + 'static>(
        &self,
        deal: B256,
        event: impl FnOnce(&mut Account, &mut dyn Connection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let transaction = move |db: &mut dyn Connection| {
            let before = lock(db, deal)?;
            let mut account = before.clone();
            let outcome = event(&mut account, db)?;
            if account != before {
                store(db, deal, &account)?;
            }
            Ok(outcome)
        };
        self.db.write(transaction).await
    }
}

impl From<AccountRow> for Account {
    fn from(row: AccountRow) -> Self {
        Self {
            stage: row.state,
            deposit: row.deposit,
            billed: row.billed,
            reserved: row.reserved,
            acknowledgement: row.acknowledgement.0,
            release: row.signed_release.0,
        }
    }
}

/// An update that changes nothing is how both databases lock a row.
fn lock(db: &mut dyn Connection, deal: B256) -> Result<Account, Error> {
    let lock = query(
        "UPDATE deals SET billed = billed WHERE id = $1
         RETURNING state, deposit, billed, reserved, acknowledgement, signed_release",
    );
    lock.bind(deal).fetch_one::<AccountRow>(db).map(Account::from)
}

fn store(db: &mut dyn Connection, deal: B256, account: &Account) -> Result<u64, Error> {
    query(
        "UPDATE deals SET state = $2, deposit = $3, billed = $4, reserved = $5,
            settled_through = $6, settled_total = $7, acknowledgement = NULLIF($8, 'null'),
            released = $9, signed_release = NULLIF($10, 'null')
         WHERE id = $1",
    )
    .bind(deal)
    .bind(name(account.stage))
    .bind(account.deposit)
    .bind(account.billed)
    .bind(account.reserved)
    .bind(account.settled_through())
    .bind(account.settled_total())
    .json(&account.acknowledgement)
    .bind(account.released())
    .json(&account.release)
    .execute(db)
}
