//! The buyer's own endpoints, under `/earnest`.

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    response::Response,
    routing::{get, post},
};
use earnest_llm::Call;
use earnest_signed::B256;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::found;
use crate::{buyer::Buyer, error::Error};

pub(super) fn router() -> Router<Buyer> {
    Router::new()
        .route("/earnest/status", get(status))
        .route("/earnest/receipts", get(receipts))
        .route("/earnest/receipts/{id}", get(receipt))
        .route("/earnest/deals/{id}/bundle", get(bundle))
        .route("/earnest/deals/{id}/trail", get(trail))
        .route("/earnest/calibrations", post(calibrate))
        .route("/earnest/audits", post(audit))
        .route(
            "/earnest/close",
            post(async |State(buyer): State<Buyer>| {
                buyer.close_deals();
                Json(())
            }),
        )
        .route("/earnest/resume", post(resume))
}

#[derive(Deserialize)]
struct Page {
    before: Option<u64>,
}

/// A request like the agent's.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sample {
    path: String,
    body: Box<RawValue>,
}

async fn status(State(buyer): State<Buyer>) -> Response {
    found(buyer.status().await.map(Some))
}

async fn receipts(State(buyer): State<Buyer>, Query(Page { before }): Query<Page>) -> Response {
    found(
        buyer.context.books.bought(before.unwrap_or(u64::MAX)).await.map(Some).map_err(Error::from),
    )
}

async fn receipt(State(buyer): State<Buyer>, Path(id): Path<String>) -> Response {
    found(match id.parse() {
        Ok(id) => buyer.receipt(id).await,
        Err(()) => Ok(None),
    })
}

async fn bundle(State(buyer): State<Buyer>, Path(id): Path<B256>) -> Response {
    found(buyer.bundle(id).await)
}

async fn trail(State(buyer): State<Buyer>, Path(id): Path<B256>) -> Response {
    found(buyer.trail(id).await)
}

async fn calibrate(State(buyer): State<Buyer>, Json(sample): Json<Sample>) -> Response {
    // Its own task, so that what has been paid for is not lost when the caller hangs up.
    let calibration = tokio::spawn(async move {
        buyer.seller().record().check_not_stopped()?;
        buyer.calibrate(sample.into()).await.map(Some)
    });
    found(calibration.await.unwrap_or(Err(Error::Interrupted)))
}

async fn audit(State(buyer): State<Buyer>, Json(sample): Json<Sample>) -> Response {
    let begun = async {
        if !buyer.context.config.audit.enabled {
            return Err(Error::Unauditable("audit.enabled is false in the settings".into()));
        }
        buyer.seller().record().check_not_stopped()?;
        buyer.prepare(sample.into()).await.map(Some)
    };
    found(begun.await)
}

async fn resume(State(buyer): State<Buyer>) -> Response {
    found(buyer.resume().await.map(Some))
}

impl From<Sample> for Call {
    fn from(Sample { path, body }: Sample) -> Self {
        Self::post(path, body.get().to_owned())
    }
}
