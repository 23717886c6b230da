//! The local endpoint: the LLM APIs for an agent, and the buyer's own under `/earnest`.

mod control;
mod observed;
mod origin;
mod respond;

use axum::{
    Json, Router,
    extract::{Path, Request, State},
    http::{HeaderMap, StatusCode},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use earnest_harness::Unserved;
use earnest_llm::{Api, MAX_BODY_BYTES, headers::retry_count, models};
use earnest_service::{BadBody, Server, read_body};
use earnest_signed::{B256, digest::sha256};
use serde::Serialize;
use subtle::ConstantTimeEq;
use tokio_util::sync::CancellationToken;

use self::respond::Responder;
use crate::{buyer::Buyer, error::Error};

/// The environment variable that holds a buyer's API key.
pub const API_KEY_VARIABLE: &str = "EARNEST_API_KEY";

const MIN_API_KEY_BYTES: usize = 16;

/// The key that an agent must present. Only its digest is kept.
#[derive(Clone, Copy)]
pub struct ApiKey(B256);

impl ApiKey {
    /// Takes a key that is too long to guess.
    pub fn new(key: &str) -> Result<Self, Error> {
        if key.len() < MIN_API_KEY_BYTES {
            return Err(Error::Config(format!(
                "{API_KEY_VARIABLE} must be set, to {MIN_API_KEY_BYTES} or more random characters"
            )));
        }
        Ok(Self(sha256(key)))
    }

    /// Lets only callers that have this key reach `router`.
    pub fn guard(self, router: Router) -> Router {
        router.layer(middleware::from_fn_with_state(self, authenticate))
    }

    fn is_in(self, headers: &HeaderMap) -> bool {
        Api::ALL
            .into_iter()
            .filter_map(|api| api.key_header().read(headers))
            .any(|key| sha256(key)[..].ct_eq(&self.0[..]).into())
    }
}

impl Buyer {
    /// Serves callers that have `api_key` until `shutdown`, and then finishes their calls.
    ///
    /// `more` is served beside that, and is for its maker to [`guard`](ApiKey::guard).
    pub async fn serve(
        self,
        server: Server,
        api_key: ApiKey,
        more: Router,
        shutdown: CancellationToken,
    ) {
        let router = control::router()
            .route("/earnest/ask", axum::routing::post(respond::ask))
            .route(models::PATH, get(list_models))
            .route(&format!("{}/{{*name}}", models::PATH), get(model))
            .fallback(call)
            .with_state(self.clone());
        let router = more.merge(api_key.guard(router));
        let router = router.layer(middleware::from_fn(origin::refuse_others));
        server.serve(router, self.clone(), shutdown).await;
        self.shut_down().await;
    }
}

/// A web page cannot send either header to another origin without a preflight, which gets a 401.
async fn authenticate(State(api_key): State<ApiKey>, request: Request, next: Next) -> Response {
    if api_key.is_in(request.headers()) {
        return next.run(request).await;
    }
    let message = "send the buyer's API key as a bearer token or in x-api-key";
    Responder::of(request.uri().path()).problem(
        StatusCode::UNAUTHORIZED,
        "authentication_error",
        message,
    )
}

async fn call(State(buyer): State<Buyer>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
    let responder = Responder::of(path).to_agent(&head.headers);
    let body = match read_body(&head.headers, body, MAX_BODY_BYTES, None).await {
        Ok(body) => body,
        Err(bad) => return refuse_body(responder, bad),
    };
    let bought = async {
        buyer.seller().record().check_not_stopped()?;
        let manifest = buyer.seller().manifest().await?;
        let route = manifest.document().route(head.method.as_str(), path);
        let route = route.ok_or_else(|| Unserved::Route(head.method.to_string(), path.into()))?;
        responder
            .answer(
                buyer.buy_again(route.call(path, &head.headers, body), retry_count(&head.headers)),
            )
            .await
    };
    bought.await.unwrap_or_else(|error| responder.error(error))
}

fn refuse_body(responder: Responder, bad: BadBody) -> Response {
    let status = match bad {
        BadBody::TooLarge(limit) => return responder.error(Unserved::TooLarge(limit).into()),
        BadBody::Encoded(_) => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        BadBody::Broken => StatusCode::BAD_REQUEST,
        BadBody::NoRoom => StatusCode::TOO_MANY_REQUESTS,
    };
    responder.problem(status, "invalid_request_error", &bad.to_string())
}

async fn list_models(State(buyer): State<Buyer>) -> Response {
    found(buyer.seller().manifest().await.map(|manifest| {
        let names: Vec<_> = manifest.document().models().map(|(name, _)| name).collect();
        Some(models::list(&names, &format!("{:#x}", manifest.seller())))
    }))
}

async fn model(State(buyer): State<Buyer>, Path(name): Path<String>) -> Response {
    found(buyer.seller().manifest().await.map(|manifest| {
        let entry = |_| models::entry(&name, &format!("{:#x}", manifest.seller()));
        manifest.document().model(&name).map(entry)
    }))
}

fn found(result: Result<Option<impl Serialize>, Error>) -> Response {
    let responder = Responder::default();
    match result {
        Ok(Some(value)) => Json(value).into_response(),
        Ok(None) => {
            responder.problem(StatusCode::NOT_FOUND, "not_found_error", "there is no such record")
        }
        Err(error) => responder.error(error),
    }
}
