//! Follows each deal on chain, and collects what the seller is owed with nobody watching.

use std::{collections::HashSet, convert::Infallible, sync::Arc, time::Duration};

use earnest_escrow::{DealState, Phase};
use earnest_evidence::dispute::{Bundle, Claim};
use earnest_harness::{Manifest, Purchase};
use earnest_notary::client::{RulingError, request_ruling};
use earnest_service::unix_time;
use earnest_signed::{B256, Ruling, Signed};
use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::{Proxy, books::Account, deals::KnownDeal};

/// How many deals, payments or channels are seen to at once.
pub(crate) const AT_ONCE: usize = 16;

/// Why something that is done in the background must be tried again.
pub(crate) type Setback = Box<dyn std::error::Error + Send + Sync>;

/// Where a claim goes on in another bundle. Even the smallest sales reach this long before a bundle's limit on their count.
const BUNDLE_BYTES: usize = 4 << 20;

impl Proxy {
    /// Tends every deal once a tick. A deal that is slow to tend holds up no other.
    pub(crate) async fn keep(&self) -> Infallible {
        let tick = (self.dispute_window() / 10).min(Duration::from_secs(5));
        let (busy, mut tasks) = (Arc::new(Mutex::new(HashSet::new())), JoinSet::new());
        loop {
            while tasks.try_join_next().is_some() {}
            // Books that cannot be written can still be read, and what they hold still be collected.
            if let Err(cause) = self.books.heartbeat().await {
                tracing::error!(%cause);
            }
            let unsettled = self.books.unsettled().await;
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
    async fn tend(&self, id: B256) -> Result<(), Setback> {
        let deal = self.deal(id).await?;
        let (terms, chain) = (deal.terms(), self.read_chain(&deal).await?);
        // Read second, because the books take no more orders once they have seen a close.
        let account = self.books.account(id).await?;
        match chain.phase {
            Phase::Unopened => {}
            Phase::Open => {
                // A release is safe in the books until the deal closes, so a small one is not worth the gas.
                if self.redeem(&deal, &account, &chain, terms.trancheCap / 4).await? {
                    self.escrow.withdraw_any().await?;
                }
                if unix_time() > terms.expiry && account.reserved == 0 {
                    self.escrow.request_close(terms).await?;
                }
            }
            Phase::Closing => {
                self.redeem(&deal, &account, &chain, 0).await?;
                // The contract takes a claim until it settles, so the seller never settles ahead of its own.
                self.claim(&deal, &account, &chain).await?;
                if self.escrow.now().await? >= chain.window_ends && account.reserved == 0 {
                    self.escrow.settle(terms).await?;
                }
            }
            // An order that is still running would leave its prompt behind.
            Phase::Settled if account.reserved > 0 => {}
            Phase::Settled => {
                self.escrow.withdraw_any().await?;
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
        deal: &KnownDeal,
        account: &Account,
        chain: &DealState,
        least: u64,
    ) -> Result<bool, Setback> {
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
        deal: &KnownDeal,
        account: &Account,
        chain: &DealState,
    ) -> Result<(), Setback> {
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

        match self.ruling_on_owed(deal, account).await {
            Ok(Some(ruling)) if ruling.message.amount > proved => {
                Ok(self.escrow.submit_ruling(deal.terms(), &ruling).await?)
            }
            Err(cause) if matches!(cause.downcast_ref(), Some(RulingError::Refused { .. })) => {
                tracing::error!(deal = %deal.id(), %cause, "the notary refused the claim");
                Ok(())
            }
            other => other.map(drop),
        }
    }

    /// A ruling on the acknowledgement and every later sale, in as many bundles as those take.
    async fn ruling_on_owed(
        &self,
        deal: &KnownDeal,
        account: &Account,
    ) -> Result<Option<Signed<Ruling>>, Setback> {
        let manifest = Manifest::open(
            self.books.manifest(deal.terms().manifest).await?,
            self.manifest.domain(),
        )?;
        let mut after =
            account.acknowledgement.as_ref().map_or(0, |order| order.message.settledThrough);
        let mut ruling = None;
        loop {
            let purchases = self.bundle_of_sales(account.id, after).await?;
            let Some(last) = purchases.last() else { return Ok(ruling) };
            after = last.order.message.number;
            let claim = match ruling {
                Some(earlier) => Claim::MoreOwed { earlier, purchases },
                None => Claim::Owed {
                    acknowledgement: account.acknowledgement.clone().map(Box::new),
                    purchases,
                },
            };
            let bundle = Bundle::new(&manifest, Some(deal.agreement().clone()), claim);
            ruling = Some(request_ruling(&manifest.document().notaries, &bundle).await?);
        }
    }

    /// The sales above a number, until they fill a bundle.
    async fn bundle_of_sales(&self, deal: B256, mut after: u64) -> Result<Vec<Purchase>, Setback> {
        let (mut purchases, mut bytes) = (Vec::new(), 0);
        while bytes < BUNDLE_BYTES
            && let Some(purchase) = self.books.next_sale(deal, after).await?
        {
            after = purchase.order.message.number;
            bytes += purchase.call.body.len()
                + purchase.delivery().iter().map(|piece| piece.len()).sum::<usize>();
            purchases.push(purchase);
        }
        Ok(purchases)
    }
}
