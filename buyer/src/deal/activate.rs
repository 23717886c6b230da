//! Getting a deal's money on chain: at its start, and when its deposit runs out.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use earnest_escrow::{
    Error::Reverted,
    Phase, Revert,
    method::{Code, paths},
};
use earnest_money::Usd;
use earnest_service::{Backoff, unix_time};

use super::Deal;
use crate::{
    books::Change,
    context::Context,
    error::Error,
    life::{Entry, Event, Life, Room},
    progress::ProgressLine,
};

/// How long the seller has to see on chain what the buyer has done there.
const REGISTRATION: Duration = Duration::from_secs(30);

impl Deal {
    /// Opens the deal on chain and screens the seller. Safe to repeat after a restart.
    pub(crate) async fn activate(self: &Arc<Self>, progress: &ProgressLine) -> Result<(), Error> {
        let activated = async {
            let deposit = Usd(self.agreed.terms().deposit);
            progress.report(format!("opening a deal with a deposit of {deposit}"));
            self.open_on_chain().await?;
            self.register().await?;
            self.raise(Event::Opened).booked().await;
            self.screen(progress).await
        };
        let Err(error) = activated.await else { return Ok(()) };
        match error {
            Error::Seller(_) | Error::DealOver => self.cut_short(error.to_string()),
            _ => self.retire(),
        }
        self.seller.record.check_not_stopped()?;
        Err(error)
    }

    /// Makes the deposit fit one more order, unless another caller just has.
    pub(super) async fn top_up(self: &Arc<Self>, max_price: u64) -> Result<(), Error> {
        let _one_at_a_time = self.topping_up.lock().await;
        if self.read(|life| life.room(max_price, unix_time())) != Room::NoDeposit {
            return Ok(());
        }
        let Context { escrow, budget, books, .. } = &*self.context;
        let (terms, needed) =
            (self.agreed.terms(), self.read(Life::exposure).most_owed() + max_price);
        // The chain is asked, since a top-up may have landed that the books never heard of.
        let mut deposit = escrow.deal(self.agreed.id).await?.deposit;
        if deposit < needed {
            let held = escrow.token_balance(terms.buyer).await?;
            let unspent = deposit.saturating_sub(self.read(Life::exposure).billed);
            let affordable = budget.afford(max_price)?.saturating_sub(unspent);
            let amount = terms.deposit.min(affordable).min(held).max(needed - deposit);
            if amount > held {
                return Err(Error::Funds { held: Usd(held), needed: Usd(amount) });
            }
            escrow.top_up(terms, amount).await?;
            deposit += amount;
        }
        self.register().await?;
        books.change(&self.agreed, vec![Change::Entry(Entry::ToppedUp(deposit))]).await?;
        self.raise(Event::Booked(Entry::ToppedUp(deposit)));
        Ok(())
    }

    async fn open_on_chain(&self) -> Result<(), Error> {
        let (escrow, signed) = (&self.context.escrow, &self.agreed.signed);
        let mut backoff = Backoff::default();
        loop {
            let opened = async {
                match escrow.deal(self.agreed.id).await?.phase {
                    Phase::Unopened => escrow.open(&signed.terms, signed.seller_signature).await,
                    _ => Ok(()),
                }
            };
            match opened.await {
                Ok(()) | Err(Reverted(Revert::DealExists)) => return Ok(()),
                Err(error @ Reverted(_)) => return Err(error.into()),
                Err(cause) => {
                    tracing::warn!(%cause, "opening the deal failed, and will be tried again")
                }
            }
            backoff.wait().await;
        }
    }

    /// Has the seller read the deal from the chain.
    async fn register(&self) -> Result<(), Error> {
        let (started, mut backoff) = (Instant::now(), Backoff::default());
        let may_pass =
            |error: &Error| error.refusal_code().is_none_or(|code| code == Code::Unavailable);
        loop {
            match self.seller.client.tell(paths::DEALS, &self.agreed.signed).await {
                Err(error) if may_pass(&error) && started.elapsed() < REGISTRATION => {
                    backoff.wait().await
                }
                result => return result,
            }
        }
    }
}
