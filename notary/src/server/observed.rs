//! What a notary shows on its monitor's address.

use std::{net::SocketAddr, sync::Arc};

use earnest_service::{Check, ListenError, Monitor, Observed, Reading, Traffic, listen};
use futures_util::future::{BoxFuture, ready};
use tokio_util::task::AbortOnDropHandle;

use super::Notary;
use crate::Limits;

struct Watched(Arc<Notary>, Limits);

impl Notary {
    /// Serves health, readiness and metrics on `address` until the handle is dropped.
    pub(super) fn watch(
        self: &Arc<Self>,
        address: SocketAddr,
        traffic: Traffic,
        limits: Limits,
    ) -> Result<AbortOnDropHandle<()>, ListenError> {
        let (visitors, shutdown) = (self.visitors.clone(), self.shutdown.clone());
        let monitor = Monitor::new(Watched(self.clone(), limits), traffic, visitors, shutdown);
        Ok(monitor.spawn(listen(address)?))
    }
}

impl Observed for Watched {
    /// A notary depends on no other process.
    fn checks(&self) -> Vec<Check<'_>> {
        Vec::new()
    }

    fn readings(&self) -> BoxFuture<'_, Vec<Reading>> {
        let Self(notary, limits) = self;
        let open = notary
            .provers
            .iter()
            .map(|(_, free)| u64::from(limits.links_per_token) - free.available_permits() as u64);
        let busiest = open.clone().max().unwrap_or(0);
        Box::pin(ready(vec![
            Reading::new("earnest_notary_links", "Sellers' links open", open.sum()),
            Reading::new("earnest_notary_busiest_links", "Links of the busiest token", busiest),
        ]))
    }
}
