//! Stock channels in the books. Every rule that must hold across replicas is a transaction on a channel's row.

use alloy::primitives::Bytes;
use earnest_books::{Connection, Error, Json, query};
use earnest_escrow::method::{Code, Refusal};
use earnest_money::Usd;
use earnest_service::unix_time;
use earnest_signed::B256;
use mpp::protocol::methods::tempo::session::ChannelDescriptor;
use serde::{Deserialize, Serialize};

use super::Books;

/// What the books hold on a channel.
#[derive(Deserialize)]
pub(crate) struct Channel {
    pub(crate) id: B256,
    pub(crate) descriptor: Json<ChannelDescriptor>,
    pub(crate) state: ChannelStage,
    /// The highest voucher, which is zero and unsigned until a call has run.
    pub(crate) voucher: u64,
    pub(crate) signature: Bytes,
    pub(crate) spent: u64,
    pub(crate) reserved: u64,
    pub(crate) opened: u64,
    pub(crate) used: u64,
}

/// Where a channel is in the seller's books.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ChannelStage {
    Open,
    /// It takes no vouchers.
    Closing,
    Closed,
}

/// A payer's signature for all that its channel may have cost so far.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Voucher {
    pub(crate) amount: u64,
    pub(crate) signature: Bytes,
}

impl Voucher {
    pub(crate) fn covers(&self, needed: u64) -> Result<(), Refusal> {
        if self.amount >= needed {
            return Ok(());
        }
        let detail = format!("the voucher must be for at least {}", Usd(needed));
        let required_top_up = Some(needed - self.amount);
        Err(Refusal { code: Code::InsufficientBalance, detail, required_top_up })
    }
}

impl Books {
    pub(crate) async fn note_channel(
        &self,
        id: B256,
        descriptor: &ChannelDescriptor,
    ) -> Result<(), Error> {
        let insert = query(
            "INSERT INTO channels (id, descriptor, state, signature, opened, used)
             VALUES ($1, $2, 'open', $3, $4, $4) ON CONFLICT DO NOTHING",
        )
        .bind(id)
        .json(descriptor)
        .bind(bytes::Bytes::new())
        .bind(unix_time());
        self.db.execute(insert).await.map(drop)
    }

    pub(crate) async fn channel(&self, id: B256) -> Result<Option<Channel>, Error> {
        let select = query("SELECT * FROM channels WHERE id = $1").bind(id);
        self.db.fetch_optional(select).await
    }

    pub(crate) async fn unclosed_channels(&self) -> Result<Vec<Channel>, Error> {
        let select = query("SELECT * FROM channels WHERE state <> 'closed'");
        self.db.fetch_all(select).await
    }

    /// Takes no more vouchers, and so returns a voucher that is final.
    pub(crate) async fn stop_channel(&self, id: B256) -> Result<Channel, Error> {
        let stop = query("UPDATE channels SET state = 'closing' WHERE id = $1 AND state = 'open'");
        self.db.execute(stop.bind(id)).await?;
        self.channel(id).await?.ok_or_else(|| Error::new("the channel is unknown"))
    }

    pub(crate) async fn channel_ended(&self, id: B256) -> Result<(), Error> {
        let update = query("UPDATE channels SET state = 'closed' WHERE id = $1");
        self.db.execute(update.bind(id)).await.map(drop)
    }
}

/// Reads a channel, and keeps other replicas from it until the transaction ends. Lock it before a payment.
pub(super) fn lock(db: &mut dyn Connection, id: B256) -> Result<Channel, Error> {
    let select = query("UPDATE channels SET spent = spent WHERE id = $1 RETURNING *");
    select.bind(id).fetch_one(db)
}

/// Sets `amount` aside for a call, if `voucher` covers it on top of all other calls.
pub(super) fn reserve(
    db: &mut dyn Connection,
    channel: Channel,
    voucher: &Voucher,
    amount: u64,
) -> Result<Result<(), Refusal>, Error> {
    if channel.state != ChannelStage::Open {
        return Ok(Err(channel_closed()));
    }
    if let Err(short) = voucher.covers((channel.spent + channel.reserved).saturating_add(amount)) {
        return Ok(Err(short));
    }
    let (highest, signature) = match voucher.amount > channel.voucher {
        true => (voucher.amount, voucher.signature.clone()),
        false => (channel.voucher, channel.signature),
    };
    query(
        "UPDATE channels SET reserved = reserved + $2, voucher = $3, signature = $4, used = $5
         WHERE id = $1",
    )
    .bind(channel.id)
    .bind(amount)
    .bind(highest)
    .bind(signature.0)
    .bind(unix_time())
    .execute(db)?;
    Ok(Ok(()))
}

/// Replaces what was set aside for a call with its price.
pub(super) fn bill(
    db: &mut dyn Connection,
    id: B256,
    reserved: u64,
    price: u64,
) -> Result<(), Error> {
    query(
        "UPDATE channels SET reserved = reserved - $2, spent = spent + $3, used = $4 WHERE id = $1",
    )
    .bind(id)
    .bind(reserved)
    .bind(price.min(reserved))
    .bind(unix_time())
    .execute(db)?;
    Ok(())
}

/// Tells a client to open another channel.
pub(crate) fn channel_closed() -> Refusal {
    Code::ChannelFinalized.because("the channel is closing or closed")
}
