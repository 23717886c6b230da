//! A proxy's readiness and metrics.

use earnest_notary::client::check_health;
use earnest_service::{Check, Observed, Reading};
use futures_util::future::BoxFuture;

use crate::Proxy;

impl Observed for Proxy {
    fn checks(&self) -> Vec<Check<'_>> {
        let notary = &self.manifest.document().notaries[0];
        vec![
            // A write, since books that can only be read take no order.
            Check::new("books", self.books.heartbeat()),
            Check::new("chain", self.escrow.now()),
            Check::new("notary", check_health(&notary.address, notary.seal_key)),
        ]
    }

    fn readings(&self) -> BoxFuture<'_, Vec<Reading>> {
        Box::pin(async {
            let mut readings = self.books.readings().await.unwrap_or_default();
            let running = self.running.len() as u64;
            readings.push(Reading::new("earnest_proxy_orders", "Orders running here", running));
            readings
        })
    }
}
