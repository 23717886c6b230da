//! The provider's endpoints, its API key check and its errors.

use std::sync::atomic::Ordering;

use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use earnest_llm::{Api, Call, MAX_BODY_BYTES};
use serde_json::{Value, json};

use super::{Provider, wire};
use crate::model::{self, Output, Refusal, Request};

const MODELS: &str = "/v1/models";
const COUNT_TOKENS: &str = "/v1/messages/count_tokens";
const CREDENTIALS: [&str; 2] = ["authorization", "x-api-key"];

pub(super) fn router(provider: Provider) -> Router {
    Router::new()
        .route("/v1/query", axum::routing::post(crate::examples::query))
        .fallback(handle)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(provider)
}

async fn handle(
    State(provider): State<Provider>,
    head: Parts,
    body: Result<Bytes, BytesRejection>,
) -> Response {
    // Both vendors serve the list of models, each with its own header for the key.
    let path = head.uri.path();
    let is_anthropic = path.starts_with(Api::Messages.path())
        || (path == MODELS && head.headers.contains_key("x-api-key"));
    let (dialect, id_header) =
        if is_anthropic { (Api::Messages, "request-id") } else { (Api::Chat, "x-request-id") };

    let mut response = respond(&provider, dialect, &head, body).await.unwrap_or_else(|refusal| {
        let code = match refusal.status.as_u16() {
            401 => "authentication_error",
            404 => "not_found_error",
            413 => "request_too_large",
            429 => "rate_limit_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        (refusal.status, Json(dialect.error_body(code, &refusal.message))).into_response()
    });
    let id = HeaderValue::try_from(wire::id("req_")).expect("ids are ASCII");
    response.headers_mut().insert(id_header, id);
    response
}

async fn respond(
    provider: &Provider,
    dialect: Api,
    head: &Parts,
    body: Result<Bytes, BytesRejection>,
) -> Result<Response, Refusal> {
    authenticate(provider, dialect, head)?;
    let body = body.map_err(|rejection| Refusal::new(rejection.status(), rejection.body_text()))?;
    let path = head.uri.path();
    let api = match (head.method.as_str(), path, Api::of_path(path)) {
        ("POST", _, Some(api)) => api,
        ("POST", ..) if path == Api::Embeddings.path() => Api::Embeddings,
        ("GET", MODELS, _) => return Ok(Json(models(provider.model.name())).into_response()),
        ("POST", COUNT_TOKENS, _) => {
            let input_tokens = Request::read(Api::Messages, &body)?.input_tokens;
            return Ok(Json(json!({"input_tokens": input_tokens})).into_response());
        }
        (method, ..) => {
            return Err(Refusal::new(StatusCode::NOT_FOUND, format!("cannot {method} {path}")));
        }
    };
    let request = Request::read(api, &body)?;
    if api == Api::Messages && request.limit().is_none() {
        return Err(model::invalid("max_tokens: field required"));
    }

    let call = without_credentials(head, body);
    let effort = (provider.effort)(call.clone()).await;
    provider.served.fetch_add(1, Ordering::Relaxed);
    Ok(match provider.model.answer(&call, &request, effort).await? {
        Output::Reply(reply) => wire::respond(&request, &reply),
        Output::Relayed(response) => response,
    })
}

/// Quotes a wrong key back, as hosted providers do, so that a proxy that leaks errors is caught.
fn authenticate(provider: &Provider, dialect: Api, head: &Parts) -> Result<(), Refusal> {
    let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
    let bearer = header("authorization").and_then(|value| value.strip_prefix("Bearer "));
    // Anthropic's newer SDKs send a bearer token too.
    let key = header("x-api-key").filter(|_| dialect == Api::Messages).or(bearer);
    let message = match key {
        Some(key) if key == &*provider.api_key => return Ok(()),
        Some(key) => format!("incorrect API key provided: {key}"),
        None => "no API key was provided".to_owned(),
    };
    Err(Refusal::new(StatusCode::UNAUTHORIZED, message))
}

fn without_credentials(head: &Parts, body: Bytes) -> Call {
    let headers = head.headers.iter().filter(|(name, _)| !CREDENTIALS.contains(&name.as_str()));
    let headers = headers
        .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
    let path = head.uri.path_and_query().map_or("", |path| path.as_str());
    Call { headers: headers.collect(), ..Call::post(path, body) }
}

/// A list with the fields of both vendors.
fn models(name: &str) -> Value {
    let model = json!({
        "id": name, "object": "model", "created": 0, "owned_by": "earnest-sandbox",
        "type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z",
        "lifecycle": "active",
    });
    json!({"object": "list", "data": [model], "has_more": false, "first_id": name, "last_id": name})
}
