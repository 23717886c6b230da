//! Screening the seller.

use std::sync::Arc;

use earnest_direct::DrandError;
use earnest_evidence::{
    beacon::{Pulse, Randomness},
    dispute::MAX_BUNDLE_BYTES,
};
use earnest_service::persist;
use futures_util::future::join_all;

use super::Deal;
use crate::{
    audit::{ScreenProgress, Wanted},
    context::Context,
    error::{Error, SellerError, Stop},
    life::{Event, Stage},
    progress::ProgressLine,
};

/// The most items of a screen that are in flight at once.
const CONCURRENCY: u32 = 8;

/// How many items go by between two reports of progress.
const REPORT_EVERY: u32 = 16;

impl Deal {
    /// Asks items from the front of the beacon's order until the bet is decided, if the deal has a screen.
    pub(super) async fn screen(self: &Arc<Self>, progress: &ProgressLine) -> Result<(), Error> {
        if !self.read(|life| life.auditor().screens()) {
            return Ok(());
        }
        self.await_beacon(progress).await?;
        let (orders, mut next_report, mut failure) = (&self.context.tasks.orders, 0, None);
        loop {
            // Items from before a restart come first.
            self.until(|life| life.orders().in_flight() == 0).await;
            let (screen, max_price) =
                self.read(|life| life.auditor().screen()).ok_or(Error::DealOver)?;
            self.check_rulable().await?;
            let (items, percent, wants) = match screen {
                ScreenProgress::Undecided { items, percent, wants } => (items, percent, wants),
                ScreenProgress::Passed { items } => {
                    progress.report(format!("the seller passed the screen in {items} items"));
                    self.raise(Event::Screened).booked().await;
                    return Ok(());
                }
                // An outage only ends the deal.
                ScreenProgress::Unanswered { items, missing } => {
                    return Err(SellerError::ScreenUnanswered { missing, items }.into());
                }
                ScreenProgress::Failed { items, wrong } => {
                    let size = self.agreed.terms().audit.poolSize;
                    return Err(self.fail_screen(format!(
                        "{wrong} of {items} answers were wrong, from a pool of {size}, so the promised rate is not shown"
                    )).await);
                }
            };
            failure.take().map_or(Ok(()), Err)?;
            if orders.is_closed() {
                // The next start carries on with the screen, which an error would end for good.
                std::future::pending::<()>().await;
            }
            if items >= next_report {
                progress.report(format!(
                    "screening the seller: {items} items, {percent}% of the evidence"
                ));
                next_report = items + REPORT_EVERY;
            }
            let ask = |_| orders.track_future(self.challenge(Wanted::Screen, max_price));
            failure = join_all((0..wants.min(CONCURRENCY)).map(ask))
                .await
                .into_iter()
                .find_map(Result::err);
        }
    }

    async fn await_beacon(self: &Arc<Self>, progress: &ProgressLine) -> Result<(), Error> {
        let Some(round) = self.read(|life| life.auditor().awaited_round()) else { return Ok(()) };
        progress.report(format!("waiting for the beacon's round {round}"));
        let pulse = tokio::select! {
            biased;
            () = self.reaches(Stage::Closing) => return Err(Error::DealOver),
            pulse = persist("fetching the beacon", || self.context.drand.pulse(round)) => pulse,
        };
        self.context.books.set_pulse(self.agreed.id, &pulse).await?;
        let randomness = verified(&self.context, round, &pulse)?;
        self.raise(Event::BeaconCame(pulse, randomness));
        Ok(())
    }

    /// Any dispute repeats the whole screen, so a seller that had swollen it could never be slashed.
    async fn check_rulable(self: &Arc<Self>) -> Result<(), Error> {
        if self.context.books.bundle_bytes(self.agreed.id).await? <= MAX_BUNDLE_BYTES as u64 / 2 {
            return Ok(());
        }
        let detail = "its requests and answers are too large for a notary to rule on; \
                      shorter items, or a lower p0, make them smaller";
        Err(self.fail_screen(detail.into()).await)
    }

    async fn fail_screen(self: &Arc<Self>, detail: String) -> Error {
        let stop = Stop::screen(detail);
        self.raise(Event::Misbehaved(stop.clone())).booked().await;
        Error::Stopped(stop)
    }
}

pub(super) fn verified(
    context: &Context,
    round: u64,
    pulse: &Pulse,
) -> Result<Randomness, DrandError> {
    context.inputs.trust.beacon.verify(round, pulse).map_err(DrandError::Forged)
}
