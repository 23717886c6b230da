//! Follows each deal on chain, and collects what the seller is owed with nobody watching.

mod ruling;
mod unused;

use std::{collections::HashSet, convert::Infallible, sync::Arc, time::Duration};

use earnest_escrow::Escrow;
use earnest_harness::manifest::Notary;
use earnest_service::unix_time;
use earnest_signed::B256;
use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::{
    account::{Duty, Now},
    books::Books,
    deals::KnownDeals,
    error::Setback,
};

/// How many unused deals, payments or channels are worked on at once.
pub(crate) const AT_ONCE: usize = 16;

/// Carries out the duties of the seller's deals. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Collector {
    pub(crate) escrow: Escrow,
    pub(crate) books: Books,
    pub(crate) known: Arc<KnownDeals>,
    /// The current manifest's.
    pub(crate) notaries: Vec<Notary>,
    pub(crate) keep_prompts: bool,
}

impl Collector {
    pub(crate) async fn run(&self) -> Infallible {
        tokio::select! {
            never = self.follow_deals() => never,
            never = self.close_unused_deals() => never,
        }
    }

    /// Visits every deal once a tick. A deal whose duties are slow holds up no other.
    async fn follow_deals(&self) -> Infallible {
        let tick = (self.known.dispute_window() / 10).min(Duration::from_secs(5));
        let (busy, mut tasks) = (Arc::new(Mutex::new(HashSet::new())), JoinSet::new());
        loop {
            while tasks.try_join_next().is_some() {}
            // Books that cannot be written can still be read, and what they hold still be collected.
            if let Err(cause) = self.books.heartbeat().await {
                tracing::error!(%cause);
            }
            let unsettled = self.books.unsettled_deals().await;
            for id in unsettled.inspect_err(|cause| tracing::error!(%cause)).unwrap_or_default() {
                let (collector, busy) = (self.clone(), busy.clone());
                if busy.lock().insert(id) {
                    tasks.spawn(async move {
                        if let Err(cause) = collector.perform_duties(id).await {
                            tracing::warn!(deal = %id, %cause, "collecting on a deal failed, and will be tried again");
                        }
                        busy.lock().remove(&id);
                    });
                }
            }
            tokio::time::sleep(tick).await;
        }
    }

    async fn perform_duties(&self, id: B256) -> Result<(), Setback> {
        let deal = self.known.get(id).await?;
        let (chain, block_time) = self.known.read_chain(&deal).await?;
        // Read second, because the books take no more orders once they have seen a close.
        let any_running = self.books.any_running(id).await?;
        let account = self.books.account(id).await?;
        let (terms, now) = (deal.terms(), Now { local: unix_time(), chain: block_time });
        for duty in account.duties(terms, &chain, now, any_running) {
            match duty {
                Duty::Redeem(release) => self.escrow.redeem(terms, release).await?,
                Duty::Withdraw => self.escrow.withdraw_any().await?,
                Duty::RequestClose => self.escrow.request_close(terms).await?,
                Duty::Acknowledge(order) => self.escrow.acknowledge(terms, order).await?,
                Duty::ClaimByRuling { proved } => {
                    self.claim_by_ruling(&deal, &account, proved).await?
                }
                Duty::Settle => self.escrow.settle(terms).await?,
                Duty::Archive => {
                    self.books.archive(id, self.keep_prompts).await?;
                    self.known.forget(id);
                    tracing::info!(deal = %id, chain.paid, chain.slashed, "a deal is settled");
                }
            }
        }
        Ok(())
    }
}
