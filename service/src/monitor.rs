//! Health, readiness and metrics.

use std::{collections::BTreeMap, fmt::Display, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use futures_util::future::{BoxFuture, join_all};
use serde_json::json;
use tokio::{
    net::TcpListener,
    sync::Mutex,
    time::{Instant, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{Reading, Server, Traffic, Visitors};

/// Where a process says that it is up.
pub const HEALTH_PATH: &str = "/earnest/health";
/// Where it says whether it can do its work now.
pub const READY_PATH: &str = "/earnest/ready";
/// Where its metrics are, on the monitor's address alone.
pub const METRICS_PATH: &str = "/metrics";

/// How long a check may take, and how long its result is reused: anyone may ask.
const PATIENCE: Duration = Duration::from_secs(3);
const FRESH: Duration = Duration::from_secs(1);

/// A process that can tell how it is doing.
pub trait Observed: Send + Sync + 'static {
    /// What must hold for it to be ready.
    fn checks(&self) -> Vec<Check<'_>>;

    /// Its own figures. Any that cannot be read now are left out.
    fn readings(&self) -> BoxFuture<'_, Vec<Reading>>;
}

/// One condition of readiness.
pub struct Check<'a> {
    name: &'static str,
    outcome: BoxFuture<'a, Result<(), String>>,
}

impl<'a> Check<'a> {
    /// Holds if `attempt` succeeds. Its error goes to the log, and never to the caller.
    pub fn new<T, E: Display>(
        name: &'static str,
        attempt: impl Future<Output = Result<T, E>> + Send + 'a,
    ) -> Self {
        let outcome = async { attempt.await.map(drop).map_err(|cause| cause.to_string()) };
        Self { name, outcome: Box::pin(outcome) }
    }
}

/// Answers those who watch a process. Cheap to clone.
#[derive(Clone)]
pub struct Monitor(Arc<Watched>);

struct Watched {
    process: Box<dyn Observed>,
    traffic: Traffic,
    visitors: Visitors,
    shutdown: CancellationToken,
    latest: Mutex<Option<(Instant, Outcomes)>>,
}

/// Whether each check held.
type Outcomes = BTreeMap<&'static str, bool>;

impl Monitor {
    /// Watches `process`, which is not ready once `shutdown` has begun.
    pub fn new(
        process: impl Observed,
        traffic: Traffic,
        visitors: Visitors,
        shutdown: CancellationToken,
    ) -> Self {
        let (process, latest) = (Box::new(process), Mutex::default());
        Self(Arc::new(Watched { process, traffic, visitors, shutdown, latest }))
    }

    /// Serves health, readiness and metrics in plain HTTP until the handle is dropped.
    pub fn spawn(&self, listener: TcpListener) -> AbortOnDropHandle<()> {
        let metrics = Router::new().route(METRICS_PATH, get(metrics)).with_state(self.0.clone());
        let server = Server::from(listener);
        let visitors = server.limits.visitors();
        let serving =
            server.accept(self.probes().merge(metrics), visitors, CancellationToken::new());
        AbortOnDropHandle::new(tokio::spawn(serving))
    }

    pub(crate) fn probes(&self) -> Router {
        let router = Router::new().route(HEALTH_PATH, get("ok")).route(READY_PATH, get(ready));
        router.with_state(self.0.clone())
    }
}

async fn ready(State(watched): State<Arc<Watched>>) -> Response {
    // In a task of its own, so that a caller who hangs up cannot make the checks start over.
    let checking = tokio::spawn(watched.clone().outcomes());
    let Ok(mut checks) = checking.await else {
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    };
    checks.insert("running", !watched.shutdown.is_cancelled());
    let ready = checks.values().all(|&held| held);
    let status = if ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, Json(json!({"ready": ready, "checks": checks}))).into_response()
}

async fn metrics(State(watched): State<Arc<Watched>>) -> Response {
    let mut readings = watched.process.readings().await;
    readings.extend(watched.visitors.readings());
    match watched.traffic.render(&readings) {
        Ok(text) => ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(cause) => (StatusCode::INTERNAL_SERVER_ERROR, cause.to_string()).into_response(),
    }
}

impl Watched {
    async fn outcomes(self: Arc<Self>) -> Outcomes {
        let mut latest = self.latest.lock().await;
        let before = match &*latest {
            Some((checked, outcomes)) if checked.elapsed() < FRESH => return outcomes.clone(),
            _ => latest.take().map(|(_, outcomes)| outcomes).unwrap_or_default(),
        };
        let mut running = Vec::new();
        for check in self.process.checks() {
            let held_before = before.get(check.name) != Some(&false);
            running.push(check.run(held_before));
        }
        let outcomes: Outcomes = join_all(running).await.into_iter().collect();
        latest.insert((Instant::now(), outcomes)).1.clone()
    }
}

impl Check<'_> {
    async fn run(self, held_before: bool) -> (&'static str, bool) {
        let outcome = timeout(PATIENCE, self.outcome).await;
        let outcome = outcome.unwrap_or_else(|_| Err("there was no answer in time".into()));
        match &outcome {
            Err(cause) if held_before => tracing::warn!(check = self.name, %cause, "not ready"),
            Ok(()) if !held_before => tracing::info!(check = self.name, "ready again"),
            _ => {}
        }
        (self.name, outcome.is_ok())
    }
}
