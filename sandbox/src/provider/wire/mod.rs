//! Writes a reply as each API does, whole or as a stream of events.

mod chat;
mod embeddings;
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
    let plain = |body: Value| Json(body).into_response();
    let mut events = match (request.api, request.is_streamed()) {
        (Api::Chat, false) => return plain(chat::plain(request, reply)),
        (Api::Messages, false) => return plain(messages::plain(request, reply)),
        (Api::Responses, false) => return plain(responses::plain(request, reply)),
        (Api::Embeddings, _) => return plain(embeddings::plain(request)),
        (Api::Chat, true) => chat::events(request, reply),
        (Api::Messages, true) => messages::events(request, reply),
        (Api::Responses, true) => responses::events(request, reply),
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
