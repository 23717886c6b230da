//! Ceasing to buy from a seller, and starting again.

use std::sync::atomic::Ordering;

use earnest_service::persist;

use crate::{Buyer, Error, Stop, deal::Deal};

/// How many audited deals in a row may end early with no release. Each costs a premium and a screen.
const STRIKES: u32 = 3;

impl Buyer {
    /// Retires a deal that the seller cut short, and stops if that keeps happening before any release.
    pub(crate) async fn abandon(&self, deal: &Deal, reason: &str) {
        let wasted = deal.pool.is_some() && !deal.ledger().has_released_on_evidence();
        if self.retire_first(deal)
            && wasted
            && self.strikes.fetch_add(1, Ordering::Relaxed) + 1 >= STRIKES
        {
            let detail = format!(
                "{STRIKES} deals in a row ended with no evidence of effort; in the last, {reason}"
            );
            self.stop(deal, Stop::new("effort", detail)).await;
        }
    }

    /// Stops buying from the deal's seller, for good. If that is today's seller, every deal is closed.
    pub(crate) async fn stop(&self, deal: &Deal, stop: Stop) {
        let seller = deal.terms().seller;
        if seller == self.config.seller && self.stop.lock().get_or_insert(stop.clone()) == &stop {
            tracing::error!(check = stop.check, detail = stop.detail, "the buyer has stopped");
            self.close_deals();
        }
        persist("booking the stop", || self.books.add_stop(seller, &stop)).await;
    }

    /// Buys again after a stop, and forgets any calibration that found no effort gap.
    pub async fn resume(&self) -> Result<(), Error> {
        self.books.resume(self.config.seller).await?;
        self.clear_strikes();
        *self.stop.lock() = None;
        Ok(())
    }

    /// Closes every deal once its orders have ended, which returns the deposits. A later call opens a new one.
    pub fn close_deals(&self) {
        self.lanes.deals().iter().for_each(|deal| self.retire(deal));
    }

    pub(crate) fn check_not_stopped(&self) -> Result<(), Error> {
        self.stop.lock().clone().map_or(Ok(()), |stop| Err(Error::Stopped(stop)))
    }

    pub(crate) fn clear_strikes(&self) {
        self.strikes.store(0, Ordering::Relaxed);
    }
}
