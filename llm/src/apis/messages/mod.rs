//! Anthropic's Messages.

pub(crate) mod reply;
mod request;

use serde_json::json;

use super::{Dialect, Reasoning};
use crate::headers::KeyHeader;

pub(super) static DIALECT: Dialect = Dialect {
    path: "/v1/messages",
    counting_path: Some("/v1/messages/count_tokens"),
    key_header: KeyHeader { name: "x-api-key", prefix: "" },
    required_headers: &[("anthropic-version", "2023-06-01")],
    conversation: "messages",
    system: Some("system"),
    limits: &["max_tokens"],
    required_limit: Some(4096),
    reasoning: Reasoning { field: "thinking", key: Some("type"), off: "disabled" },
    streams_usage_on_request: false,
    contained_fields: &[CONTAINED_FIELDS],
    request: &request::REQUEST,
    is_remembered: |body| !(body["diagnostics"].is_null() && body["thread"].is_null()),
    echoes_settings: false,
    read_plain: reply::read_plain,
    read_event: reply::read_event,
    read_usage: reply::read_usage,
    error_body: |code, message| json!({"type": "error", "error": {"type": code, "message": message}}),
    error_events: |body| format!("event: error\ndata: {body}\n\n"),
};

const CONTAINED_FIELDS: &str = "messages system max_tokens thinking output_config stop_sequences \
    top_k cache_control context_management";
