//! Stock channels in the books. Every rule that must hold across replicas is a transaction on a channel's row.

use earnest_books::{Columns, Connection, Error, int};
use earnest_escrow::method::{Code, Refusal};
use earnest_harness::{B256, Usd};
use earnest_service::unix_time;
use mpp::protocol::methods::tempo::session::ChannelDescriptor;
use sqlx::{Row, any::AnyRow, query};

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
        .bind(id.to_vec())
        .bind(serde_json::to_string(descriptor)?)
        .bind(Vec::<u8>::new())
        .bind(int(unix_time()));
        self.db.execute(insert).await.map(drop)
    }

    pub(crate) async fn channel(&self, id: B256) -> Result<Option<Channel>, Error> {
        let select = query("SELECT * FROM channels WHERE id = $1").bind(id.to_vec());
        select.fetch_optional(self.db.reader()).await?.as_ref().map(read).transpose()
    }

    pub(crate) async fn unclosed_channels(&self) -> Result<Vec<Channel>, Error> {
        let select = query("SELECT * FROM channels WHERE state <> 'closed'");
        select.fetch_all(self.db.reader()).await?.iter().map(read).collect()
    }

    /// Takes no more vouchers, and so returns a voucher that is final.
    pub(crate) async fn stop_channel(&self, id: B256) -> Result<Channel, Error> {
        let stop = query("UPDATE channels SET state = 'closing' WHERE id = $1 AND state = 'open'");
        self.db.execute(stop.bind(id.to_vec())).await?;
        self.channel(id).await?.ok_or_else(|| Error::new("the channel is not in them"))
    }

    pub(crate) async fn channel_ended(&self, id: B256) -> Result<(), Error> {
        let update = query("UPDATE channels SET state = 'closed' WHERE id = $1");
        self.db.execute(update.bind(id.to_vec())).await.map(drop)
    }
}

/// Reads a channel, and keeps other replicas from it until the transaction ends. Lock it before a payment.
pub(super) async fn lock(db: &mut Connection, id: B256) -> Result<Channel, Error> {
    let select = query("UPDATE channels SET spent = spent WHERE id = $1 RETURNING *");
    read(&select.bind(id.to_vec()).fetch_one(db).await?)
}

/// Sets `amount` aside for a call, if `voucher` covers it on top of all other calls.
pub(super) async fn reserve(
    db: &mut Connection,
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
    .bind(channel.id.to_vec())
    .bind(int(amount))
    .bind(int(highest.amount))
    .bind(highest.signature.to_vec())
    .bind(int(unix_time()))
    .execute(db)
    .await?;
    Ok(Ok(()))
}

/// Replaces what was set aside for a call with its price.
pub(super) async fn bill(
    db: &mut Connection,
    id: B256,
    reserved: u64,
    price: u64,
) -> Result<(), Error> {
    query(
        "UPDATE channels SET reserved = reserved - $2, spent = spent + $3, used = $4 WHERE id = $1",
    )
    .bind(id.to_vec())
    .bind(int(reserved))
    .bind(int(price.min(reserved)))
    .bind(int(unix_time()))
    .execute(db)
    .await?;
    Ok(())
}

fn read(row: &AnyRow) -> Result<Channel, Error> {
    let signature = row.try_get::<Vec<u8>, _>("signature")?.into();
    Ok(Channel {
        id: B256::new(row.id("id")?),
        descriptor: row.json("descriptor")?,
        is_open: row.try_get::<&str, _>("state")? == "open",
        voucher: Voucher { amount: row.number("voucher")?, signature },
        spent: row.number("spent")?,
        reserved: row.number("reserved")?,
        opened: row.number("opened")?,
        used: row.number("used")?,
    })
}
