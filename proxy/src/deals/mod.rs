//! A buyer's messages about a deal.

mod known;
mod orders;

use std::sync::Arc;

use alloy_sol_types::SolStruct;
use bytes::Bytes;
use earnest_escrow::{
    Escrow,
    method::{Code, Refusal},
};
use earnest_evidence::dispute::SignedTerms;
use earnest_harness::Manifest;
use earnest_service::unix_time;
use earnest_signed::{B256, Close, Inquiry, Release, Signature, Signed, Signer, Terms};

pub(crate) use self::{
    known::{KnownDeal, KnownDeals},
    orders::Delivery,
};
use crate::{books::Books, error::unavailable, sales::Sales, vet};

/// Answers buyers who pay through a deal.
pub(crate) struct Deals {
    pub(crate) manifest: Manifest,
    pub(crate) signer: Signer,
    pub(crate) escrow: Escrow,
    pub(crate) books: Books,
    pub(crate) known: Arc<KnownDeals>,
    pub(crate) sales: Sales,
}

impl Deals {
    /// Signs terms that the seller can honour.
    pub(crate) async fn sign_terms(&self, terms: Terms) -> Result<Signature, Refusal> {
        vet::terms(&self.manifest, &terms, unix_time())?;
        let bond = self.escrow.bond_of(terms.seller).await.map_err(unavailable)?;
        vet::penalty(&terms, bond.free())?;
        let domain = self.manifest.domain();
        self.books.add_offer(domain.digest(&terms), &terms).await.map_err(unavailable)?;
        Ok(self.signer.sign(domain, terms).signature)
    }

    /// Takes on a deal that is open on chain, or notices that one has been topped up.
    pub(crate) async fn register(&self, agreement: SignedTerms) -> Result<(), Refusal> {
        vet::agreement(&self.manifest, &agreement)?;
        let id = self.manifest.domain().digest(&agreement.terms);
        let chain = self.escrow.deal(id).await.map_err(unavailable)?;
        if self.known.find(id).await?.is_none() {
            vet::new_deal(&chain)?;
            self.books.add_deal(id, &agreement, chain.deposit).await.map_err(unavailable)?;
        }
        self.books.follow_chain(id, chain).await.map_err(unavailable)
    }

    pub(crate) async fn take_release(&self, release: Signed<Release>) -> Result<(), Refusal> {
        self.authenticate(release.message.deal, &release).await?;
        self.books.take_release(release).await.map_err(unavailable)
    }

    /// The order's delivery if it was sold. Otherwise, unless it is running, it never will be.
    pub(crate) async fn inquire(&self, inquiry: Signed<Inquiry>) -> Result<Option<Bytes>, Refusal> {
        let Inquiry { deal, number } = inquiry.message;
        self.authenticate(deal, &inquiry).await?;
        vet::number(number)?;
        match self.books.sold_or_void(deal, number).await? {
            true => self.books.delivery(deal, number).await.map(Some),
            false => Ok(None),
        }
    }

    /// Agrees to close for exactly what was billed, and takes no more orders.
    pub(crate) async fn sign_close(&self, close: Signed<Close>) -> Result<Signature, Refusal> {
        self.authenticate(close.message.deal, &close).await?;
        self.books.agree_close(close.message.deal, close.message.total).await?;
        Ok(self.signer.sign(self.manifest.domain(), close.message).signature)
    }

    /// The deal, if its buyer signed `message`.
    async fn authenticate<T: SolStruct>(
        &self,
        id: B256,
        message: &Signed<T>,
    ) -> Result<Arc<KnownDeal>, Refusal> {
        let deal = self.known.get(id).await?;
        if !message.is_by(self.manifest.domain(), deal.terms().buyer) {
            return Err(Code::VerificationFailed.because("the signature is not the buyer's"));
        }
        Ok(deal)
    }
}
