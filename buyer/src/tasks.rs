//! Work that outlives whoever asked for it.

use std::time::Duration;

use tokio::{runtime::Handle, task::JoinHandle};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// How long a shutdown waits for orders.
const GRACE: Duration = Duration::from_secs(30);

/// Cheap to clone.
#[derive(Clone)]
pub(crate) struct Tasks {
    /// Orders and writes in progress, which a shutdown waits for.
    pub(crate) orders: TaskTracker,
    shutdown: CancellationToken,
    /// So that work can be started from any thread.
    runtime: Handle,
}

impl Tasks {
    pub(crate) fn new() -> Self {
        Self {
            orders: TaskTracker::new(),
            shutdown: CancellationToken::new(),
            runtime: Handle::current(),
        }
    }

    /// Runs work that a shutdown waits for.
    pub(crate) fn finish<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        self.orders.spawn_on(work, &self.runtime)
    }

    /// Runs work that the next start would take up again, until shutdown.
    pub(crate) fn background(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(self.shutdown.clone().run_until_cancelled_owned(work));
    }

    /// Lets the orders in progress end, and then stops all background work.
    pub(crate) async fn shut_down(&self) {
        self.orders.close();
        let _ = tokio::time::timeout(GRACE, self.orders.wait()).await;
        self.shutdown.cancel();
    }
}
