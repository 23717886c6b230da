//! Closes deals that a buyer opened and never used, each of which reserves part of the bond.

use std::{convert::Infallible, time::Duration};

use earnest_escrow::Phase;
use earnest_harness::signed::Terms;

use crate::{Proxy, keeper::Failure};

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

    async fn sweep_offers(&self, grace: u64) -> Result<(), Failure> {
        let now = self.escrow.now().await?;
        for terms in self.books.lapsed_offers(now.saturating_sub(grace)).await? {
            self.close_stray(&terms, now).await?;
        }
        Ok(())
    }

    async fn close_stray(&self, terms: &Terms, now: u64) -> Result<(), Failure> {
        let id = self.manifest.domain().digest(terms);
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
