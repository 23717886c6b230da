//! What follows from the way an order ended: a price, a grade, a release or a dispute.

use earnest_evidence::{
    audit::Outcome,
    dispute::{Bundle, Claim},
};
use earnest_money::Usd;
use earnest_service::persist;

use super::{Placed, Purpose, receive::Received};
use crate::{
    Buyer, Error, Stop,
    deal::{Deal, Ledger, Verdict},
    reply::Outlet,
};

impl Placed {
    /// The screen is paid as it goes, and so is everything in a deal with no audit.
    pub(crate) fn is_paid_at_once(&self) -> bool {
        self.deal.pool.is_none() || matches!(self.purpose, Purpose::Screen(_))
    }
}

impl Buyer {
    /// Books the result, and only then lets the caller have it.
    pub(super) async fn settle(
        &self,
        placed: &Placed,
        received: Received,
        outlet: &mut Outlet,
    ) -> Result<(), Error> {
        match received {
            Received::Sold(purchase, verified) => {
                let item = placed.deal.item(placed.purpose);
                let passed = item.zip(verified.answer().completion.as_ref());
                let passed = passed.is_some_and(|((item, _), completion)| item.passes(completion));
                let outcome = if passed { Outcome::Pass } else { Outcome::Fail };
                let delivery = purchase.stored();
                drop(purchase);
                persist("booking a receipt", || {
                    self.books.verified(placed, &delivery, verified.price(), outcome)
                })
                .await;
                self.enter(placed, verified.price(), outcome).await;
                outlet.finish(verified.answer(), placed.request.call.api(), placed.id());
                Ok(())
            }
            Received::Fraud(purchase, failure) => {
                let deal = &placed.deal;
                let bundle = Bundle::new(
                    &deal.manifest,
                    Some(deal.signed.clone()),
                    Claim::Receipt(purchase),
                );
                let bundle = deal.dispute.get_or_init(|| bundle);
                deal.ledger().faulted = true;
                // Side by side and in memory first, so that books that cannot be written hold up no dispute.
                // The order is never acknowledged, since the seller's books have it as sold.
                let booked =
                    persist("booking a bad receipt", || self.books.fault(deal.id, Some(bundle)));
                tokio::join!(booked, self.stop(deal, Stop::from(&failure)), self.stall(placed));
                Err(failure.into())
            }
            Received::Unbound(failure) => Err(failure.into()),
            Received::Unpriced(error) | Received::Broken(error) => {
                persist("booking a failed order", || self.books.unanswered(placed.id())).await;
                self.enter(placed, 0, Outcome::Missing).await;
                Err(error)
            }
        }
    }

    /// Enters an ended order in the ledger and the budget.
    pub(super) async fn enter(&self, placed: &Placed, price: u64, outcome: Outcome) {
        self.grade(placed, outcome, |ledger| {
            let Some(reserved) = ledger.settle(placed.order.message.number, price) else { return };
            ledger.released += if placed.is_paid_at_once() { price } else { 0 };
            ledger.requests += u64::from(placed.purpose == Purpose::Request);
            self.purse.settle(reserved, price);
        })
        .await;
    }

    /// Stops waiting for an order. A challenge counts as missing, or a seller could hold up the audit.
    pub(super) async fn stall(&self, placed: &Placed) {
        persist("booking a stalled order", || self.books.missing(placed.id())).await;
        self.grade(placed, Outcome::Missing, |ledger| ledger.stall(placed.order.message.number))
            .await;
    }

    /// Ends an order and scores it in one step, so that no deal is closed between the two.
    async fn grade(
        &self,
        Placed { deal, purpose, .. }: &Placed,
        outcome: Outcome,
        end: impl FnOnce(&mut Ledger),
    ) {
        let (verdict, billed) = {
            let mut ledger = deal.ledger();
            end(&mut ledger);
            let verdict = ledger
                .scores
                .as_mut()
                .map(|scores| scores.record(*purpose, outcome))
                .unwrap_or_default();
            ledger.faulted |= verdict.deficit;
            (Verdict { release: verdict.release && !ledger.faulted, ..verdict }, ledger.billed)
        };
        if verdict.deficit {
            self.report_deficit(deal).await;
        } else if verdict.release {
            persist("booking a release", || self.books.release(deal.id, billed)).await;
            let mut ledger = deal.ledger();
            tracing::info!(
                "the evidence confirms effort: {} released",
                Usd(billed.saturating_sub(ledger.released))
            );
            ledger.released = ledger.released.max(billed);
            self.clear_strikes();
        }
        self.changed.notify_waiters();
    }

    pub(crate) async fn report_deficit(&self, deal: &Deal) {
        let challenges = deal.ledger().scores.as_ref().map_or(0, |scores| scores.bets.t());
        let detail = format!(
            "after {challenges} challenges, the pass rate is below what the seller promised"
        );
        self.stop(deal, Stop::new("effort", detail)).await;
        persist("booking a deficit", || self.books.fault(deal.id, None)).await;
    }
}
