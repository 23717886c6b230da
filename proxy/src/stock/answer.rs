//! Turns a delivery into the plain response that a stock client expects.

use std::{convert::Infallible, fmt::Display};

use axum::{
    body::Body,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use bytes::{Bytes, BytesMut};
use earnest_escrow::method::Refusal;
use earnest_harness::{
    Head, Manifest, Progress,
    delivery::{Arrival, DeliveryReader, Unpriced},
};
use earnest_llm::{Api, Call, EventKind, headers};
use earnest_signed::{B256, Order};
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc::UnboundedReceiver;

use crate::error::unavailable;

/// Where a receipt is served, with its link's secret after a slash.
pub(crate) const RECEIPTS: &str = "/earnest/receipts";

/// Reads frames, and lets out what they prove.
struct Relay {
    frames: UnboundedReceiver<Bytes>,
    api: Option<Api>,
    /// Taken when the answer is whole.
    reader: Option<DeliveryReader>,
    head: Option<Head>,
    sent: usize,
}

/// Streams events as they are proven. A plain body or a closing event waits for the booked sale.
pub(super) async fn respond(
    manifest: &Manifest,
    call: &Call,
    order: &Order,
    frames: UnboundedReceiver<Bytes>,
    link: B256,
) -> Result<Response, Refusal> {
    let quote = manifest.quote(call).map_err(unavailable)?;
    let reader = DeliveryReader::new(manifest, call, quote, order);
    if let Some(failure) = reader.failure() {
        return Err(unavailable(failure));
    }
    let mut relay = Relay { frames, api: call.api(), reader: Some(reader), head: None, sent: 0 };
    let first = match relay.next().await {
        Ok(first) => first,
        Err(failure) => return Ok(failed(failure)),
    };
    let head = relay.head.take().ok_or_else(|| unavailable("an answer has no head"))?;

    let body = if relay.reader.is_some() {
        let events = stream::iter([first]).chain(stream::unfold(relay, Relay::rest));
        Body::from_stream(events.map(Ok::<_, Infallible>))
    } else {
        Body::from(first)
    };
    let ours = [
        ("earnest-receipt", format!("{link:x}")),
        ("link", format!("<{RECEIPTS}/{link:x}>; rel=\"describedby\"")),
        ("x-accel-buffering", "no".into()),
    ];
    let status = StatusCode::from_u16(head.status).unwrap_or(StatusCode::OK);
    Ok((status, headers::returned(&head.headers), ours, body).into_response())
}

/// Adds MPP's receipt, which only a success may carry.
pub(super) fn acknowledge(response: &mut Response, receipt: &mpp::Receipt) {
    let receipt = receipt.to_header().ok().and_then(|text| HeaderValue::try_from(text).ok());
    if let Some(receipt) = receipt.filter(|_| response.status().is_success()) {
        response.headers_mut().insert(mpp::PAYMENT_RECEIPT_HEADER, receipt);
        response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("private"));
    }
}

impl Relay {
    async fn next(&mut self) -> Result<Bytes, Unpriced> {
        let api = self.api;
        let broken = move |cause: &(dyn Display + Sync)| Unpriced::gateway(api, &cause.to_string());
        let mut reader = self.reader.take().ok_or_else(|| broken(&"the answer is over"))?;
        loop {
            let arrival = reader.next_arrival().map_err(|error| broken(&error))?;
            if let Some(failure) = reader.failure() {
                return Err(broken(failure));
            }
            match arrival {
                None => {
                    let bytes = self.frames.recv().await;
                    reader.extend(&bytes.ok_or_else(|| broken(&"the sale was not booked"))?);
                }
                Some(Arrival::Progress(progress)) if progress.is_empty() => {}
                Some(Arrival::Progress(progress)) => {
                    self.reader = Some(reader);
                    return Ok(self.events(progress));
                }
                Some(Arrival::Receipt(_)) => {
                    let answer = reader.into_answer().map_err(|error| broken(&error))?;
                    self.head = Some(answer.head);
                    if answer.is_cut {
                        let message = "the stream grew too long, and is billed at its worst case";
                        return Ok(api
                            .unwrap_or_default()
                            .error_events("invalid_request_error", message));
                    }
                    return Ok(answer.body.slice(self.sent..));
                }
                Some(Arrival::Unpriced(failure)) => return Err(failure),
            }
        }
    }

    fn events(&mut self, progress: Vec<Progress>) -> Bytes {
        let mut events = BytesMut::new();
        for part in progress {
            match part {
                Progress::Head(head) => self.head = Some(head),
                Progress::Event(event) if event.kind == EventKind::Closing => {}
                Progress::Event(event) => events.extend_from_slice(&event.bytes),
            }
        }
        self.sent += events.len();
        events.freeze()
    }

    /// Once a stream has begun, a failure is an event that makes the SDK raise.
    async fn rest(mut self) -> Option<(Bytes, Self)> {
        self.reader.as_ref()?;
        let api = self.api.unwrap_or_default();
        let events = self.next().await.unwrap_or_else(|_| {
            api.error_events("upstream_failed", "the stream broke off, and costs nothing")
        });
        Some((events, self))
    }
}

/// The upstream's own error, but never with a status that a client would take to be about payment.
fn failed(Unpriced { status, headers, body }: Unpriced) -> Response {
    let passes = (400..600).contains(&status) && ![402, 410].contains(&status);
    let status = StatusCode::from_u16(status).ok().filter(|_| passes);
    let ours = [("earnest-unattested", "true"), ("cache-control", "no-store")];
    (status.unwrap_or(StatusCode::BAD_GATEWAY), headers::returned(&headers), ours, Body::from(body))
        .into_response()
}
