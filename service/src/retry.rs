//! Trying again.

use std::{fmt::Display, time::Duration};

/// Pauses that double from 50 ms to 5 s.
#[derive(Debug)]
pub struct Backoff(Duration);

impl Default for Backoff {
    fn default() -> Self {
        Self(Duration::from_millis(50))
    }
}

impl Backoff {
    /// Takes the next pause.
    pub async fn wait(&mut self) {
        tokio::time::sleep(self.0).await;
        self.0 = (self.0 * 2).min(Duration::from_secs(5));
    }
}

/// Repeats `attempt` until it succeeds, and logs each failure. For work that must not be lost.
pub async fn persist<T, E: Display, F: Future<Output = Result<T, E>>>(
    task: &str,
    mut attempt: impl FnMut() -> F,
) -> T {
    let mut backoff = Backoff::default();
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(cause) => tracing::warn!(%cause, "{task} failed, and will be tried again"),
        }
        backoff.wait().await;
    }
}
