//! Stock channels in the books. Every rule that must hold across replicas is a transaction on a channel's row.

use earnest_books::{Connection, Error, Row, query};
use earnest_escrow::method::{Code, Refusal};
use earnest_money::Usd;
use earnest_service::unix_time;
use earnest_signed::B256;
use mpp::protocol::methods::tempo::session::ChannelDescriptor;

use super::Books;
use crate::stock::{Voucher, channel_closed};

/// What the books hold on a channel.
pub(crate) struct Channel {
    pub(crate) id: B256,
    pub(crate) descriptor: ChannelDescriptor,
    /// Whether it takes vouchers.
    pub(crate) is_open: bool,
    /// The highest voucher, which is zero and unsigned until a call has run.
    pub(crate) voucher: Voucher,
    pub(crate) spent: u64,
    pub(crate) reserved: u64,
    pub(crate) opened: u64,
    pub(crate) used: u64,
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
        self.db.optional(select).await?.as_ref().map(read).transpose()
    }

    pub(crate) async fn unclosed_channels(&self) -> Result<Vec<Channel>, Error> {
        let select = query("SELECT * FROM channels WHERE state <> 'closed'");
        self.db.all(select).await?.iter().map(read).collect()
    }

    /// Takes no more vouchers, and so returns a voucher that is final.
    pub(crate) async fn stop_channel(&self, id: B256) -> Result<Channel, Error> {
        let stop = query("UPDATE channels SET state = 'closing' WHERE id = $1 AND state = 'open'");
        self.db.execute(stop.bind(id)).await?;
        self.channel(id).await?.ok_or_else(|| Error::new("the channel is not in them"))
    }

    pub(crate) async fn channel_ended(&self, id: B256) -> Result<(), Error> {
        let update = query("UPDATE channels SET state = 'closed' WHERE id = $1");
        self.db.execute(update.bind(id)).await.map(drop)
    }
}

/// Reads a channel, and keeps other replicas from it until the transaction ends. Lock it before a payment.
pub(super) fn lock(db: &mut dyn Connection, id: B256) -> Result<Channel, Error> {
    let select = query("UPDATE channels SET spent = spent WHERE id = $1 RETURNING *");
    read(&select.bind(id).one(db)?)
}

/// Sets `amount` aside for a call, if `voucher` covers it on top of all other calls.
pub(super) fn reserve(
    db: &mut dyn Connection,
    channel: Channel,
    voucher: &Voucher,
    amount: u64,
) -> Result<Result<(), Refusal>, Error> {
    if !channel.is_open {
        return Ok(Err(channel_closed()));
    }
    let needed = (channel.spent + channel.reserved).saturating_add(amount);
    if voucher.amount < needed {
        let detail = format!("the voucher must be for at least {}", Usd(needed));
        return Ok(Err(Code::PaymentInsufficient.because(detail)));
    }
    let highest = if voucher.amount > channel.voucher.amount { voucher } else { &channel.voucher };
    query(
        "UPDATE channels SET reserved = reserved + $2, voucher = $3, signature = $4, used = $5
         WHERE id = $1",
    )
    .bind(channel.id)
    .bind(amount)
    .bind(highest.amount)
    .bind(highest.signature.0.clone())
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

fn read(row: &Row) -> Result<Channel, Error> {
    let signature = row.bytes("signature")?.into();
    Ok(Channel {
        id: row.id("id")?,
        descriptor: row.json("descriptor")?,
        is_open: row.text("state")? == Some("open"),
        voucher: Voucher { amount: row.number("voucher")?, signature },
        spent: row.number("spent")?,
        reserved: row.number("reserved")?,
        opened: row.number("opened")?,
        used: row.number("used")?,
    })
}
