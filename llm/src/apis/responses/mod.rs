//! OpenAI's Responses.

mod reply;
mod request;

use serde_json::{Value, json};

use super::{Dialect, Reasoning, openai};

pub(super) static DIALECT: Dialect = Dialect {
    path: "/v1/responses",
    counting_path: None,
    key_header: openai::KEY_HEADER,
    required_headers: &[],
    conversation: "input",
    system: None,
    limits: &["max_output_tokens"],
    required_limit: None,
    reasoning: Reasoning { field: "reasoning", key: Some("effort"), off: "none" },
    streams_usage_on_request: false,
    contained_fields: &[openai::CONTAINED_FIELDS, CONTAINED_FIELDS],
    request: &request::REQUEST,
    is_remembered: |_| true,
    echoes_settings: true,
    read_plain: reply::read_plain,
    read_event: reply::read_event,
    read_usage: openai::read_usage,
    error_body: openai::error_body,
    error_events,
};

const CONTAINED_FIELDS: &str =
    "input instructions max_output_tokens reasoning text include truncation client_metadata";

/// Codex stops at `response.failed`; the official SDKs raise only on a top-level `error`.
fn error_events(body: &Value) -> String {
    let error = &body["error"];
    let failed = json!({
        "type": "response.failed",
        "response": {"object": "response", "status": "failed", "output": [], "error": error},
    });
    let nested = json!({"type": "error", "error": error});
    format!("event: response.failed\ndata: {failed}\n\nevent: error\ndata: {nested}\n\n")
}
