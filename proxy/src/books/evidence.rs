//! What is kept of a sale, on any rail, so that it can be delivered again and proved.

use bytes::Bytes;
use earnest_books::{
    Connection, Error, Row,
    blobs::{Key, Kind},
    query,
};
use earnest_harness::Purchase;
use earnest_llm::Call;
use earnest_signed::{Address, B256};

/// A sale's evidence, ready to be written.
#[derive(Clone)]
pub(super) struct Evidence {
    /// The request without its body, for the sale's row.
    pub(super) request: Call,
    body: Bytes,
    delivery: Vec<Bytes>,
    buyer: Address,
    stored_reply: Vec<String>,
}

impl Evidence {
    pub(super) fn of(purchase: &Purchase, stored_reply: Vec<String>) -> Self {
        let mut request = purchase.call.clone();
        let (body, buyer) = (std::mem::take(&mut request.body), purchase.order.message.buyer);
        Self { request, body, delivery: purchase.stored(), buyer, stored_reply }
    }

    /// `owner` is the deal, or the stock payment.
    pub(super) fn put(
        self,
        db: &mut dyn Connection,
        owner: B256,
        number: u64,
    ) -> Result<(), Error> {
        Key { deal: owner, kind: Kind::Request, number }.put(db, &[self.body])?;
        Key { deal: owner, kind: Kind::Delivery, number }.put(db, &self.delivery)?;
        for id in self.stored_reply {
            let insert = query("INSERT INTO stored_replies VALUES ($1, $2) ON CONFLICT DO NOTHING");
            insert.bind(self.buyer).bind(id).execute(db)?;
        }
        Ok(())
    }
}

/// The purchase whose row has these `signed` and `request` columns, unless it has been deleted.
pub(super) fn purchase(
    db: &mut dyn Connection,
    row: &Row,
    owner: B256,
    number: u64,
) -> Result<Option<Purchase>, Error> {
    let body = Key { deal: owner, kind: Kind::Request, number }.get(db)?;
    let stored = Key { deal: owner, kind: Kind::Delivery, number }.get(db)?;
    if stored.is_empty() {
        return Ok(None);
    }
    let call = Call { body, ..row.json("request")? };
    Purchase::from_stored(call, row.json("signed")?, &stored).map(Some).map_err(Error::new)
}
