//! The deals in use, and how lately each has been read from the chain.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::AtomicU64},
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use earnest_escrow::{
    DealState, Escrow,
    method::{Code, Refusal},
};
use earnest_evidence::dispute::SignedTerms;
use earnest_signed::{B256, Terms};
use parking_lot::Mutex;

use crate::{books::Books, error::unavailable};

/// How old the latest block can be on a node that is keeping up.
const BLOCK_TIME: Duration = Duration::from_secs(2);

/// The deals in use. Their terms never change, so each is read from the books once.
pub(crate) struct KnownDeals {
    books: Books,
    escrow: Escrow,
    by_id: Mutex<HashMap<B256, Arc<KnownDeal>>>,
}

pub(crate) struct KnownDeal {
    pub(crate) id: B256,
    pub(crate) agreement: SignedTerms,
    /// What had been billed when a claim to a notary last proved nothing more.
    pub(crate) claimed_in_vain: AtomicU64,
    /// The latest moment at which the books are known to have matched the chain.
    in_step: Mutex<Option<Instant>>,
}

impl KnownDeal {
    pub(crate) fn terms(&self) -> &Terms {
        &self.agreement.terms
    }
}

impl KnownDeals {
    pub(crate) fn new(books: Books, escrow: Escrow) -> Self {
        Self { books, escrow, by_id: Mutex::default() }
    }

    pub(crate) async fn get(&self, id: B256) -> Result<Arc<KnownDeal>, Refusal> {
        let unknown = || Code::DealClosed.because("the seller does not know the deal");
        self.find(id).await?.ok_or_else(unknown)
    }

    pub(super) async fn find(&self, id: B256) -> Result<Option<Arc<KnownDeal>>, Refusal> {
        if let Some(deal) = self.by_id.lock().get(&id) {
            return Ok(Some(deal.clone()));
        }
        let Some(agreement) = self.books.agreement(id).await.map_err(unavailable)? else {
            return Ok(None);
        };
        let (claimed_in_vain, in_step) = Default::default();
        let deal = Arc::new(KnownDeal { id, agreement, claimed_in_vain, in_step });
        Ok(Some(self.by_id.lock().entry(id).or_insert(deal).clone()))
    }

    pub(crate) fn forget(&self, id: B256) {
        self.by_id.lock().remove(&id);
    }

    /// Refuses unless the view of the chain leaves half a window to answer a close.
    pub(super) async fn ensure_fresh(&self, deal: &KnownDeal) -> Result<(), Refusal> {
        let limit = self.dispute_window() / 2;
        let is_fresh = || deal.in_step.lock().is_some_and(|at| at.elapsed() <= limit);
        if !is_fresh() {
            self.read_chain(deal).await?;
        }
        if is_fresh() { Ok(()) } else { Err(unavailable("the RPC node is behind the chain")) }
    }

    /// The deal on chain, and the time of the node's latest block. This brings the books into line,
    /// and the view counts as fresh only if that succeeds.
    pub(crate) async fn read_chain(&self, deal: &KnownDeal) -> Result<(DealState, u64), Refusal> {
        let asked = Instant::now();
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        // The block first, so that the state is no older than it.
        let block_time = self.escrow.now().await.map_err(unavailable)?;
        let state = self.escrow.deal(deal.id).await.map_err(unavailable)?;
        match self.books.follow_chain(deal.id, state).await {
            Ok(()) => {
                let lag = node_lag(now, Duration::from_secs(block_time), self.dispute_window());
                let mut in_step = deal.in_step.lock();
                *in_step = asked.checked_sub(lag).max(*in_step);
            }
            Err(cause) => tracing::error!(%cause),
        }
        Ok((state, block_time))
    }

    pub(crate) fn dispute_window(&self) -> Duration {
        Duration::from_secs(self.escrow.params().dispute_window.into())
    }
}

/// How far behind the chain a node is, by the age of its latest block.
fn node_lag(now: Duration, block_time: Duration, dispute_window: Duration) -> Duration {
    // At most a quarter of the window is excused, so that a stopped node cannot hide a whole close.
    let excused = BLOCK_TIME.min(dispute_window / 4);
    now.saturating_sub(block_time).saturating_sub(excused)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_is_excused_one_block_and_never_more_than_a_quarter_of_the_window() {
        for (block_time, window, lag) in
            [(101, 60, 0), (98, 60, 0), (97, 60, 1), (99, 4, 0), (98, 4, 1), (0, 60, 98)]
        {
            let [now, block_time, window, lag] =
                [100, block_time, window, lag].map(Duration::from_secs);
            assert_eq!(node_lag(now, block_time, window), lag, "{block_time:?}, {window:?}");
        }
    }
}
