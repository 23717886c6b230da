//! The HTTP that every rail shares.

use axum::{
    Json,
    http::{StatusCode, header, request::Parts},
    response::{AppendHeaders, IntoResponse, Response},
};
use earnest_escrow::method::Refusal;
use earnest_llm::Api;
use mpp::PaymentChallenge;

/// The one place where a refusal becomes HTTP: problem details, with the `error` that LLM SDKs read.
pub(crate) fn refuse(refusal: &Refusal, offers: &[PaymentChallenge]) -> Response {
    tracing::debug!(code = refusal.code.name(), "refused");
    let status = StatusCode::from_u16(refusal.code.status()).unwrap_or(StatusCode::BAD_REQUEST);
    let offers = offers.iter().filter_map(|offer| offer.to_header().ok());
    let offers = AppendHeaders(offers.map(|offer| (header::WWW_AUTHENTICATE, offer)));
    let headers =
        [(header::CONTENT_TYPE, "application/problem+json"), (header::CACHE_CONTROL, "no-store")];
    let mut problem = serde_json::json!(refusal.to_problem());
    problem["error"] = Api::Chat.error_body(refusal.code.name(), &refusal.detail)["error"].take();
    if let Some(amount) = refusal.required_top_up {
        problem["requiredTopUp"] = amount.to_string().into();
    }
    (status, offers, headers, Json(problem)).into_response()
}

/// A request's path, with any query.
pub(crate) fn path(head: &Parts) -> &str {
    head.uri.path_and_query().map_or("/", |path| path.as_str())
}
