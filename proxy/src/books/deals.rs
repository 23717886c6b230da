//! Deals in the books.

use earnest_books::{Connection, Error, blobs, query};
use earnest_escrow::{
    DealState, Phase,
    method::{Code, Refusal},
};
use earnest_evidence::dispute::SignedTerms;
use earnest_money::Usd;
use earnest_signed::{B256, Order, Release, Signed};

use super::{Books, lock, unavailable};

/// What a deal has earned, and the buyer's signatures that prove it.
#[derive(Debug)]
pub(crate) struct Account {
    pub(crate) id: B256,
    pub(crate) billed: u64,
    pub(crate) reserved: u64,
    pub(crate) acknowledgement: Option<Signed<Order>>,
    pub(crate) release: Option<Signed<Release>>,
}

impl Books {
    pub(crate) async fn add_deal(
        &self,
        id: B256,
        agreement: &SignedTerms,
        deposit: u64,
    ) -> Result<(), Error> {
        let insert = query(
            "INSERT INTO deals (id, agreement, state, deposit) VALUES ($1, $2, 'open', $3) ON CONFLICT DO NOTHING",
        );
        let insert = insert.bind(id).json(agreement).bind(deposit);
        self.db.execute(insert).await.map(drop)
    }

    pub(crate) async fn agreement(&self, id: B256) -> Result<Option<SignedTerms>, Error> {
        let select = query("SELECT agreement FROM deals WHERE id = $1").bind(id);
        self.db.optional(select).await?.map(|row| row.json("agreement")).transpose()
    }

    pub(crate) async fn unsettled(&self) -> Result<Vec<B256>, Error> {
        let rows = self.db.all(query("SELECT id FROM deals WHERE state <> 'settled'")).await?;
        rows.iter().map(|row| row.id("id")).collect()
    }

    pub(crate) async fn account(&self, id: B256) -> Result<Account, Error> {
        let select = query(
            "SELECT billed, reserved, acknowledgement, signed_release FROM deals WHERE id = $1",
        );
        let row = self.db.one(select.bind(id)).await?;
        Ok(Account {
            id,
            billed: row.number("billed")?,
            reserved: row.number("reserved")?,
            acknowledgement: row.json("acknowledgement")?,
            release: row.json("signed_release")?,
        })
    }

    /// Takes in a top-up or a close. A node that lags cannot undo either.
    pub(crate) async fn follow_chain(&self, id: B256, chain: &DealState) -> Result<(), Error> {
        let update = if chain.phase >= Phase::Closing {
            query("UPDATE deals SET state = 'closing' WHERE id = $1 AND state = 'open'").bind(id)
        } else {
            let top_up = query("UPDATE deals SET deposit = $2 WHERE id = $1 AND deposit < $2");
            top_up.bind(id).bind(chain.deposit)
        };
        self.db.execute(update).await.map(drop)
    }

    pub(crate) async fn release(&self, release: Signed<Release>) -> Result<(), Error> {
        self.db.write(move |db| record_release(db, &release)).await
    }

    /// Stops taking orders, if none is running and `total` is what was billed.
    pub(crate) async fn close_at(&self, id: B256, total: u64) -> Result<(), Refusal> {
        let closed = self.db.write(move |db| {
            let billed = lock(db, id)?.number("billed")?;
            let running =
                query("SELECT 1 FROM orders WHERE state = 'running' AND deal = $1 LIMIT 1");
            if running.bind(id).optional(db)?.is_some() {
                return Ok(Err(Code::Running.because("the deal still has an order running")));
            }
            if total != billed {
                return Ok(Err(
                    Code::Conflict.because(format!("the seller has billed {}", Usd(billed)))
                ));
            }
            let close =
                query("UPDATE deals SET state = 'closing' WHERE id = $1 AND state = 'open'");
            close.bind(id).execute(db)?;
            Ok(Ok(()))
        });
        closed.await.map_err(unavailable)?
    }

    /// Ends a deal that the chain has settled. No dispute can need its prompts now.
    pub(crate) async fn settled(&self, id: B256, keep_prompts: bool) -> Result<(), Error> {
        if !keep_prompts {
            blobs::delete(&self.db, id).await?;
        }
        self.db
            .execute(query("UPDATE deals SET state = 'settled' WHERE id = $1").bind(id))
            .await
            .map(drop)
    }
}

pub(super) fn record_release(
    db: &mut dyn Connection,
    release: &Signed<Release>,
) -> Result<(), Error> {
    let Release { deal, total } = release.message;
    let update = query(
        "UPDATE deals SET released = $2, signed_release = $3 WHERE id = $1 AND released < $2",
    );
    update.bind(deal).bind(total).json(release).execute(db)?;
    Ok(())
}
