//! Writes a reply as each API does, whole or as a stream of events.

mod chat;
mod messages;
mod responses;

use std::convert::Infallible;

use axum::Json;
use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use earnest_llm::Api;
use futures_util::{StreamExt, stream};
use serde_json::Value;

use crate::model::{ModelReply, Request};

pub(super) fn respond(request: &Request, reply: &ModelReply) -> Response {
    if !request.is_streamed() {
        let plain = match request.api {
            Api::Chat => chat::plain,
            Api::Messages => messages::plain,
            Api::Responses => responses::plain,
        };
        return Json(plain(request, reply)).into_response();
    }

    let mut events = match request.api {
        Api::Chat => chat::events(request, reply),
        Api::Messages => messages::events(request, reply),
        Api::Responses => responses::events(request, reply),
    };
    events.truncate(reply.pace.cut_after.unwrap_or(usize::MAX));
    let pause = reply.pace.pause;
    let events = stream::iter(events).enumerate().then(move |(index, event)| async move {
        if index > 0 && !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        Ok::<_, Infallible>(event)
    });
    let headers = [(CONTENT_TYPE, "text/event-stream"), (CACHE_CONTROL, "no-cache")];
    (headers, Body::from_stream(events)).into_response()
}

pub(super) fn id(prefix: &str) -> String {
    format!("{prefix}{:032x}", rand::random::<u128>())
}

/// An event that is named after its `type`.
fn named(event: &Value) -> String {
    format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default())
}
