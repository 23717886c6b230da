//! Follows each deal on chain, and collects what the seller is owed with nobody watching.

use std::{collections::HashSet, convert::Infallible, sync::Arc, time::Duration};

use earnest_escrow::{DealState, Phase, Revert};
use earnest_evidence::dispute::{Bundle, Claim, MAX_BUNDLE_BYTES, MAX_PURCHASES};
use earnest_harness::{B256, Manifest};
use earnest_notary::client::request_ruling_of_any;
use earnest_service::unix_time;
use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::{Proxy, books::Account, deals::Deal};

type Failure = Box<dyn std::error::Error + Send + Sync>;

impl Proxy {
    /// Tends every deal once a tick. A deal that is slow to tend holds up no other.
    pub(crate) async fn keep(&self) -> Infallible {
        let window = Duration::from_secs(self.escrow.params().dispute_window.into());
        let tick = (window / 10).min(Duration::from_secs(5));
        let (busy, mut tasks) = (Arc::new(Mutex::new(HashSet::new())), JoinSet::new());
        loop {
            while tasks.try_join_next().is_some() {}
            let unsettled = self.books.heartbeat().await.and(self.books.unsettled().await);
            for id in unsettled.inspect_err(|cause| tracing::error!(%cause)).unwrap_or_default() {
                let (proxy, busy) = (self.clone(), busy.clone());
                if busy.lock().insert(id) {
                    tasks.spawn(async move {
                        if let Err(cause) = proxy.tend(id).await {
                            tracing::warn!(deal = %id, %cause, "tending a deal failed, and will be tried again");
                        }
                        busy.lock().remove(&id);
                    });
                }
            }
            tokio::time::sleep(tick).await;
        }
    }

    /// Does whatever the deal's state on chain calls for. Safe to repeat, and to run on every replica.
    async fn tend(&self, id: B256) -> Result<(), Failure> {
        let deal = self.deal(id).await?;
        let (terms, chain) = (deal.terms(), self.read_chain(&deal).await?);
        // Read second, because the books take no more orders once they have seen a close.
        let account = self.books.account(id).await?;
        match chain.phase {
            Phase::Unopened => {}
            Phase::Open => {
                // A release is safe in the books until the deal closes, so a small one is not worth the gas.
                if self.redeem(&deal, &account, &chain, terms.trancheCap / 4).await? {
                    self.withdraw().await?;
                }
                if unix_time() > terms.expiry && account.reserved == 0 {
                    self.escrow.request_close(terms).await?;
                }
            }
            Phase::Closing => {
                self.redeem(&deal, &account, &chain, 0).await?;
                let claimed = self.claim(&deal, &account, &chain).await;
                if self.escrow.now().await? >= chain.window_ends && account.reserved == 0 {
                    self.escrow.settle(terms).await?;
                }
                claimed?;
            }
            Phase::Settled => {
                self.withdraw().await?;
                self.books.settled(deal.id(), self.keep_prompts).await?;
                self.deals.forget(deal.id());
                tracing::info!(deal = %deal.id(), chain.paid, chain.slashed, "a deal is settled");
            }
        }
        Ok(())
    }

    /// Redeems the latest release if it adds more than `least`.
    async fn redeem(
        &self,
        deal: &Deal,
        account: &Account,
        chain: &DealState,
        least: u64,
    ) -> Result<bool, Failure> {
        let Some(release) = &account.release else { return Ok(false) };
        let worthwhile =
            release.message.total.min(chain.deposit).saturating_sub(chain.redeemed) > least;
        if worthwhile {
            self.escrow.redeem(deal.terms(), release).await?;
        }
        Ok(worthwhile)
    }

    /// Proves what is billed and not released: by the buyer's word, and past that by a ruling.
    async fn claim(
        &self,
        deal: &Deal,
        account: &Account,
        chain: &DealState,
    ) -> Result<(), Failure> {
        let released = account.release.as_ref().map_or(0, |release| release.message.total);
        let mut proved = chain.owed.max(chain.redeemed).max(released);
        if chain.faulted {
            return Ok(());
        }
        if let Some(order) =
            account.acknowledgement.as_ref().filter(|order| order.message.settledTotal > proved)
        {
            self.escrow.acknowledge(deal.terms(), order).await?;
            proved = order.message.settledTotal;
        }
        if account.billed <= proved {
            return Ok(());
        }

        let manifest = Manifest::open(
            self.books.manifest(deal.terms().manifest).await?,
            self.manifest.domain(),
        )?;
        let bundle =
            Bundle::new(&manifest, Some(deal.agreement().clone()), self.owed(account).await?);
        let ruling = request_ruling_of_any(&manifest, &bundle).await?;
        if ruling.message.amount > proved {
            self.escrow.submit_ruling(deal.terms(), &ruling).await?;
        }
        Ok(())
    }

    /// The acknowledgement, and as many later sales as a bundle holds.
    async fn owed(&self, account: &Account) -> Result<Claim, Failure> {
        let mut after =
            account.acknowledgement.as_ref().map_or(0, |order| order.message.settledThrough);
        // Half, since a bundle holds its bytes in base64.
        let (mut purchases, mut room) = (Vec::new(), MAX_BUNDLE_BYTES / 2);
        while purchases.len() < MAX_PURCHASES
            && let Some(purchase) = self.books.next_sale(account.id, after).await?
        {
            after = purchase.order.message.number;
            if let Some(left) =
                room.checked_sub(purchase.call.body.len() + purchase.delivery().len())
            {
                room = left;
                purchases.push(purchase);
            }
        }
        Ok(Claim::Owed {
            acknowledgement: account.acknowledgement.clone().map(Box::new),
            purchases,
        })
    }

    async fn withdraw(&self) -> Result<(), earnest_escrow::Error> {
        match self.escrow.withdraw().await {
            Err(earnest_escrow::Error::Reverted(Revert::NothingToPay)) => Ok(()),
            withdrawn => withdrawn,
        }
    }
}
