//! Watching a deal, and bringing it to an end with nobody else watching.

use std::time::Duration;

use earnest_escrow::{DealState, Phase, Revert, method::paths};
use earnest_evidence::dispute::{Bundle, Dossier};
use earnest_harness::{
    Signature, Signed, Usd,
    signed::{Close, Ruling},
};
use earnest_notary::client::{RulingError, request_ruling};
use earnest_service::persist;

use super::Deal;
use crate::{Buyer, Error, Stage, Stop};

/// How long a release waits for an order to carry it.
const RELEASE_DELAY: Duration = Duration::from_millis(250);

/// How far one RPC node may lag behind another before a deal that it shows as unopened is given up.
const OPENING_GRACE_SECONDS: u64 = 30;

/// What a closing deal calls for next.
enum Next {
    /// Another look at once, since the chain has just changed.
    Look,
    Wait,
    /// Nothing: this state is final.
    End(DealState),
}

/// How a dispute stands.
enum Dispute {
    Ruled(Signed<Ruling>),
    /// No notary could be reached.
    Unheard,
    /// A notary refused the bundle, or there is none to show.
    Lost,
}

impl Buyer {
    /// Looks after a deal until it is settled.
    pub(crate) fn tend(&self, deal: Deal) {
        self.lanes.add(&deal);
        if self.check_not_stopped().is_err() {
            self.retire(&deal);
        }
        let buyer = self.clone();
        self.background(async move {
            deal.retired.run_until_cancelled(buyer.watch(&deal)).await;
            buyer.retire(&deal);
            let winding_up = async {
                loop {
                    match buyer.wind_up(&deal).await {
                        Ok(Next::End(chain)) => return chain,
                        Ok(Next::Look) => continue,
                        Ok(Next::Wait) => {}
                        Err(cause) => {
                            tracing::warn!(%cause, "closing a deal failed, and will be tried again")
                        }
                    }
                    tokio::time::sleep(buyer.tick()).await;
                }
            };
            // Side by side, so that books that cannot be written hold up no dispute.
            let (chain, ()) = tokio::join!(winding_up, buyer.set_stage(&deal, Stage::Closing));
            buyer.end(&deal, chain).await;
        });
    }

    /// Has the deal take no more orders, and close once those in flight have ended.
    pub(crate) fn retire(&self, deal: &Deal) {
        self.retire_first(deal);
    }

    /// Like [`retire`](Self::retire). False if it already was.
    pub(crate) fn retire_first(&self, deal: &Deal) -> bool {
        let first = !deal.retired.is_cancelled();
        deal.retired.cancel();
        self.changed.notify_waiters();
        first
    }

    /// A tenth of the dispute window, so that there is always time to act.
    fn tick(&self) -> Duration {
        (Duration::from_secs(self.escrow.params().dispute_window.into()) / 10)
            .min(Duration::from_secs(10))
    }

    /// Returns when the deal expires or the seller closes it.
    async fn watch(&self, deal: &Deal) {
        let releases = async {
            loop {
                // Only a release that has waited a whole pause, which on a busy deal none does.
                let waiting = deal.ledger().released;
                tokio::time::sleep(RELEASE_DELAY).await;
                if deal.ledger().release_delivered < waiting
                    && self.deliver_release(deal).await.is_err()
                {
                    tokio::time::sleep(self.tick()).await;
                }
            }
        };
        let open = async {
            while deal.takes_orders() {
                tokio::time::sleep(self.tick()).await;
                if self.escrow.deal(deal.id).await.is_ok_and(|chain| chain.phase >= Phase::Closing)
                {
                    return self.abandon(deal, "the deal was closed on chain").await;
                }
            }
        };
        tokio::select! { () = releases => {}, () = open => {} }
    }

    async fn deliver_release(&self, deal: &Deal) -> Result<(), Error> {
        if let Some(release) = self.undelivered_release(deal) {
            self.seller.tell::<()>(paths::RELEASES, &release).await?;
            deal.ledger().note_delivered(release.message.total);
        }
        Ok(())
    }

    /// Does whatever the deal's state on chain calls for.
    async fn wind_up(&self, deal: &Deal) -> Result<Next, Error> {
        // The time comes first, so that a deal seen unopened after `openBy` can never open.
        let (terms, now) = (deal.terms(), self.escrow.now().await?);
        let chain = self.escrow.deal(deal.id).await?;
        // Both at once: a deal with no live order can find no further fault.
        let (faulted, idle) = {
            let ledger = deal.ledger();
            (ledger.faulted, !ledger.has_live_orders())
        };
        let in_time = chain.phase == Phase::Open
            || (chain.phase == Phase::Closing && now < chain.window_ends);
        if in_time && faulted && !chain.faulted {
            match self.dispute(deal).await? {
                Dispute::Ruled(ruling) => {
                    self.escrow.submit_ruling(terms, &ruling).await?;
                    tracing::info!(
                        "the notary ruled against the seller, and the contract has the ruling"
                    );
                    return Ok(Next::Look);
                }
                // Starting the window now would only leave less time to find a notary.
                Dispute::Unheard if now <= terms.expiry => return Ok(Next::Wait),
                Dispute::Unheard => {}
                Dispute::Lost => deal.ledger().faulted = false,
            }
        }
        if in_time {
            // The seller has earned this whatever else it did, and has only itself to blame if it is away.
            let _ = tokio::time::timeout(self.tick(), self.deliver_release(deal)).await;
        }

        match chain.phase {
            // A deal that has had an order was open, whatever this node says.
            Phase::Unopened
                if now > terms.openBy + OPENING_GRACE_SECONDS
                    && !deal.ledger().has_had_orders() =>
            {
                Ok(Next::End(chain))
            }
            Phase::Open if idle => self.close(deal).await.map(|()| Next::Look),
            Phase::Closing if now >= chain.window_ends => {
                Ok(self.escrow.settle(terms).await.map(|()| Next::Look)?)
            }
            Phase::Unopened | Phase::Open | Phase::Closing => Ok(Next::Wait),
            Phase::Settled => match self.escrow.withdraw().await {
                Ok(()) | Err(earnest_escrow::Error::Reverted(Revert::NothingToPay)) => {
                    Ok(Next::End(chain))
                }
                Err(error) => Err(error.into()),
            },
        }
    }

    /// At once if the seller agrees on the total, and otherwise through the window.
    async fn close(&self, deal: &Deal) -> Result<(), Error> {
        let total = {
            let ledger = deal.ledger();
            (ledger.is_all_settled() && !ledger.faulted).then_some(ledger.billed)
        };
        if let Some(total) = total {
            let (domain, terms) = (deal.manifest.domain(), deal.terms());
            let close = self.inputs.signer.sign(domain, Close { deal: deal.id, total });
            let agreed = self.seller.tell::<Signature>(paths::CLOSES, &close).await.ok();
            if let Some(agreed) =
                agreed.filter(|agreed| domain.verifies(&close.message, agreed, terms.seller))
            {
                return Ok(self.escrow.close(terms, total, close.signature, agreed).await?);
            }
        }
        Ok(self.escrow.request_close(deal.terms()).await?)
    }

    async fn dispute(&self, deal: &Deal) -> Result<Dispute, Error> {
        let Some(bundle) = self.dispute_bundle(deal).await? else { return Ok(Dispute::Lost) };
        let mut dispute = Dispute::Lost;
        for notary in self.inputs.trust.notaries_of(&deal.manifest)? {
            match request_ruling(&notary.address, notary.seal_key, bundle).await {
                Ok(ruling) => return Ok(Dispute::Ruled(ruling)),
                Err(cause) => {
                    tracing::error!(%cause, notary.address, "a notary gave no ruling");
                    if !matches!(cause, RulingError::Refused { .. }) {
                        dispute = Dispute::Unheard;
                    }
                }
            }
        }
        Ok(dispute)
    }

    /// The bundle for a bad receipt, or else one for the deficit, which is stored too.
    pub(crate) async fn dispute_bundle<'a>(
        &self,
        deal: &'a Deal,
    ) -> Result<Option<&'a Bundle>, Error> {
        if let Some(bundle) = deal.dispute.get() {
            return Ok(Some(bundle));
        }
        if let Some(bundle) = self.books.dispute(deal.id).await? {
            return Ok(Some(deal.dispute.get_or_init(|| bundle)));
        }
        let Some(dossier) = self.dossier(deal) else { return Ok(None) };
        match dossier.deficit(self.books.challenges(deal.id, false).await?) {
            Ok(bundle) => {
                if let Err(cause) = self.books.fault(deal.id, Some(&bundle)).await {
                    tracing::error!(%cause, "the deficit's bundle is not stored");
                }
                Ok(Some(deal.dispute.get_or_init(|| bundle)))
            }
            Err(cause) => {
                tracing::error!(%cause, "no bundle can be made for the deficit");
                Ok(None)
            }
        }
    }

    pub(crate) fn dossier<'a>(&'a self, deal: &'a Deal) -> Option<Dossier<'a>> {
        let (pulse, pool) = (&deal.trial()?.pulse, deal.pool.as_ref()?);
        Some(Dossier {
            manifest: &deal.manifest,
            terms: &deal.signed,
            chain: &self.inputs.trust.beacon,
            pulse,
            pool,
        })
    }

    /// Takes the chain's word for what was paid.
    async fn end(&self, deal: &Deal, chain: DealState) {
        deal.ended.cancel();
        let keep = self.config.keep_prompts;
        let billed =
            persist("booking a settlement", || self.books.settled(deal.id, &chain, keep)).await;
        {
            let mut ledger = deal.ledger();
            let unforeseen = chain.paid.max(billed).saturating_sub(ledger.billed);
            self.purse.settle(ledger.write_off(), unforeseen);
            ledger.stage = Stage::Settled;
        }
        if chain.phase == Phase::Unopened {
            self.purse.refund(deal.terms().premium);
        } else {
            let [paid, returned, slashed] = [chain.paid, chain.refunded, chain.slashed].map(Usd);
            tracing::info!(
                "a deal is settled: {paid} paid, {returned} returned, {slashed} slashed from the bond"
            );
        }
        if chain.paid > billed {
            let withheld = Usd(chain.paid - billed);
            let detail =
                format!("the seller collected {withheld} for answers that it never delivered");
            self.stop(Stop::new("delivery", detail)).await;
        }
        self.lanes.remove(deal);
        self.changed.notify_waiters();
    }
}
