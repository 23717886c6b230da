//! Watching a deal, and bringing it to an end with nobody else watching.

use std::time::Duration;

use earnest_escrow::{DealState, Phase, method::paths};
use earnest_money::Usd;
use earnest_service::persist;
use earnest_signed::{Close, Signature};

use super::{Deal, dispute::Dispute};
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
                let mut was_there = false;
                loop {
                    match buyer.wind_up(&deal).await {
                        Ok(Next::End(chain)) => return (chain, was_there),
                        Ok(Next::Look) => continue,
                        Ok(Next::Wait) => was_there = true,
                        Err(cause) => {
                            tracing::warn!(%cause, "closing a deal failed, and will be tried again")
                        }
                    }
                    tokio::time::sleep(buyer.tick()).await;
                }
            };
            // Side by side, so that books that cannot be written hold up no dispute.
            let ((chain, was_there), ()) =
                tokio::join!(winding_up, buyer.set_stage(&deal, Stage::Closing));
            buyer.end(&deal, chain, was_there).await;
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
            Phase::Settled => Ok(self.escrow.withdraw_any().await.map(|()| Next::End(chain))?),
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

    /// Takes the chain's word for what was paid. `was_there` if the buyer saw the deal closing.
    async fn end(&self, deal: &Deal, chain: DealState, was_there: bool) {
        // A buyer that missed the whole window cannot blame the seller for the orders that it left open.
        let due = if was_there { deal.ledger().billed } else { deal.ledger().exposure() };
        if chain.paid > due {
            let withheld = Usd(chain.paid - due);
            let detail =
                format!("the seller collected {withheld} for answers that it never delivered");
            self.stop(deal, Stop::new("delivery", detail)).await;
        }
        deal.ended.cancel();

        let billed = persist("booking a settlement", || self.books.settled(deal.id, &chain)).await;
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
        self.lanes.remove(deal);
        self.changed.notify_waiters();
        self.forget_prompts().await;
    }

    /// Deletes what settled deals have left in the books, unless the settings keep it.
    pub(super) async fn forget_prompts(&self) {
        if !self.config.keep_prompts {
            persist("deleting prompts", || self.books.delete_settled_blobs()).await;
        }
    }
}
