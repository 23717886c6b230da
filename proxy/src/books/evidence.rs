//! What is kept of a sale, on any rail, so that it can be delivered again and proved.

use bytes::Bytes;
use earnest_books::{
    Connection, Error,
    blobs::{Key, Kind},
    query,
};
use earnest_harness::Purchase;
use earnest_llm::Call;
use earnest_signed::{Address, B256};

use super::Books;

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

impl Books {
    /// Whether a stored reply answered one of this buyer's orders.
    pub(crate) async fn is_stored_by(&self, buyer: Address, id: &str) -> Result<bool, Error> {
        let select = query("SELECT 1 FROM stored_replies WHERE buyer = $1 AND id = $2");
        self.db.exists(select.bind(buyer).bind(id)).await
    }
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
