//! The deals in use, and a buyer's messages about one.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use alloy_sol_types::SolStruct;
use bytes::Bytes;
use earnest_escrow::{
    DealState, Phase,
    method::{Code, Refusal},
};
use earnest_evidence::dispute::SignedTerms;
use earnest_signed::{B256, Close, Inquiry, Release, Signature, Signed, Terms};
use parking_lot::Mutex;

use crate::{
    Proxy,
    books::{check_number, unavailable},
};

/// How old the latest block can be on a node that is keeping up.
const BLOCK_TIME: Duration = Duration::from_secs(2);

/// The deals in use. Their terms never change, so each is read from the books once.
#[derive(Default)]
pub(crate) struct Deals(Mutex<HashMap<B256, KnownDeal>>);

#[derive(Clone)]
pub(crate) struct KnownDeal(Arc<Known>);

struct Known {
    id: B256,
    agreement: SignedTerms,
    read_from_chain: Mutex<Option<Instant>>,
}

impl KnownDeal {
    pub(crate) fn id(&self) -> B256 {
        self.0.id
    }

    pub(crate) fn agreement(&self) -> &SignedTerms {
        &self.0.agreement
    }

    pub(crate) fn terms(&self) -> &Terms {
        &self.0.agreement.terms
    }
}

impl Deals {
    pub(crate) fn forget(&self, id: B256) {
        self.0.lock().remove(&id);
    }
}

impl Proxy {
    /// Takes on a deal that is open on chain, or notices that one has been topped up.
    pub(crate) async fn register(&self, agreement: SignedTerms) -> Result<(), Refusal> {
        let (domain, terms) = (self.manifest.domain(), &agreement.terms);
        if !domain.verifies(terms, &agreement.seller_signature, self.manifest.seller())
            || !domain.verifies(terms, &agreement.buyer_signature, terms.buyer)
        {
            return Err(Code::VerificationFailed.because("the terms are not signed by both sides"));
        }
        let id = domain.digest(terms);
        let state = self.escrow.deal(id).await.map_err(unavailable)?;
        if self.find_deal(id).await?.is_none() {
            if state.phase == Phase::Unopened {
                return Err(
                    Code::Unavailable.because("the seller does not see the deal on chain yet")
                );
            }
            // A used deal that is not in the books has nonces that were burned and forgotten.
            if state.phase != Phase::Open || state.redeemed > 0 {
                return Err(Code::DealClosed.because("the deal is closing or already used"));
            }
            self.books.add_deal(id, &agreement, state.deposit).await.map_err(unavailable)?;
        }
        self.books.follow_chain(id, &state).await.map_err(unavailable)
    }

    pub(crate) async fn take_release(&self, release: Signed<Release>) -> Result<(), Refusal> {
        self.deal_of(release.message.deal, &release).await?;
        self.books.release(release).await.map_err(unavailable)
    }

    /// The order's delivery if it was sold. Otherwise, unless it is running, it never will be.
    pub(crate) async fn inquire(&self, inquiry: Signed<Inquiry>) -> Result<Option<Bytes>, Refusal> {
        let Inquiry { deal, number } = inquiry.message;
        self.deal_of(deal, &inquiry).await?;
        check_number(number)?;
        match self.books.sold_or_void(deal, number).await? {
            true => self.books.delivery(deal, number).await.map(Some),
            false => Ok(None),
        }
    }

    /// Agrees to close for exactly what was billed, and takes no more orders.
    pub(crate) async fn sign_close(&self, close: Signed<Close>) -> Result<Signature, Refusal> {
        self.deal_of(close.message.deal, &close).await?;
        self.books.close_at(close.message.deal, close.message.total).await?;
        Ok(self.signer.sign(self.manifest.domain(), close.message).signature)
    }

    /// The deal, if its buyer signed `message`.
    pub(crate) async fn deal_of<T: SolStruct>(
        &self,
        id: B256,
        message: &Signed<T>,
    ) -> Result<KnownDeal, Refusal> {
        let deal = self.deal(id).await?;
        if !message.is_by(self.manifest.domain(), deal.terms().buyer) {
            return Err(Code::VerificationFailed.because("the signature is not the buyer's"));
        }
        Ok(deal)
    }

    /// Serves only on a view of the chain that leaves half a window to answer a close.
    pub(crate) async fn ensure_fresh(&self, deal: &KnownDeal) -> Result<(), Refusal> {
        let limit = self.dispute_window() / 2;
        let is_fresh = || deal.0.read_from_chain.lock().is_some_and(|at| at.elapsed() <= limit);
        if !is_fresh() {
            self.read_chain(deal).await?;
        }
        if is_fresh() { Ok(()) } else { Err(unavailable("the RPC node is behind the chain")) }
    }

    /// Reads the deal from the chain, and brings the books into line. The view counts as fresh only
    /// if they are, and is as old as the node's latest block.
    pub(crate) async fn read_chain(&self, deal: &KnownDeal) -> Result<DealState, Refusal> {
        let (asked, now) = (Instant::now(), SystemTime::now());
        // The block first, so that the state is no older than it.
        let head = self.escrow.now().await.map_err(unavailable)?;
        let state = self.escrow.deal(deal.id()).await.map_err(unavailable)?;
        // Never more than a quarter of the window, or a stopped node could hide a whole close.
        let allowance = BLOCK_TIME.min(self.dispute_window() / 4);
        let now = now.duration_since(UNIX_EPOCH).unwrap_or_default();
        let lag = now.saturating_sub(Duration::from_secs(head)).saturating_sub(allowance);
        match self.books.follow_chain(deal.id(), &state).await {
            Ok(()) => {
                let mut latest = deal.0.read_from_chain.lock();
                *latest = asked.checked_sub(lag).max(*latest);
            }
            Err(cause) => tracing::error!(%cause),
        }
        Ok(state)
    }

    pub(crate) fn dispute_window(&self) -> Duration {
        Duration::from_secs(self.escrow.params().dispute_window.into())
    }

    pub(crate) async fn deal(&self, id: B256) -> Result<KnownDeal, Refusal> {
        self.find_deal(id)
            .await?
            .ok_or_else(|| Code::DealClosed.because("the seller does not know the deal"))
    }

    async fn find_deal(&self, id: B256) -> Result<Option<KnownDeal>, Refusal> {
        if let Some(deal) = self.deals.0.lock().get(&id) {
            return Ok(Some(deal.clone()));
        }
        let Some(agreement) = self.books.agreement(id).await.map_err(unavailable)? else {
            return Ok(None);
        };
        let deal = KnownDeal(Arc::new(Known { id, agreement, read_from_chain: Mutex::new(None) }));
        Ok(Some(self.deals.0.lock().entry(id).or_insert(deal).clone()))
    }
}
