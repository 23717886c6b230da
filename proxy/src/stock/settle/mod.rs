//! Settles the stock rails with nobody watching. Safe to repeat, and to run on every replica.

mod channels;
mod payments;

use std::{convert::Infallible, sync::Arc, time::Duration};

use alloy::sol_types::SolCall;
use earnest_signed::{Address, B256};

pub(super) use self::channels::GRACE_SECONDS;
use crate::{
    books::Books,
    config::Config,
    error::Setback,
    tempo::{Outcome, Tempo},
};

const TICK: Duration = Duration::from_secs(1);

/// Refunds charges and closes channels. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Settler {
    books: Books,
    chain: Arc<Tempo>,
    idle_seconds: u32,
    keep_prompts: bool,
}

impl Settler {
    pub(super) fn new(config: &Config, books: Books, chain: Arc<Tempo>) -> Self {
        Self {
            books,
            chain,
            idle_seconds: config.stock.idle_seconds,
            keep_prompts: config.keep_prompts,
        }
    }

    /// Runs even with the rails turned off, since money may still be owed from when they were on.
    pub(crate) async fn run(&self) -> Infallible {
        tokio::select! {
            never = self.follow_payments() => never,
            never = self.follow_channels() => never,
        }
    }

    /// Takes one step towards making a call exactly once. Returns its hash when it has succeeded.
    ///
    /// A transaction is in the books before it is sent, and is replaced only once it cannot succeed.
    async fn send_once(
        &self,
        purpose: B256,
        to: Address,
        call: impl SolCall,
    ) -> Result<Option<B256>, Setback> {
        let (chain, last) = (&self.chain, self.books.transaction(purpose).await?);
        if let Some(last) = &last {
            match chain.outcome(last.watch).await? {
                Outcome::Succeeded => return Ok(Some(last.watch.hash)),
                Outcome::Unknown => {
                    // The node may have dropped it. If not, it refuses the copy.
                    let _ = chain.broadcast(last).await;
                    return Ok(None);
                }
                Outcome::Failed => {}
            }
        }
        let next = chain.sign(to, call).await?;
        if self.books.replace_transaction(purpose, last.map(|last| last.watch.hash), &next).await? {
            chain.broadcast(&next).await?;
        }
        Ok(None)
    }
}
