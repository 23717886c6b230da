//! Purchases, which both sides keep alike: a row for the order, and blobs for what is large.

use earnest_harness::Purchase;
use earnest_llm::Call;
use earnest_signed::{B256, Order, Signed};
use serde::Deserialize;

use crate::{
    Connection, Error, Json,
    blobs::{Key, Kind},
};

/// The columns `signed` and `request` of an order's row.
#[derive(Deserialize)]
pub struct StoredOrder {
    signed: Json<Signed<Order>>,
    /// Without its body.
    request: Json<Call>,
}

impl StoredOrder {
    /// The order and its whole request, whose body is among `owner`'s blobs under `number`.
    pub fn read(
        self,
        db: &mut dyn Connection,
        owner: B256,
        number: u64,
    ) -> Result<(Signed<Order>, Call), Error> {
        let body = Key { deal: owner, kind: Kind::Request, number }.get(db)?;
        Ok((self.signed.0, Call { body, ..self.request.0 }))
    }

    /// The purchase, unless the order has no delivery or that has been deleted.
    pub fn purchase(
        self,
        db: &mut dyn Connection,
        owner: B256,
        number: u64,
    ) -> Result<Option<Purchase>, Error> {
        // The request is deleted last and so read first, or a deletion could come between the two.
        let (order, call) = self.read(db, owner, number)?;
        let delivery = Key { deal: owner, kind: Kind::Delivery, number }.get(db)?;
        if delivery.is_empty() {
            return Ok(None);
        }
        Purchase::from_stored(call, order, &delivery).map(Some).map_err(Error::new)
    }
}
