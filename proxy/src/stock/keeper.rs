//! Refunds what bought nothing, with nobody watching. Safe to repeat, and to run on every replica.

use std::{convert::Infallible, time::Duration};

use alloy::{primitives::U256, sol_types::SolCall};
use earnest_signed::{Address, B256};
use futures_util::{StreamExt, stream};
use tempo_alloy::contracts::precompiles::ITIP20;

use super::{Payment, Rail, Rails, chain::Outcome};
use crate::{
    books::Standing,
    keeper::{AT_ONCE, Setback},
};

pub(super) const TICK: Duration = Duration::from_secs(1);

impl Rails {
    /// Runs even with the rails turned off, since money may still be owed from when they were on.
    pub(crate) async fn keep(self) -> Infallible {
        tokio::select! {
            never = self.keep_payments() => never,
            never = self.keep_channels() => never,
        }
    }

    async fn keep_payments(&self) -> Infallible {
        loop {
            if let Err(cause) = self.books.free_orphaned_payments().await {
                tracing::error!(%cause);
            }
            let due = self.books.due_payments().await;
            let due = due.inspect_err(|cause| tracing::error!(%cause)).unwrap_or_default();
            let tend = |(payment, standing): (Payment, Standing)| async move {
                if let Err(cause) = self.tend_payment(&payment, standing).await {
                    tracing::warn!(payment = %payment.id, %cause, "tending a payment failed, and will be tried again");
                }
            };
            stream::iter(due).for_each_concurrent(AT_ONCE, tend).await;
            tokio::time::sleep(TICK).await;
        }
    }

    /// Takes one step towards making a call exactly once. Returns its hash when it has succeeded.
    ///
    /// A transaction is in the books before it is sent, and is replaced only once it cannot succeed.
    pub(super) async fn send_once(
        &self,
        purpose: B256,
        to: Address,
        call: impl SolCall,
    ) -> Result<Option<B256>, Setback> {
        let (chain, last) = (&self.stock.chain, self.books.transaction(purpose).await?);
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

    async fn tend_payment(&self, payment: &Payment, standing: Standing) -> Result<(), Setback> {
        let chain = &self.stock.chain;
        match (standing, &payment.rail) {
            (Standing::Pending, Rail::Charge { transfer, .. }) => {
                match chain.outcome(*transfer).await? {
                    Outcome::Succeeded => self.books.abandon(payment.id, true).await?,
                    Outcome::Failed => self.books.abandon(payment.id, false).await?,
                    Outcome::Unknown => {}
                }
            }
            (Standing::Owed, Rail::Charge { transfer, .. }) => {
                let (to, amount) = (payment.payer, U256::from(payment.amount));
                let refund = ITIP20::transferWithMemoCall { to, amount, memo: transfer.hash };
                if let Some(hash) = self.send_once(payment.id, chain.token, refund).await? {
                    self.books.refunded(payment.id).await?;
                    tracing::info!(payment = %payment.id, %hash, "a charge is refunded");
                }
            }
            (Standing::Sold, _) => self.books.purge(payment.id, self.keep_prompts).await?,
            _ => {}
        }
        Ok(())
    }
}
