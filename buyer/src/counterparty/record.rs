//! What is known against a seller, and whether the buyer has stopped buying from it.

use std::sync::atomic::{AtomicU32, Ordering};

use earnest_signed::Address;
use tokio::sync::watch;

use crate::error::{Error, Stop};

/// How many audited deals in a row may end early with no release. Each costs a premium and a screen.
const STRIKES: u32 = 3;

pub(crate) struct Record {
    seller: Address,
    stop: watch::Sender<Option<Stop>>,
    strikes: AtomicU32,
}

impl Record {
    pub(crate) fn new(seller: Address, stop: Option<Stop>) -> Self {
        Self { seller, stop: watch::Sender::new(stop), strikes: AtomicU32::default() }
    }

    pub(crate) fn stop(&self) -> Option<Stop> {
        self.stop.borrow().clone()
    }

    pub(crate) fn check_not_stopped(&self) -> Result<(), Error> {
        self.stop().map_or(Ok(()), |stop| Err(Error::Stopped(stop)))
    }

    /// Returns once the buyer has stopped.
    pub(crate) async fn stopped(&self) {
        let _ = self.stop.subscribe().wait_for(Option::is_some).await;
    }

    /// Stops buying, until [`clear`](Self::clear). The first reason is the one that is kept.
    pub(crate) fn impose(&self, stop: &Stop) {
        self.stop.send_if_modified(|kept| {
            let is_first = kept.is_none();
            if is_first {
                let (seller, Stop { check, detail }) = (self.seller, stop);
                tracing::error!(%seller, check, detail, "the buyer has stopped");
                *kept = Some(stop.clone());
            }
            is_first
        });
    }

    /// Counts a deal that ended with no evidence of effort. Gives a stop if that keeps happening.
    pub(crate) fn strike(&self, reason: &str) -> Option<Stop> {
        (self.strikes.fetch_add(1, Ordering::Relaxed) + 1 >= STRIKES).then(|| {
            Stop::effort(format!(
                "{STRIKES} deals in a row ended with no evidence of effort; in the last, {reason}"
            ))
        })
    }

    pub(crate) fn clear_strikes(&self) {
        self.strikes.store(0, Ordering::Relaxed);
    }

    /// Gives the seller a clean record.
    pub(crate) fn clear(&self) {
        self.clear_strikes();
        self.stop.send_replace(None);
    }
}
