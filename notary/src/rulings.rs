//! The HTTP side of a notary: rulings and health.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    body::{Body, HttpBody},
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use earnest_evidence::{
    beacon::Chain,
    dispute::{Bundle, Refusal, judge},
};
use earnest_service::HEALTH_PATH;
use earnest_signed::{Ruling, Signed, Signer};
use http_body_util::BodyExt;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task,
    time::{Instant, timeout_at},
};

use crate::{Limits, RULINGS_PATH};

/// An upload gets this long, and the [`upload_time`] of what it has delivered.
const UPLOAD_GRACE: Duration = Duration::from_secs(10);
/// In bytes a second.
const MIN_RATE: usize = 256 << 10;
/// Bundles up to this size are bounded by the number of visitors alone, so that large ones cannot
/// crowd them out.
const SMALL_BUNDLE: usize = 1 << 20;

struct Court {
    signer: Signer,
    chain: Chain,
    max_bundle: usize,
    /// One permit for each byte of large bundles held.
    memory: Arc<Semaphore>,
    benches: Arc<Semaphore>,
}

/// Why a request got no ruling.
#[derive(Debug, thiserror::Error)]
enum NoRuling {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the bundle is longer than this notary's limit of {0} bytes")]
    TooLong(usize),
    #[error("the bundle arrived too slowly, or not whole")]
    Upload,
    #[error("the notary is at its limit of visitors or of ruling work; try again")]
    Busy,
    #[error("the notary failed while judging")]
    Failed,
}

impl IntoResponse for NoRuling {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Refused(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::TooLong(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Upload => StatusCode::REQUEST_TIMEOUT,
            Self::Busy => StatusCode::SERVICE_UNAVAILABLE,
            Self::Failed => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, self.to_string()).into_response()
    }
}

pub(crate) fn router(signer: Signer, chain: Chain, limits: &Limits) -> Router {
    let court = Court::new(signer, chain, limits);
    Router::new()
        .route(HEALTH_PATH, get("ok"))
        .route(RULINGS_PATH, post(rule))
        .with_state(Arc::new(court))
}

/// Answers every request of a visitor for whom there is no place.
pub(crate) fn full_router() -> Router {
    Router::new().fallback(async || NoRuling::Busy)
}

/// How long this many bytes take at the slowest rate that a notary waits for.
pub(crate) fn upload_time(bytes: usize) -> Duration {
    Duration::from_secs((bytes / MIN_RATE) as u64)
}

async fn rule(
    State(court): State<Arc<Court>>,
    body: Body,
) -> Result<Json<Signed<Ruling>>, NoRuling> {
    let (json, memory) = court.receive(body).await?;
    let bench = court.benches.clone().acquire_owned().await.map_err(|_| NoRuling::Failed)?;
    let judging = task::spawn_blocking(move || {
        // The permits stay with the work, which goes on even if its visitor leaves.
        let _permits = (memory, bench);
        let (domain, ruling) =
            judge(&Bundle::from_json(&json)?, &court.chain, court.signer.address())?;
        tracing::info!(deal = %ruling.deal, verdict = ruling.verdict, amount = ruling.amount, "ruled");
        Ok(Json(court.signer.sign(&domain, ruling)))
    });
    judging.await.map_err(|_| NoRuling::Failed)?
}

impl Court {
    fn new(signer: Signer, chain: Chain, limits: &Limits) -> Self {
        let (max_bundle, benches) = (limits.bundle_bytes as usize, limits.rulings as usize);
        let memory =
            Semaphore::new(max_bundle.saturating_mul(benches).min(Semaphore::MAX_PERMITS)).into();
        Self { signer, chain, max_bundle, memory, benches: Semaphore::new(benches).into() }
    }

    /// Memory is claimed as the bytes arrive, so a visitor cannot reserve it by merely declaring a
    /// length.
    async fn receive(&self, mut body: Body) -> Result<(Vec<u8>, OwnedSemaphorePermit), NoRuling> {
        let claim = |bytes: usize| {
            self.memory.clone().try_acquire_many_owned(bytes as u32).map_err(|_| NoRuling::Busy)
        };
        let (start, mut json, mut memory) = (Instant::now(), Vec::new(), claim(0)?);
        loop {
            if json.len() as u64 + body.size_hint().lower() > self.max_bundle as u64 {
                return Err(NoRuling::TooLong(self.max_bundle));
            }
            let deadline = start + UPLOAD_GRACE + upload_time(json.len());
            let Some(frame) =
                timeout_at(deadline, body.frame()).await.map_err(|_| NoRuling::Upload)?
            else {
                return Ok((json, memory));
            };
            json.extend(
                frame.map_err(|_| NoRuling::Upload)?.data_ref().map_or(&[][..], |data| data),
            );
            memory.merge(claim(json.len().saturating_sub(SMALL_BUNDLE) - memory.num_permits())?);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn large_bundles_share_a_bounded_memory_and_leave_room_for_small_ones() {
        let limits = Limits { bundle_bytes: 4 << 20, rulings: 1, ..Limits::default() };
        let court = Court::new(Signer::generate(), Chain::quicknet(), &limits);
        let receive = |length: usize| court.receive(vec![0; length].into());
        let held = (receive(4 << 20).await.unwrap(), receive(2 << 20).await.unwrap());
        assert!(matches!(receive(SMALL_BUNDLE + 1).await, Err(NoRuling::Busy)));
        assert!(receive(SMALL_BUNDLE).await.is_ok());
        drop(held);
        assert!(receive(4 << 20).await.is_ok());
        assert!(matches!(receive((4 << 20) + 1).await, Err(NoRuling::TooLong(_))));
    }
}
