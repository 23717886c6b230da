//! The proxy's HTTP interface.

use std::{convert::Infallible, sync::Arc};

use axum::{
    Json, Router,
    body::Body,
    extract::{DefaultBodyLimit, Path, Request, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use earnest_escrow::method::{self, Code, Issuer, Refusal, paths};
use earnest_harness::{Manifest, delivery};
use earnest_service::{check_body, read_body};

use crate::{
    deals::{Deals, Delivery},
    error::bad_body,
    http::{path, refuse},
    stock::{RECEIPTS, Rails},
};

/// The largest message about a deal.
const MAX_MESSAGE_BYTES: usize = 16 << 10;

/// Hands each request to the rail that it pays by.
pub(crate) struct Shop {
    pub(crate) manifest: Manifest,
    pub(crate) issuer: Issuer,
    pub(crate) deals: Deals,
    pub(crate) rails: Rails,
}

pub(crate) fn router(shop: Arc<Shop>) -> Router {
    /// A handler that passes a JSON message to a method of [`Deals`], and returns its answer as JSON.
    macro_rules! message {
        ($method:ident) => {
            post(async |State(shop): State<Arc<Shop>>, Json(message)| {
                shop.answer(shop.deals.$method(message).await.map(Json))
            })
        };
    }
    let inquiry = async |State(shop): State<Arc<Shop>>, Json(inquiry)| {
        shop.answer(shop.deals.inquire(inquiry).await.map(|sold| match sold {
            Some(frames) => deliver(Delivery::Stored(frames)),
            None => StatusCode::NO_CONTENT.into_response(),
        }))
    };
    let receipt = async |State(shop): State<Arc<Shop>>, Path(link): Path<String>| {
        shop.answer(shop.rails.receipt(&link).await)
    };
    let wanted = async |State(shop): State<Arc<Shop>>, Json(names): Json<Vec<String>>| {
        shop.answer(shop.deals.sales.wanted.report(&names).map(Json))
    };
    let discovery = async |State(shop): State<Arc<Shop>>| {
        let cached = [(header::CACHE_CONTROL, "max-age=300")];
        shop.answer(shop.rails.discovery().map(|document| (cached, Json(document))))
    };
    Router::new()
        .route(
            paths::MANIFEST,
            get(async |State(shop): State<Arc<Shop>>| Json(shop.manifest.signed().clone())),
        )
        .route(paths::TERMS, message!(sign_terms))
        .route(paths::DEALS, message!(register))
        .route(paths::RELEASES, message!(take_release))
        .route(paths::CLOSES, message!(sign_close))
        .route(paths::INQUIRIES, post(inquiry))
        .route(paths::WANTED, post(wanted))
        .route(&format!("{RECEIPTS}/{{link}}"), get(receipt))
        .route("/openapi.json", get(discovery))
        .layer(DefaultBodyLimit::max(MAX_MESSAGE_BYTES))
        .fallback(async |State(shop): State<Arc<Shop>>, request: Request| {
            shop.answer(shop.sell(request).await)
        })
        .with_state(shop)
}

impl Shop {
    async fn sell(&self, request: Request) -> Result<Response, Refusal> {
        let (head, body) = request.into_parts();
        let path = path(&head);
        let document = self.manifest.document();
        let route = document.route(head.method.as_str(), path);
        let route =
            route.ok_or_else(|| Code::NotFound.because("the manifest has no such route"))?;
        let limit = document.limits.request_bytes;
        check_body(&head.headers, limit).map_err(bad_body)?;

        let credential =
            head.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        let credential = credential.and_then(mpp::protocol::core::extract_payment_scheme);
        let unpaid = || Code::PaymentRequired.because("this call must be paid for");
        let payment = match credential.ok_or_else(unpaid).and_then(|ours| self.issuer.accept(ours))
        {
            Ok(payment) => payment,
            Err(refusal) if self.rails.is_on() => {
                let serving =
                    self.rails.serve(route, &head, credential, body, refusal, &self.issuer);
                // Boxed, so that an order's own future stays small.
                return Box::pin(serving).await;
            }
            Err(refusal) => return Err(refusal),
        };
        let reference = payment.order.digest(self.manifest.domain()).to_string();
        let authorized = self.deals.authorize(payment).await?;

        let body = read_body(&head.headers, body, limit, None).await.map_err(bad_body)?;
        let delivery = self.deals.sell(authorized, route.call(path, &head.headers, body)).await?;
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
