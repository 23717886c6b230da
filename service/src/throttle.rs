//! A rate limit on requests that pay nothing.
//!
//! Each address has an allowance, kept as the time at which it will be whole again (GCRA). A call
//! with a credential never waits for it, and one that is paid gives some back.

use std::{
    hash::{BuildHasher, RandomState},
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{
    Router,
    extract::{Request, State},
    http::{StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use tokio::time::Instant;

use crate::{Limits, OWN_PATHS, connection::Peer, visitors::network};

/// Addresses share this many allowances by a secret hash, so no number of them takes more memory.
const ALLOWANCES: usize = 1 << 14;

/// How much of its rate an address may use at once.
const BURST: Duration = Duration::from_secs(10);

/// The unpaid requests that a paid call earns: its 402, and a message about its deal.
const EARNED: u64 = 2;

/// How long the refusal of a credential is held back once the allowance is spent.
const PENALTY: Duration = Duration::from_secs(1);

struct Throttle {
    behind_front: bool,
    /// Nanoseconds of allowance that one request takes.
    cost: u64,
    start: Instant,
    hasher: RandomState,
    /// When each allowance will be whole again, in nanoseconds from `start`.
    whole_at: Box<[AtomicU64]>,
}

pub(crate) fn layer(router: Router, limits: &Limits) -> Router {
    Throttle::new(limits, Instant::now()).wrap(router)
}

async fn limit(State(throttle): State<Arc<Throttle>>, request: Request, next: Next) -> Response {
    let allowance = throttle.allowance_of(&request);
    let offers_payment = request.headers().contains_key(header::AUTHORIZATION)
        && !request.uri().path().starts_with(OWN_PATHS);
    if !offers_payment {
        return if throttle.spend(allowance) { next.run(request).await } else { too_many() };
    }

    // A credential is known to be bad only once its request has run, so the refusal is delayed
    // instead.
    let response = next.run(request).await;
    if response.status().is_success() {
        throttle.replenish(allowance);
    } else if response.status().is_client_error() && !throttle.spend(allowance) {
        tokio::time::sleep(PENALTY).await;
    }
    response
}

impl Throttle {
    fn new(limits: &Limits, start: Instant) -> Self {
        Self {
            behind_front: limits.behind_front,
            cost: 1_000_000_000 / u64::from(limits.unpaid_per_second.get()),
            start,
            hasher: RandomState::new(),
            whole_at: (0..ALLOWANCES).map(|_| AtomicU64::new(0)).collect(),
        }
    }

    fn wrap(self, router: Router) -> Router {
        router.layer(middleware::from_fn_with_state(Arc::new(self), limit))
    }

    fn allowance_of(&self, request: &Request) -> &AtomicU64 {
        let forwarded = self.behind_front.then(|| forwarded_for(request)).flatten();
        let caller = forwarded.or_else(|| request.extensions().get().map(|&Peer(peer)| peer));
        &self.whole_at[self.hasher.hash_one(caller.map(network)) as usize % ALLOWANCES]
    }

    fn spend(&self, allowance: &AtomicU64) -> bool {
        self.spend_at(allowance, self.start.elapsed().as_nanos() as u64)
    }

    fn spend_at(&self, allowance: &AtomicU64, now: u64) -> bool {
        let spend = |whole_at: u64| {
            Some(whole_at.max(now) + self.cost).filter(|at| at - now <= BURST.as_nanos() as u64)
        };
        allowance.fetch_update(Relaxed, Relaxed, spend).is_ok()
    }

    fn replenish(&self, allowance: &AtomicU64) {
        let replenish = |whole_at: u64| Some(whole_at.saturating_sub(EARNED * self.cost));
        let _ = allowance.fetch_update(Relaxed, Relaxed, replenish);
    }
}

/// The last address in the header, which is the front's word. Those before it are the caller's.
fn forwarded_for(request: &Request) -> Option<IpAddr> {
    let last = request.headers().get_all("x-forwarded-for").iter().next_back()?;
    last.to_str().ok()?.rsplit(',').next()?.trim().parse().ok()
}

fn too_many() -> Response {
    let headers = [(header::RETRY_AFTER, "1"), (header::CONTENT_TYPE, "application/problem+json")];
    let problem = r#"{"status":429,"title":"Too Many Requests","detail":"too many unpaid requests from this address"}"#;
    (StatusCode::TOO_MANY_REQUESTS, headers, problem).into_response()
}

#[cfg(test)]
mod tests;
