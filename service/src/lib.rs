//! What Earnest's long-running processes share: serving HTTP, being watched, the clock, and trying
//! again.
//!
//! A [`Server`] puts TLS, [`Limits`] and a graceful shutdown around a router. A process that is
//! [`Observed`] also gets health, readiness and metrics. `docs/operations.md` is the operator's
//! manual.

mod body;
mod connection;
mod limits;
mod metrics;
mod monitor;
mod paced;
mod returned;
mod server;
mod throttle;
mod tls;
mod visitors;

use std::{
    fmt::Display,
    time::{Duration, SystemTime},
};

use axum::http::{HeaderMap, header};

pub use self::{
    body::read_body,
    limits::Limits,
    metrics::{Reading, Traffic},
    monitor::{Check, HEALTH_PATH, METRICS_PATH, Monitor, Observed, READY_PATH},
    returned::returned_headers,
    server::{ListenError, Server, listen},
    tls::{Tls, TlsError},
    visitors::{Place, Visitors},
};

/// What the paths of Earnest's own endpoints begin with. Any other path is a call.
pub const OWN_PATHS: &str = "/earnest/";

/// A request's `Content-Length`, or zero.
pub fn declared_length(headers: &HeaderMap) -> usize {
    headers
        .get(header::CONTENT_LENGTH)
        .and_then(|value| value.to_str().ok()?.parse().ok())
        .unwrap_or(0)
}

/// Seconds since 1970.
pub fn unix_time() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs())
}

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
