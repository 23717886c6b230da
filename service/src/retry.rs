//! Trying again.

use std::{fmt::Display, time::Duration};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// Pauses that double, each lengthened at random by up to as much again, so that those who failed
/// together do not all try again together.
#[derive(Debug)]
pub struct Backoff(ExponentialBackoff);

impl Default for Backoff {
    /// From 50 ms, and never more than 5 s.
    fn default() -> Self {
        Self::between(Duration::from_millis(50), Duration::from_secs(5))
    }
}

impl Backoff {
    /// Pauses of at least `shortest` and at most `longest`, which must be twice that or more.
    pub fn between(shortest: Duration, longest: Duration) -> Self {
        let doubling =
            ExponentialBuilder::new().with_min_delay(shortest).with_max_delay(longest / 2);
        Self(doubling.with_jitter().without_max_times().build())
    }

    /// The length of the next pause.
    pub fn next_pause(&mut self) -> Duration {
        self.0.next().expect("the pauses have no end")
    }

    /// Takes the next pause.
    pub async fn wait(&mut self) {
        tokio::time::sleep(self.next_pause()).await;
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
