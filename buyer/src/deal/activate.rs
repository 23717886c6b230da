//! From signed terms to a deal that takes the agent's requests.

use std::time::{Duration, Instant};

use earnest_escrow::{
    Phase, Revert,
    method::{Code, paths},
};
use earnest_money::Usd;
use earnest_service::{Backoff, persist};

use super::{Deal, Room};
use crate::{Buyer, Error, Stage};

/// How long the seller has to see on chain what the buyer has done there.
const REGISTRATION: Duration = Duration::from_secs(30);

impl Buyer {
    /// Opens the deal on chain and screens the seller. Safe to repeat after a restart.
    pub(crate) async fn activate(&self, deal: Deal) -> Result<Deal, Error> {
        let activated = async {
            self.lanes.report(
                &deal.lane,
                format!("opening a deal with a deposit of {}", Usd(deal.terms().deposit)),
            );
            self.open_on_chain(&deal).await?;
            self.register(&deal).await?;
            if deal.pool.is_some() {
                self.set_stage(&deal, Stage::Screening).await;
                self.screen(&deal).await?;
            }
            self.set_stage(&deal, Stage::Active).await;
            Ok(())
        };
        match activated.await {
            Ok(()) => Ok(deal),
            Err(error) => {
                match error {
                    Error::Refused(_) | Error::Unreachable(_) | Error::DealOver => {
                        self.abandon(&deal, &error.to_string()).await
                    }
                    _ => self.retire(&deal),
                }
                self.check_not_stopped()?;
                Err(error)
            }
        }
    }

    async fn open_on_chain(&self, deal: &Deal) -> Result<(), Error> {
        let mut backoff = Backoff::default();
        loop {
            let opened = async {
                match self.escrow.deal(deal.id).await?.phase {
                    Phase::Unopened => {
                        self.escrow.open(deal.terms(), deal.signed.seller_signature).await
                    }
                    _ => Ok(()),
                }
            };
            match opened.await {
                Ok(()) | Err(earnest_escrow::Error::Reverted(Revert::DealExists)) => return Ok(()),
                Err(error @ earnest_escrow::Error::Reverted(_)) => return Err(error.into()),
                Err(cause) => {
                    tracing::warn!(%cause, "opening the deal failed, and will be tried again")
                }
            }
            backoff.wait().await;
        }
    }

    /// Has the seller read the deal from the chain.
    async fn register(&self, deal: &Deal) -> Result<(), Error> {
        let (started, mut backoff) = (Instant::now(), Backoff::default());
        loop {
            match self.seller.tell(paths::DEALS, &deal.signed).await {
                Err(Error::Refused(refusal)) if refusal.code != Code::Unavailable => {
                    return Err(refusal.into());
                }
                Err(_) if started.elapsed() < REGISTRATION => backoff.wait().await,
                result => return result,
            }
        }
    }

    /// Makes the deposit fit one more order, unless another caller just has.
    pub(crate) async fn top_up(&self, deal: &Deal, max_price: u64) -> Result<(), Error> {
        let _one_at_a_time = deal.topping_up.lock().await;
        let (terms, needed) = (deal.terms(), deal.ledger().exposure() + max_price);
        if deal.ledger().room(max_price, terms.trancheCap) != Room::NoDeposit {
            return Ok(());
        }
        // The chain is asked, since a top-up may have landed that the books never heard of.
        let mut deposit = self.escrow.deal(deal.id).await?.deposit;
        if deposit < needed {
            let held = self.escrow.token_balance(terms.buyer).await?;
            let unspent = deposit.saturating_sub(deal.ledger().billed);
            let affordable = self.purse.afford(max_price)?.saturating_sub(unspent);
            let amount = terms.deposit.min(affordable).min(held).max(needed - deposit);
            if amount > held {
                return Err(Error::Funds { held: Usd(held), needed: Usd(amount) });
            }
            self.escrow.top_up(terms, amount).await?;
            deposit += amount;
        }
        self.register(deal).await?;
        self.books.set_deposit(deal.id, deposit).await?;
        deal.ledger().deposit = deposit;
        Ok(())
    }

    pub(super) async fn set_stage(&self, deal: &Deal, stage: Stage) {
        persist("booking a deal's stage", || self.books.set_stage(deal.id, stage)).await;
        let mut ledger = deal.ledger();
        ledger.stage = ledger.stage.max(stage);
    }
}
