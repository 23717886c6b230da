//! Work that outlives whoever asked for it.

use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// How long a shutdown waits for orders.
const GRACE: Duration = Duration::from_secs(30);

/// Cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct Tasks {
    /// Orders in progress, which a shutdown waits for.
    pub(crate) orders: TaskTracker,
    shutdown: CancellationToken,
}

impl Tasks {
    /// Runs work that the next start would take up again, until shutdown.
    pub(crate) fn background(
        &self,
        work: impl Future<Output = ()> + Send + 'static,
    ) -> JoinHandle<Option<()>> {
        tokio::spawn(self.shutdown.clone().run_until_cancelled_owned(work))
    }

    /// Lets the orders in progress end, and then stops all background work.
    pub(crate) async fn shut_down(&self) {
        self.orders.close();
        let _ = tokio::time::timeout(GRACE, self.orders.wait()).await;
        self.shutdown.cancel();
    }
}
