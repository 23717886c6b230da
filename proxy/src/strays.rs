//! Closes deals that a buyer opened and never used, each of which reserves part of the bond.

use std::{convert::Infallible, time::Duration};

use earnest_escrow::Phase;
use earnest_signed::{B256, Terms};
use futures_util::{StreamExt, stream};

use crate::{
    Proxy,
    keeper::{AT_ONCE, Setback},
};

impl Proxy {
    /// A buyer has two dispute windows after its last moment to open in which to register.
    pub(crate) async fn close_strays(&self) -> Infallible {
        let window = u64::from(self.escrow.params().dispute_window);
        loop {
            tokio::time::sleep(Duration::from_secs(window.min(60))).await;
            if let Err(cause) = self.sweep_offers(2 * window).await {
                tracing::warn!(%cause, "closing unused deals failed, and will be tried again");
            }
        }
    }

    async fn sweep_offers(&self, grace: u64) -> Result<(), Setback> {
        let (now, mut after) = (self.escrow.now().await?, B256::ZERO);
        loop {
            let offers = self.books.lapsed_offers(now.saturating_sub(grace), after).await?;
            let Some(&(last, _)) = offers.last() else { return Ok(()) };
            let close = |(id, terms)| async move {
                if let Err(cause) = self.close_stray(id, &terms, now).await {
                    tracing::warn!(deal = %id, %cause, "closing an unused deal failed, and will be tried again");
                }
            };
            stream::iter(offers).for_each_concurrent(AT_ONCE, close).await;
            after = last;
        }
    }

    async fn close_stray(&self, id: B256, terms: &Terms, now: u64) -> Result<(), Setback> {
        let (registered, chain) =
            (self.books.agreement(id).await?.is_some(), self.escrow.deal(id).await?);
        match chain.phase {
            Phase::Open if !registered => self.escrow.request_close(terms).await?,
            Phase::Closing if !registered && now >= chain.window_ends => {
                self.escrow.settle(terms).await?
            }
            Phase::Closing if !registered => {}
            _ => self.books.remove_offer(id).await?,
        }
        Ok(())
    }
}
