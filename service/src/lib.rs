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
mod retry;
mod server;
mod throttle;
mod tls;
mod visitors;

use std::time::SystemTime;

pub use self::{
    body::{BadBody, check_body, read_body},
    limits::Limits,
    metrics::{Reading, Traffic},
    monitor::{Check, HEALTH_PATH, METRICS_PATH, Monitor, Observed, READY_PATH},
    retry::{Backoff, persist},
    server::{ListenError, Server, listen},
    tls::{Tls, TlsError},
    visitors::{Place, Visitors},
};

/// What the paths of Earnest's own endpoints begin with. Any other path is a call.
pub const OWN_PATHS: &str = "/earnest/";

/// Seconds since 1970.
pub fn unix_time() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs())
}
