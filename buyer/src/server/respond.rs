//! The one place where answers and errors become HTTP, in the shape of the API that was called.

use std::convert::Infallible;

use axum::{
    Json,
    body::Body,
    extract::{State, rejection::JsonRejection},
    http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use earnest_escrow::method::Code;
use earnest_harness::{Unserved, delivery::Unpriced};
use earnest_llm::{Api, headers};
use futures_util::stream;

use crate::{
    buyer::Buyer,
    error::Error,
    reply::{Part, Reply},
    seller::Question,
};

const RECEIPT: HeaderName = HeaderName::from_static("earnest-receipt");
const UNATTESTED: HeaderName = HeaderName::from_static("earnest-unattested");
const SHOULD_RETRY: HeaderName = HeaderName::from_static(headers::SHOULD_RETRY);

#[derive(Clone, Copy, Default)]
pub(super) struct Responder {
    api: Api,
    /// Claude Code answers most refusals by trying other models, and shows only the last one's error.
    tries_other_models: bool,
}

/// Buys one question, and answers with its receipt file.
pub(super) async fn ask(
    State(buyer): State<Buyer>,
    question: Result<Json<Question>, JsonRejection>,
) -> Response {
    let responder = Responder::default();
    match question {
        Ok(Json(question)) => match buyer.buy_once(question).await {
            Ok(receipt) => Json(receipt).into_response(),
            Err(error) => responder.error(error),
        },
        Err(bad) => responder.problem(bad.status(), "invalid_request_error", &bad.body_text()),
    }
}

impl Responder {
    pub(super) fn of(path: &str) -> Self {
        Self { api: Api::for_errors_at(path), tries_other_models: false }
    }

    pub(super) fn to_agent(self, headers: &HeaderMap) -> Self {
        let agent = headers.get(header::USER_AGENT).map(HeaderValue::as_bytes);
        Self { tries_other_models: agent.is_some_and(|it| it.starts_with(b"claude-cli/")), ..self }
    }

    /// Fails only before the head. After it, a failure is an event that makes the SDK raise.
    pub(super) async fn answer(self, mut reply: Reply) -> Result<Response, Error> {
        let Part::Head(head, receipt) = reply.next().await? else {
            unreachable!("a reply begins with its head")
        };
        let mut headers = headers::returned(&head.headers);
        headers.extend(HeaderValue::try_from(receipt.to_string()).map(|id| (RECEIPT, id)));
        let status = StatusCode::from_u16(head.status).unwrap_or(StatusCode::OK);
        if !head.is_stream() {
            let Part::Body(body) = reply.next().await? else {
                unreachable!("a plain body comes whole")
            };
            return Ok((status, headers, Body::from(body)).into_response());
        }

        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        // An nginx in front holds events back unless it is told not to.
        headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
        let events = stream::unfold(Some(reply), move |reply| async move {
            let mut reply = reply?;
            match reply.next().await {
                Ok(Part::Body(events)) => Some((Ok::<_, Infallible>(events), Some(reply))),
                Ok(_) => None,
                Err(error) => {
                    Some((Ok(self.api.error_events(classify(&error).1, &error.to_string())), None))
                }
            }
        });
        Ok((status, headers, Body::from_stream(events)).into_response())
    }

    pub(super) fn error(self, error: Error) -> Response {
        let (status, code, retry) = classify(&error);
        let mut response = match error {
            Error::Upstream(unpriced) => unattested(unpriced),
            // These two it shows at once.
            error if self.tries_other_models && status == StatusCode::PAYMENT_REQUIRED => {
                self.problem(status, "billing_error", &format!("{code}: {error}"))
            }
            error if self.tries_other_models && status == StatusCode::BAD_REQUEST => {
                self.problem(StatusCode::FAILED_DEPENDENCY, code, &error.to_string())
            }
            error => self.problem(status, code, &error.to_string()),
        };
        if let Some(retry) = retry {
            response.headers_mut().insert(
                SHOULD_RETRY,
                HeaderValue::from_static(if retry { "true" } else { "false" }),
            );
        }
        response
    }

    pub(super) fn problem(self, status: StatusCode, code: &str, message: &str) -> Response {
        (status, Json(self.api.error_body(code, message))).into_response()
    }
}

/// The status, the error's code, and whether an SDK should try again, if it cannot tell by itself.
fn classify(error: &Error) -> (StatusCode, &'static str, Option<bool>) {
    let (no, yes) = (Some(false), Some(true));
    match error {
        Error::Stopped(_) => (StatusCode::PAYMENT_REQUIRED, "earnest_stopped", no),
        Error::Budget { .. } | Error::Funds { .. } => {
            (StatusCode::PAYMENT_REQUIRED, "earnest_budget", no)
        }
        Error::Ceiling { .. } => (StatusCode::PAYMENT_REQUIRED, "earnest_ceiling", no),
        Error::Unauditable(_) => (StatusCode::PAYMENT_REQUIRED, "earnest_unauditable", no),
        Error::Unverified(_) => (StatusCode::BAD_GATEWAY, "earnest_verification_failed", no),
        Error::Unserved(Unserved::TooLarge(_)) => {
            (StatusCode::PAYLOAD_TOO_LARGE, "request_too_large", no)
        }
        Error::Unserved(Unserved::HeadersTooLarge) => {
            (StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "request_too_large", no)
        }
        Error::Unserved(Unserved::Route(..) | Unserved::Model(..)) => {
            (StatusCode::NOT_FOUND, "not_found_error", no)
        }
        Error::Unserved(_) | Error::StreamTooLong => {
            (StatusCode::BAD_REQUEST, "invalid_request_error", no)
        }
        Error::Seller(_) if error.refusal_code() == Some(Code::BadRequest) => {
            (StatusCode::BAD_REQUEST, "invalid_request_error", no)
        }
        Error::Upstream(unpriced) => {
            (StatusCode::BAD_GATEWAY, "upstream_failed", unpriced.should_retry())
        }
        Error::Seller(_) | Error::NoTime => {
            (StatusCode::BAD_GATEWAY, "earnest_seller_unavailable", yes)
        }
        Error::NotReady(_) | Error::DealOver => {
            (StatusCode::SERVICE_UNAVAILABLE, "earnest_not_ready", yes)
        }
        Error::Beacon(_)
        | Error::Chain(_)
        | Error::Books(_)
        | Error::Config(_)
        | Error::Interrupted => (StatusCode::SERVICE_UNAVAILABLE, "earnest_unavailable", None),
    }
}

/// The seller's word alone never arrives as a success, a redirect or a page.
fn unattested(Unpriced { status, headers, body }: Unpriced) -> Response {
    let status =
        StatusCode::from_u16(status).ok().filter(|status| (400..600).contains(&status.as_u16()));
    let mut headers = headers::returned(&headers);
    let is_json = headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    if !is_json {
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    }
    headers.insert(UNATTESTED, HeaderValue::from_static("true"));
    (status.unwrap_or(StatusCode::BAD_GATEWAY), headers, Body::from(body)).into_response()
}
