//! Closes deals that a buyer opened and never used, each of which reserves part of the bond.

use std::{convert::Infallible, time::Duration};

use earnest_signed::{B256, Terms};
use futures_util::{StreamExt, stream};

use super::{AT_ONCE, Collector};
use crate::{account::OfferDuty, error::Setback};

impl Collector {
    pub(super) async fn close_unused_deals(&self) -> Infallible {
        let window = self.known.dispute_window();
        loop {
            tokio::time::sleep(window.min(Duration::from_secs(60))).await;
            if let Err(cause) = self.resolve_lapsed_offers(window.as_secs()).await {
                tracing::warn!(%cause, "closing unused deals failed, and will be tried again");
            }
        }
    }

    async fn resolve_lapsed_offers(&self, window: u64) -> Result<(), Setback> {
        let (now, mut after) = (self.escrow.now().await?, B256::ZERO);
        loop {
            let offers = self.books.lapsed_offers(OfferDuty::cutoff(now, window), after).await?;
            let Some(&(last, _)) = offers.last() else { return Ok(()) };
            let resolve = |(id, terms)| async move {
                if let Err(cause) = self.resolve_offer(id, &terms, now).await {
                    tracing::warn!(deal = %id, %cause, "closing an unused deal failed, and will be tried again");
                }
            };
            stream::iter(offers).for_each_concurrent(AT_ONCE, resolve).await;
            after = last;
        }
    }

    async fn resolve_offer(&self, id: B256, terms: &Terms, now: u64) -> Result<(), Setback> {
        let is_registered = self.books.agreement(id).await?.is_some();
        match OfferDuty::of(is_registered, &self.escrow.deal(id).await?, now) {
            OfferDuty::RequestClose => self.escrow.request_close(terms).await?,
            OfferDuty::Wait => {}
            OfferDuty::Settle => self.escrow.settle(terms).await?,
            OfferDuty::Forget => self.books.remove_offer(id).await?,
        }
        Ok(())
    }
}
