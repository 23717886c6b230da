//! The dashboard's page, and the reports that it asks for.

use axum::{
    BoxError, Json, Router,
    extract::{Path, State},
    http::{StatusCode, header},
    response::{Html, IntoResponse, Response},
    routing::get,
};
use earnest_buyer::{ApiKey, Buyer, Error};
use earnest_evidence::examine::examine;
use earnest_signed::B256;
use serde::Serialize;
use serde_json::json;

use crate::{Page, describe};

/// Where a buyer serves the dashboard.
pub const PATH: &str = "/earnest/dashboard";

const SCRIPT: &str = concat!(
    include_str!("web/plot.js"),
    include_str!("web/panels.js"),
    include_str!("web/dashboard.js")
);

/// The dashboard's routes. The page holds no data, so it alone needs no key.
pub fn router(buyer: Buyer, api_key: ApiKey) -> Router {
    let Page { html, policy } =
        Page::new("Earnest", include_str!("web/dashboard.html"), SCRIPT, "'self'");
    let headers = [
        (header::CONTENT_SECURITY_POLICY, policy + "; frame-ancestors 'none'"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        (header::CACHE_CONTROL, "no-store".into()),
    ];
    let reports = Router::new()
        .route("/earnest/receipts/{id}/report", get(receipt))
        .route("/earnest/deals/{id}/report", get(bundle))
        .with_state(buyer);
    api_key.guard(reports).route(PATH, get((headers, Html(html))))
}

async fn receipt(State(buyer): State<Buyer>, Path(id): Path<String>) -> Response {
    let file = match id.parse() {
        Ok(id) => buyer.receipt(id).await,
        Err(()) => Ok(None),
    };
    report(file, buyer).await
}

async fn bundle(State(buyer): State<Buyer>, Path(id): Path<B256>) -> Response {
    report(buyer.bundle(id).await, buyer).await
}

/// Checks a file from the books anew, as `earnest verify` would.
async fn report(
    file: Result<Option<impl Serialize + Send + 'static>, Error>,
    buyer: Buyer,
) -> Response {
    let examined = async {
        let Some(file) = file? else { return Ok(None) };
        let examine = move || {
            let text = serde_json::to_string(&file)?;
            serde_json::Result::Ok(describe(&examine(&text, Some(buyer.trust())), None, &text))
        };
        Ok::<_, BoxError>(Some(tokio::task::spawn_blocking(examine).await??))
    };
    let (status, message) = match examined.await {
        Ok(Some(view)) => return Json(view).into_response(),
        Ok(None) => (StatusCode::NOT_FOUND, "the books have no such record".into()),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, error.to_string()),
    };
    (status, Json(json!({"error": {"message": message}}))).into_response()
}
