//! Closes a channel when its payer asks, or when it is idle or old.

use std::convert::Infallible;

use alloy::primitives::aliases::U96;
use earnest_service::unix_time;
use earnest_signed::B256;
use futures_util::{StreamExt, stream};
use mpp::client::channel_ops::precompile_descriptor_from_wire;
use tempo_alloy::contracts::precompiles::{
    ITIP20ChannelReserve::{self as reserve, ChannelState},
    TIP20_CHANNEL_RESERVE_ADDRESS as RESERVE,
};

use super::{Settler, TICK};
use crate::{
    books::{Channel, ChannelStage},
    collect::AT_ONCE,
    error::Setback,
};

/// A payer can take back its whole deposit this long after it asks to close.
pub(crate) const GRACE_SECONDS: u64 = 15 * 60;
/// How much of that is spent waiting for calls that are still running.
const PATIENCE_SECONDS: u64 = GRACE_SECONDS * 2 / 3;
/// Earnings are safe only once captured, so even a busy channel is closed at this age.
const LIFETIME_SECONDS: u64 = 24 * 60 * 60;
const BATCH: usize = 500;

impl Settler {
    pub(super) async fn follow_channels(&self) -> Infallible {
        loop {
            let channels = self.books.unclosed_channels().await;
            let channels =
                channels.inspect_err(|cause| tracing::error!(%cause)).unwrap_or_default();
            for batch in channels.chunks(BATCH) {
                if let Err(cause) = self.close_due_channels(batch).await {
                    tracing::warn!(%cause, "channels cannot be watched for requests to close");
                }
            }
            tokio::time::sleep(TICK).await;
        }
    }

    /// Takes one step towards capturing what is spent and returning the rest. Returns the
    /// transaction's hash when that is done.
    pub(crate) async fn close_channel(
        &self,
        id: B256,
        state: &ChannelState,
    ) -> Result<Option<B256>, Setback> {
        let channel = self.books.stop_channel(id).await?;
        let asked = u64::from(state.closeRequestedAt);
        if channel.reserved > 0
            && (asked == 0 || self.chain.now().await? < asked + PATIENCE_SECONDS)
        {
            return Ok(None);
        }
        let close = reserve::closeCall {
            descriptor: precompile_descriptor_from_wire(&channel.descriptor.0)?,
            cumulativeAmount: U96::from(channel.voucher),
            captureAmount: U96::from(channel.spent),
            signature: channel.signature,
        };
        let closed = self.send_once(id, RESERVE, close).await?;
        if let Some(hash) = closed {
            self.books.channel_ended(id).await?;
            tracing::info!(channel = %id, %hash, channel.spent, "a channel is closed");
        }
        Ok(closed)
    }

    async fn close_due_channels(&self, channels: &[Channel]) -> Result<(), Setback> {
        let ids = channels.iter().map(|channel| channel.id).collect();
        let read = reserve::getChannelStatesBatchCall { channelIds: ids };
        let states = self.chain.read(RESERVE, read).await?;
        let mut closing = Vec::new();
        for (channel, state) in channels.iter().zip(states) {
            closing.push(async move {
                if let Err(cause) = self.close_if_due(channel, &state).await {
                    tracing::warn!(channel = %channel.id, %cause, "closing a channel failed, and will be tried again");
                }
            });
        }
        stream::iter(closing).buffer_unordered(AT_ONCE).count().await;
        Ok(())
    }

    async fn close_if_due(&self, channel: &Channel, state: &ChannelState) -> Result<(), Setback> {
        let (now, idle) = (unix_time(), u64::from(self.idle_seconds));
        let stale = now > (channel.used + idle).min(channel.opened + LIFETIME_SECONDS);
        if channel.state == ChannelStage::Open && state.closeRequestedAt == 0 && !stale {
            return Ok(());
        }
        match self.close_channel(channel.id, state).await {
            // A node that trails reads a new channel as empty, so that is not believed at once.
            Err(_) if state.deposit.is_zero() && now > channel.used + GRACE_SECONDS => {
                tracing::warn!(channel = %channel.id, lost = channel.spent, "a channel is gone uncaptured");
                Ok(self.books.channel_ended(channel.id).await?)
            }
            closed => closed.map(drop),
        }
    }
}
