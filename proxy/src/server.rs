//! The proxy's HTTP interface.

use std::convert::Infallible;

use axum::{
    Json, Router,
    body::{Body, to_bytes},
    extract::{DefaultBodyLimit, Request, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use earnest_escrow::method::{self, Code, Refusal, paths};
use earnest_harness::delivery;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{Proxy, sell::Delivery};

/// The largest message about a deal.
const MAX_MESSAGE_BYTES: usize = 16 << 10;

pub(crate) async fn serve(
    proxy: Proxy,
    listener: TcpListener,
    shutdown: CancellationToken,
) -> std::io::Result<()> {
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
    let router = Router::new()
        .route(
            paths::MANIFEST,
            get(async |State(proxy): State<Proxy>| Json(proxy.manifest.signed().clone())),
        )
        .route(paths::TERMS, message!(sign_terms))
        .route(paths::DEALS, message!(register))
        .route(paths::RELEASES, message!(take_release))
        .route(paths::CLOSES, message!(sign_close))
        .route(paths::INQUIRIES, post(inquiry))
        .layer(DefaultBodyLimit::max(MAX_MESSAGE_BYTES))
        .fallback(async |State(proxy): State<Proxy>, request: Request| {
            proxy.answer(proxy.paid(request).await)
        })
        .with_state(proxy);
    earnest_service::serve(listener, router, shutdown).await
}

impl Proxy {
    async fn paid(&self, request: Request) -> Result<Response, Refusal> {
        let (head, body) = request.into_parts();
        let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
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
        let credential = credential
            .ok_or_else(|| Code::PaymentRequired.because("this call must be paid for"))?;
        let authorized = self.authorize(self.issuer.accept(credential)?).await?;
        let reference = self.manifest.domain().digest(authorized.order()).to_string();

        let body = to_bytes(body, limit).await.map_err(|_| too_large())?;
        let delivery = self.sell(authorized, route.call(path, &head.headers, body)).await?;
        let receipt = mpp::Receipt::success(method::METHOD, reference).to_header().ok();
        Ok((receipt.map(|receipt| [(mpp::PAYMENT_RECEIPT_HEADER, receipt)]), deliver(delivery))
            .into_response())
    }

    /// The one place where a refusal becomes HTTP. A 402 always carries a fresh challenge.
    fn answer(&self, result: Result<impl IntoResponse, Refusal>) -> Response {
        let refusal = match result {
            Ok(response) => return response.into_response(),
            Err(refusal) => refusal,
        };
        tracing::debug!(code = refusal.code.name(), "refused");
        let status = StatusCode::from_u16(refusal.code.status()).unwrap_or(StatusCode::BAD_REQUEST);
        let challenge =
            (status == StatusCode::PAYMENT_REQUIRED).then(|| self.issuer.challenge().to_header());
        let challenge =
            challenge.and_then(Result::ok).map(|value| [(header::WWW_AUTHENTICATE, value)]);
        let headers = [
            (header::CONTENT_TYPE, "application/problem+json"),
            (header::CACHE_CONTROL, "no-store"),
        ];
        (status, challenge, headers, Json(refusal.to_problem())).into_response()
    }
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
