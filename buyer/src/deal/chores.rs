//! Following a deal on chain, and bringing it to an end with nobody watching.

use std::{collections::VecDeque, convert::Infallible, sync::Arc, time::Duration};

use earnest_escrow::{DealState, method::paths};
use earnest_money::Usd;
use earnest_signed::{Close, Release, Signature, Signed};

use super::{Aftermath, Deal};
use crate::{
    error::Error,
    life::{ChainView, Chore, Event, Life, Stage},
};

/// How long a release waits for an order to carry it.
const RELEASE_DELAY: Duration = Duration::from_millis(250);

const LONGEST_TICK: Duration = Duration::from_secs(10);

impl Deal {
    /// Looks after the deal, and returns once the books have its settlement.
    pub(crate) async fn run(self: &Arc<Self>) {
        let while_open = async {
            tokio::select! {
                () = self.reaches(Stage::Closing) => {}
                () = self.seller.record.stopped() => self.retire(),
                never = self.deliver_idle_releases() => match never {},
            }
        };
        tokio::join!(while_open, self.tick_until_settled());
        self.publish(Stage::Settled);
    }

    /// The signed release, unless the seller is known to have it.
    pub(super) fn undelivered_release(&self) -> Option<Signed<Release>> {
        let release =
            Release { deal: self.agreed.id, total: self.read(Life::undelivered_release)? };
        let mut kept = self.release.lock();
        kept.take_if(|signed| signed.message != release);
        Some(kept.get_or_insert_with(|| self.sign(release)).clone())
    }

    /// A tenth of the dispute window, so that there is always time to act.
    fn tick(&self) -> Duration {
        let window = Duration::from_secs(self.context.escrow.params().dispute_window.into());
        LONGEST_TICK.min(window / 10)
    }

    async fn tick_until_settled(self: &Arc<Self>) {
        let mut is_closing = false;
        loop {
            // The start of the closing brings a tick of its own.
            tokio::select! {
                () = tokio::time::sleep(self.tick()) => {}
                () = self.reaches(Stage::Closing), if !is_closing => is_closing = true,
            }
            match self.work_through(Event::Tick).await {
                Ok(last) if self.read(|life| life.account().is_settled()) => {
                    return last.booked().await;
                }
                Ok(_) => {}
                Err(cause) if is_closing => {
                    tracing::warn!(%cause, "closing a deal failed, and will be tried again");
                }
                Err(cause) => {
                    tracing::debug!(%cause, "an open deal could not be read from the chain")
                }
            }
        }
    }

    /// Does the chores that `event` calls for, and those that their results call for in turn.
    /// Returns what came of the last event.
    async fn work_through(self: &Arc<Self>, event: Event) -> Result<Aftermath, Error> {
        let (mut last, mut chores) = (self.raise(event), VecDeque::new());
        loop {
            chores.extend(last.chores.drain(..));
            let Some(chore) = chores.pop_front() else { return Ok(last) };
            if let Some(event) = self.carry_out(chore).await? {
                last = self.raise(event);
            }
        }
    }

    async fn carry_out(self: &Arc<Self>, chore: Chore) -> Result<Option<Event>, Error> {
        let (escrow, terms) = (&self.context.escrow, self.agreed.terms());
        match chore {
            Chore::ReadChain => {}
            Chore::Dispute(view) => {
                if let Some(setback) = self.dispute(view).await? {
                    return Ok(Some(setback));
                }
            }
            // A seller that is away has only itself to blame, and holds up no close.
            Chore::DeliverRelease => {
                let _ = tokio::time::timeout(self.tick(), self.deliver_release()).await;
                return Ok(None);
            }
            Chore::Close { total } => self.close(total).await?,
            Chore::Settle => escrow.settle(terms).await?,
            Chore::Withdraw(chain) => {
                escrow.withdraw_any().await?;
                log_settlement(&chain);
                return Ok(Some(Event::Withdrawn(chain)));
            }
        }
        // The time comes first, so that a deal seen unopened after `openBy` can never open.
        let time = escrow.now().await?;
        Ok(Some(Event::ChainSeen(ChainView { deal: escrow.deal(self.agreed.id).await?, time })))
    }

    async fn close(&self, total: Option<u64>) -> Result<(), Error> {
        let (escrow, terms) = (&self.context.escrow, self.agreed.terms());
        if let Some(total) = total {
            let close = self.sign(Close { deal: self.agreed.id, total });
            let agreed = self.seller.client.tell::<Signature>(paths::CLOSES, &close).await.ok();
            let is_sellers = |agreed: &_| {
                self.agreed.manifest.domain().verifies(&close.message, agreed, terms.seller)
            };
            if let Some(agreed) = agreed.filter(is_sellers) {
                return Ok(escrow.close(terms, total, close.signature, agreed).await?);
            }
        }
        Ok(escrow.request_close(terms).await?)
    }

    /// Sends each release that has waited a whole pause for an order, which on a busy deal none does.
    async fn deliver_idle_releases(self: &Arc<Self>) -> Infallible {
        loop {
            let waiting = self.read(|life| life.account().released);
            tokio::time::sleep(RELEASE_DELAY).await;
            if !self.read(|life| life.has_delivered(waiting))
                && self.deliver_release().await.is_err()
            {
                tokio::time::sleep(self.tick()).await;
            }
        }
    }

    async fn deliver_release(self: &Arc<Self>) -> Result<(), Error> {
        if let Some(release) = self.undelivered_release() {
            self.seller.client.tell::<()>(paths::RELEASES, &release).await?;
            self.raise(Event::ReleaseDelivered(release.message.total));
        }
        Ok(())
    }
}

fn log_settlement(chain: &DealState) {
    let [paid, returned, slashed] = [chain.paid, chain.refunded, chain.slashed].map(Usd);
    tracing::info!(
        "a deal is settled: {paid} paid, {returned} returned, {slashed} slashed from the bond"
    );
}
