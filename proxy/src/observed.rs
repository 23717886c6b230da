//! A proxy's readiness and metrics.

use earnest_escrow::Escrow;
use earnest_harness::manifest::Notary;
use earnest_notary::client::check_health;
use earnest_service::{Check, Observed, Reading};
use futures_util::future::BoxFuture;

use crate::{books::Books, sales::Sales};

/// What a proxy needs in order to sell.
#[derive(Clone)]
pub(crate) struct Health {
    pub(crate) books: Books,
    pub(crate) escrow: Escrow,
    pub(crate) notary: Notary,
    pub(crate) sales: Sales,
}

impl Observed for Health {
    fn checks(&self) -> Vec<Check<'_>> {
        vec![
            // A write, since books that can only be read take no order.
            Check::new("books", self.books.heartbeat()),
            Check::new("chain", self.escrow.now()),
            Check::new("notary", check_health(&self.notary.address, self.notary.seal_key)),
        ]
    }

    fn readings(&self) -> BoxFuture<'_, Vec<Reading>> {
        Box::pin(async {
            let mut readings = self.books.readings().await.unwrap_or_default();
            let running = self.sales.running();
            readings.push(Reading::new("earnest_proxy_orders", "Orders running here", running));
            readings.extend(self.sales.wanted.readings());
            readings
        })
    }
}
