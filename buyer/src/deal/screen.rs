//! Screening the seller.

use earnest_evidence::{dispute::MAX_BUNDLE_BYTES, screen::Screening};
use earnest_service::persist;
use futures_util::{StreamExt, stream::FuturesUnordered};

use super::Deal;
use crate::{Buyer, Error, Stop, order::Wanted};

/// The most items of a screen that are in flight at once.
const SCREEN_CONCURRENCY: usize = 8;

impl Buyer {
    /// Waits for the beacon, and asks items from the front of its order until the bet is decided.
    pub(super) async fn screen(&self, deal: &Deal) -> Result<(), Error> {
        if deal.trial().is_none() {
            let round = deal.terms().audit.round;
            self.lanes.report(&deal.lane, format!("waiting for the beacon's round {round}"));
            let pulse = deal
                .retired
                .run_until_cancelled(persist("fetching the beacon", || self.drand.pulse(round)));
            let pulse = pulse.await.ok_or(Error::DealOver)?;
            self.books.set_pulse(deal.id, &pulse).await?;
            deal.begin_trial(&self.inputs.trust.beacon, pulse)?;
        }

        let max_price = deal.ledger().max_price;
        let (mut shown, mut failure) = (0, None);
        loop {
            // Items from before a restart come first.
            self.until(|| (!deal.ledger().has_live_orders()).then_some(())).await;
            let Some((screen, wanted)) =
                deal.ledger().scores.as_ref().map(|s| (s.screen.clone(), s.screen_wants()))
            else {
                return Err(Error::DealOver);
            };
            self.check_rulable(deal).await?;
            match (screen.state(), failure.take()) {
                (Screening::Passed, _) => break,
                (Screening::Failed, _) => return Err(self.screen_failed(deal).await),
                (Screening::Undecided, Some(error)) => return Err(error),
                (Screening::Undecided, None) if self.orders.is_closed() => {
                    std::future::pending().await
                }
                (Screening::Undecided, None) => {}
            }
            if screen.items() >= shown {
                let progress = format!(
                    "screening the seller: {} items, {}% of the evidence",
                    screen.items(),
                    screen.percent()
                );
                self.lanes.report(&deal.lane, progress);
                shown = screen.items() + 16;
            }
            let ask = |_| self.orders.track_future(self.challenge(deal, Wanted::Screen, max_price));
            let batch: FuturesUnordered<_> =
                (0..wanted).take(SCREEN_CONCURRENCY).map(ask).collect();
            failure = batch.collect::<Vec<_>>().await.into_iter().find_map(Result::err);
        }
        self.lanes.report(
            &deal.lane,
            format!("the seller passed the screen in {} items", deal.ledger().screened()),
        );
        Ok(())
    }

    /// Any dispute repeats the whole screen, so a seller that had swollen it could never be slashed.
    async fn check_rulable(&self, deal: &Deal) -> Result<(), Error> {
        if self.books.bundle_bytes(deal.id).await? <= MAX_BUNDLE_BYTES as u64 / 2 {
            return Ok(());
        }
        let detail = "its requests and answers are too large for a notary to rule on; \
                      shorter items, or a lower p0, make them smaller";
        let stop = Stop::new("screen", detail);
        self.stop(deal, stop.clone()).await;
        Err(Error::Stopped(stop))
    }

    /// Wrong answers stop the buyer. An outage only ends the deal.
    async fn screen_failed(&self, deal: &Deal) -> Error {
        let tally = deal
            .ledger()
            .scores
            .as_ref()
            .map(|s| (s.screen.items(), s.screen_wrong, s.screen_missing));
        let (items, wrong, missing) = tally.unwrap_or_default();
        if missing > wrong {
            return Error::Unreachable(format!(
                "the seller left {missing} of the screen's {items} items unanswered"
            ));
        }
        let size = deal.terms().audit.poolSize;
        let detail = format!(
            "{wrong} of {items} answers were wrong, from a pool of {size}, so the promised rate is not shown"
        );
        let stop = Stop::new("screen", detail);
        self.stop(deal, stop.clone()).await;
        Error::Stopped(stop)
    }
}
