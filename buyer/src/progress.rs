//! Saying how a deal's preparation is going.

use std::sync::Arc;

use parking_lot::Mutex;

/// The latest word on a preparation, for the status. Cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct ProgressLine(Arc<Mutex<String>>);

impl ProgressLine {
    pub(crate) fn new(text: &str) -> Self {
        Self(Arc::new(Mutex::new(text.into())))
    }

    /// Replaces it, and logs it too.
    pub(crate) fn report(&self, text: String) {
        tracing::info!("{text}");
        *self.0.lock() = text;
    }

    pub(crate) fn latest(&self) -> String {
        self.0.lock().clone()
    }
}
