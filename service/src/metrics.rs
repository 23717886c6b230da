//! Metrics in Prometheus's text format.

use std::time::Instant;

use axum::{
    Router,
    extract::{Request, State},
    middleware::{self, Next},
    response::Response,
};
use prometheus::{
    Counter, Gauge, HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry, TextEncoder,
};

use crate::OWN_PATHS;

/// From a refusal's time to a long answer's, in seconds.
const BUCKETS: [f64; 12] =
    [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0, 600.0];

/// Counts of a process's HTTP requests. Clones share them.
#[derive(Clone)]
pub struct Traffic {
    requests: IntCounterVec,
    seconds: HistogramVec,
}

/// A figure that a process reads from its own state when it is asked.
///
/// Its name follows Prometheus's conventions, which also give its kind: one that ends in `_total`
/// only rises, and one with `_dollars` is read in millionths.
#[derive(Clone, Debug)]
pub struct Reading {
    options: Opts,
    value: u64,
}

impl Reading {
    /// A reading of `value`.
    pub fn new(name: &'static str, help: &'static str, value: u64) -> Self {
        Self { options: Opts::new(name, help), value }
    }

    /// Tells it from other readings of its name. The caller must bound the label's values.
    pub fn labelled(self, label: &'static str, value: &str) -> Self {
        Self { options: self.options.const_label(label, value), ..self }
    }
}

impl Traffic {
    /// Counts and times `router`'s requests. No label holds anything that a caller wrote.
    pub fn count(&self, router: Router) -> Router {
        router.layer(middleware::from_fn_with_state(self.clone(), count))
    }

    pub(crate) fn render(&self, readings: &[Reading]) -> prometheus::Result<String> {
        let registry = Registry::new();
        registry.register(Box::new(self.requests.clone()))?;
        registry.register(Box::new(self.seconds.clone()))?;
        for Reading { options, value } in readings.iter().cloned() {
            let name = &options.name;
            let value = value as f64 / if name.contains("_dollars") { 1e6 } else { 1.0 };
            if name.ends_with("_total") {
                let counter = Counter::with_opts(options)?;
                counter.inc_by(value);
                registry.register(Box::new(counter))?;
            } else {
                let gauge = Gauge::with_opts(options)?;
                gauge.set(value);
                registry.register(Box::new(gauge))?;
            }
        }
        TextEncoder::new().encode_to_string(&registry.gather())
    }
}

async fn count(State(traffic): State<Traffic>, request: Request, next: Next) -> Response {
    let kind = if request.uri().path().starts_with(OWN_PATHS) { "control" } else { "call" };
    let start = Instant::now();
    let response = next.run(request).await;
    traffic.seconds.with_label_values(&[kind]).observe(start.elapsed().as_secs_f64());
    traffic.requests.with_label_values(&[kind, response.status().as_str()]).inc();
    response
}

impl Default for Traffic {
    fn default() -> Self {
        let requests = Opts::new("earnest_requests_total", "HTTP requests answered");
        let seconds = HistogramOpts::new("earnest_response_seconds", "Time to a response's head");
        Self {
            requests: IntCounterVec::new(requests, &["kind", "status"]).expect("the name is valid"),
            seconds: HistogramVec::new(seconds.buckets(BUCKETS.into()), &["kind"])
                .expect("the name and the buckets are valid"),
        }
    }
}
