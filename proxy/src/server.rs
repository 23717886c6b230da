//! The proxy's HTTP interface.

use std::convert::Infallible;

use axum::{
    Json, Router,
    body::Body,
    extract::{DefaultBodyLimit, Path, Request, State},
    http::{StatusCode, header, request::Parts},
    response::{AppendHeaders, IntoResponse, Response},
    routing::{get, post},
};
use earnest_escrow::method::{self, Code, Refusal, paths};
use earnest_harness::delivery;
use earnest_llm::Api;
use mpp::PaymentChallenge;

use crate::{
    Proxy,
    sell::Delivery,
    stock::{RECEIPTS, Rails},
};

/// The largest message about a deal.
const MAX_MESSAGE_BYTES: usize = 16 << 10;

pub(crate) fn router(proxy: Proxy) -> Router {
    /// A handler that passes a JSON message to a method of the proxy, and returns its answer as JSON.
    macro_rules! message {
        ($method:ident) => {
            post(async |State(proxy): State<Proxy>, Json(message)| {
                proxy.answer(proxy.$method(message).await.map(Json))
            })
        };
    }
    let inquiry = async |State(proxy): State<Proxy>, Json(inquiry)| {
        proxy.answer(proxy.inquire(inquiry).await.map(|sold| match sold {
            Some(frames) => deliver(Delivery::Stored(frames)),
            None => StatusCode::NO_CONTENT.into_response(),
        }))
    };
    let receipt = async |State(proxy): State<Proxy>, Path(link): Path<String>| {
        proxy.answer(Rails(proxy.clone()).receipt(&link).await)
    };
    Router::new()
        .route(
            paths::MANIFEST,
            get(async |State(proxy): State<Proxy>| Json(proxy.manifest.signed().clone())),
        )
        .route(paths::TERMS, message!(sign_terms))
        .route(paths::DEALS, message!(register))
        .route(paths::RELEASES, message!(take_release))
        .route(paths::CLOSES, message!(sign_close))
        .route(paths::INQUIRIES, post(inquiry))
        .route(&format!("{RECEIPTS}/{{link}}"), get(receipt))
        .route(
            "/openapi.json",
            get(async |State(proxy): State<Proxy>| Json(Rails(proxy).discovery())),
        )
        .layer(DefaultBodyLimit::max(MAX_MESSAGE_BYTES))
        .fallback(async |State(proxy): State<Proxy>, request: Request| {
            proxy.answer(proxy.paid(request).await)
        })
        .with_state(proxy)
}

impl Proxy {
    async fn paid(&self, request: Request) -> Result<Response, Refusal> {
        let (head, body) = request.into_parts();
        let path = path(&head);
        let document = self.manifest.document();
        let route = document.route(head.method.as_str(), path);
        let route =
            route.ok_or_else(|| Code::NotFound.because("the manifest has no such route"))?;
        let limit = document.limits.request_bytes;
        let too_large = || Code::TooLarge.because(format!("the body is larger than {limit} bytes"));
        if earnest_service::declared_length(&head.headers) > limit {
            return Err(too_large());
        }

        let credential =
            head.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        let credential = credential.and_then(mpp::protocol::core::extract_payment_scheme);
        let unpaid = || Code::PaymentRequired.because("this call must be paid for");
        let payment = match credential.ok_or_else(unpaid).and_then(|ours| self.issuer.accept(ours))
        {
            Ok(payment) => payment,
            Err(refusal) if self.stock.is_on() => {
                let rails = Rails(self.clone());
                // Boxed, so that an order's own future stays small.
                return Box::pin(rails.serve(route, &head, credential, body, refusal)).await;
            }
            Err(refusal) => return Err(refusal),
        };
        let authorized = self.authorize(payment).await?;
        let reference = self.manifest.domain().digest(authorized.order()).to_string();

        let body = earnest_service::read_body(body, limit).await.ok_or_else(too_large)?;
        let delivery = self.sell(authorized, route.call(path, &head.headers, body)).await?;
        let receipt = mpp::Receipt::success(method::METHOD, reference).to_header().ok();
        Ok((receipt.map(|receipt| [(mpp::PAYMENT_RECEIPT_HEADER, receipt)]), deliver(delivery))
            .into_response())
    }

    /// A 402 always carries a fresh challenge.
    fn answer(&self, result: Result<impl IntoResponse, Refusal>) -> Response {
        match result {
            Ok(response) => response.into_response(),
            Err(unpaid) if unpaid.code.status() == 402 => {
                refuse(&unpaid, &[self.issuer.challenge()])
            }
            Err(refusal) => refuse(&refusal, &[]),
        }
    }
}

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
    (status, offers, headers, Json(problem)).into_response()
}

/// A request's path, with any query.
pub(crate) fn path(head: &Parts) -> &str {
    head.uri.path_and_query().map_or("/", |path| path.as_str())
}

fn deliver(delivery: Delivery) -> Response {
    let body = match delivery {
        Delivery::Stored(frames) => Body::from(frames),
        Delivery::Live(mut frames) => {
            Body::from_stream(futures_util::stream::poll_fn(move |context| {
                frames.poll_recv(context).map(|frame| frame.map(Ok::<_, Infallible>))
            }))
        }
    };
    let headers = [
        ("content-type", delivery::CONTENT_TYPE),
        ("cache-control", "private"),
        ("x-accel-buffering", "no"),
    ];
    (headers, body).into_response()
}
