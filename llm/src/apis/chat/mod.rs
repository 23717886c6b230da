//! OpenAI's Chat Completions.

mod reply;
mod request;

use super::{Dialect, Reasoning, openai};

pub(super) static DIALECT: Dialect = Dialect {
    path: "/v1/chat/completions",
    counting_path: None,
    key_header: openai::KEY_HEADER,
    required_headers: &[],
    conversation: "messages",
    system: None,
    limits: &["max_tokens", "max_completion_tokens"],
    required_limit: None,
    reasoning: Reasoning { field: "reasoning_effort", key: None, off: "none" },
    streams_usage_on_request: true,
    contained_fields: &[openai::CONTAINED_FIELDS, CONTAINED_FIELDS],
    request: &request::REQUEST,
    is_remembered: |_| false,
    echoes_settings: false,
    read_plain: reply::read_plain,
    read_event: reply::read_event,
    read_usage: openai::read_usage,
    error_body: openai::error_body,
    error_events: |body| format!("data: {body}\n\n"),
};

const CONTAINED_FIELDS: &str = "messages max_tokens max_completion_tokens reasoning_effort \
    verbosity response_format stop seed frequency_penalty presence_penalty logprobs top_k min_p \
    repetition_penalty";
