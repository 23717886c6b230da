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
    /// The order and its whole request. `owner` is the deal, or the payment on a stock rail.
    pub fn read(
        self,
        db: &mut dyn Connection,
        owner: B256,
    ) -> Result<(Signed<Order>, Call), Error> {
        let Self { signed: Json(order), request: Json(request) } = self;
        let body =
            Key { deal: owner, kind: Kind::Request, number: order.message.number }.get(db)?;
        Ok((order, Call { body, ..request }))
    }

    /// The purchase, unless the order has no delivery or that has been deleted.
    pub fn purchase(self, db: &mut dyn Connection, owner: B256) -> Result<Option<Purchase>, Error> {
        // The request is deleted last and so read first, or a deletion could come between the two.
        let (order, call) = self.read(db, owner)?;
        let delivery =
            Key { deal: owner, kind: Kind::Delivery, number: order.message.number }.get(db)?;
        if delivery.is_empty() {
            return Ok(None);
        }
        Purchase::from_stored(call, order, &delivery).map(Some).map_err(Error::new)
    }
}
