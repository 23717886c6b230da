//! Deals in the books.

use earnest_books::{Error, Json, blobs, query};
use earnest_escrow::{DealState, method::Refusal};
use earnest_evidence::dispute::SignedTerms;
use earnest_signed::{B256, Release, Signed};

use super::Books;
use crate::error::unavailable;

const ANY_RUNNING: &str = "SELECT 1 FROM orders WHERE state = 'running' AND deal = $1 LIMIT 1";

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
        Ok(self.db.fetch_optional(select).await?.map(|Json(agreement)| agreement))
    }

    pub(crate) async fn unsettled_deals(&self) -> Result<Vec<B256>, Error> {
        self.db.fetch_all(query("SELECT id FROM deals WHERE state <> 'settled'")).await
    }

    pub(crate) async fn any_running(&self, id: B256) -> Result<bool, Error> {
        self.db.exists(query(ANY_RUNNING).bind(id)).await
    }

    /// Takes in a top-up or a close.
    pub(crate) async fn follow_chain(&self, id: B256, chain: DealState) -> Result<(), Error> {
        // The chain seldom has news, and taking the lock to find that out would cost a sync.
        let known = self.account(id).await?;
        let mut followed = known.clone();
        followed.follow_chain(&chain);
        if followed == known {
            return Ok(());
        }
        self.apply(id, move |account, _| {
            account.follow_chain(&chain);
            Ok(())
        })
        .await
    }

    pub(crate) async fn take_release(&self, release: Signed<Release>) -> Result<(), Error> {
        self.apply(release.message.deal, move |account, _| {
            account.take_release(&release);
            Ok(())
        })
        .await
    }

    /// Stops taking orders, if none is running and `total` is what was billed.
    pub(crate) async fn agree_close(&self, id: B256, total: u64) -> Result<(), Refusal> {
        let agreed = self.apply(id, move |account, db| {
            Ok(account.agree_close(total, query(ANY_RUNNING).bind(id).exists(db)?))
        });
        agreed.await.map_err(unavailable)?
    }

    /// Ends a deal that the chain has settled. No dispute can need its prompts now.
    pub(crate) async fn archive(&self, id: B256, keep_prompts: bool) -> Result<(), Error> {
        // The prompts go first, so that a crash leaves the deal to be archived again.
        if !keep_prompts {
            blobs::delete(&self.db, id).await?;
        }
        self.apply(id, |account, _| {
            account.archive();
            Ok(())
        })
        .await
    }
}
