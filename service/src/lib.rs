//! What Earnest's long-running processes share: serving HTTP, the clock, and trying again.

mod returned;

use std::{
    fmt::Display,
    time::{Duration, SystemTime},
};

use axum::{
    Router,
    http::{HeaderMap, header},
    routing::get,
    serve::ListenerExt,
};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use self::returned::returned_headers;

/// Where a process says that it is up.
pub const HEALTH_PATH: &str = "/earnest/health";

/// Serves `router` until `shutdown`, and then until its responses have ended.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    shutdown: CancellationToken,
) -> std::io::Result<()> {
    // Without this, each small event waits for the peer's delayed ACK.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let router = router.route(HEALTH_PATH, get("ok"));
    axum::serve(listener, router).with_graceful_shutdown(shutdown.cancelled_owned()).await
}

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
