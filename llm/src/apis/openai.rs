//! What OpenAI's two APIs share.

use serde_json::{Value, json};

use crate::{Usage, headers::KeyHeader, json::count};

pub(super) const KEY_HEADER: KeyHeader = KeyHeader { name: "authorization", prefix: "Bearer " };

pub(super) const CONTAINED_FIELDS: &str = "stream_options parallel_tool_calls store user \
    safety_identifier prompt_cache_key prompt_cache_retention top_logprobs";

pub(super) fn error_body(code: &str, message: &str) -> Value {
    json!({"error": {"message": message, "type": code, "param": null, "code": code}})
}

/// Both count cached tokens inside the input.
pub(super) fn usage(usage: &Value, input: &str, output: &str) -> Option<Usage> {
    let details = &usage[format!("{input}_details")];
    let cache_read = count(&details["cached_tokens"]);
    let cache_write = count(&details["cache_write_tokens"]);
    Some(Usage {
        input: usage[input].as_u64()?.saturating_sub(cache_read).saturating_sub(cache_write),
        output: usage[output].as_u64()?,
        cache_read,
        cache_write,
        cache_write_1h: 0,
    })
}
