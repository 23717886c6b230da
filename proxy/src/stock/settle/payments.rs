//! Refunds charges that bought nothing, and deletes old sales.

use std::convert::Infallible;

use alloy::primitives::U256;
use futures_util::{StreamExt, stream};
use tempo_alloy::contracts::precompiles::ITIP20;

use super::{Settler, TICK};
use crate::{
    books::{Rail, Standing, StockPayment},
    collect::AT_ONCE,
    error::Setback,
    tempo::Outcome,
};

impl Settler {
    pub(super) async fn follow_payments(&self) -> Infallible {
        loop {
            if let Err(cause) = self.books.free_orphaned_payments().await {
                tracing::error!(%cause);
            }
            let due = self.books.due_payments().await;
            let due = due.inspect_err(|cause| tracing::error!(%cause)).unwrap_or_default();
            let resolve = |(payment, standing): (StockPayment, Standing)| async move {
                if let Err(cause) = self.resolve_payment(&payment, standing).await {
                    tracing::warn!(payment = %payment.id, %cause, "resolving a payment failed, and will be tried again");
                }
            };
            stream::iter(due).for_each_concurrent(AT_ONCE, resolve).await;
            tokio::time::sleep(TICK).await;
        }
    }

    async fn resolve_payment(
        &self,
        payment: &StockPayment,
        standing: Standing,
    ) -> Result<(), Setback> {
        let chain = &self.chain;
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
