//! OpenAI's Chat Completions.

use serde_json::Value;

use super::{Dialect, Reasoning, openai};
use crate::{
    EventKind, Incomplete,
    json::{count, list, text},
    reader::{PartialReply, parse},
};

pub(super) const DIALECT: Dialect = Dialect {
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
    read_plain,
    read_event,
    error_body: openai::error_body,
    error_events: |body| format!("data: {body}\n\n"),
};

/// Other vendors serve this API under versions of their own.
pub(super) const UNVERSIONED_PATH: &str = "/chat/completions";

const CONTAINED_FIELDS: &str = "messages max_tokens max_completion_tokens reasoning_effort \
    verbosity response_format stop seed frequency_penalty presence_penalty logprobs top_k min_p \
    repetition_penalty";

fn read_plain(reply: &mut PartialReply, body: &Value) -> Result<(), Incomplete> {
    if !body["choices"][0]["message"].is_object() {
        return Err(Incomplete::Malformed);
    }
    absorb(reply, body, "message");
    Ok(())
}

fn read_event(reply: &mut PartialReply, data: &[u8]) -> Result<EventKind, Incomplete> {
    if data == b"[DONE]" {
        return Ok(EventKind::Closing);
    }
    let chunk = parse(data)?;
    absorb(reply, &chunk, "delta");
    let only_usage = list(&chunk["choices"]).is_empty() && chunk["usage"].is_object();
    Ok(if only_usage { EventKind::Usage } else { EventKind::Content })
}

/// A whole message reads like a single delta.
fn absorb(reply: &mut PartialReply, object: &Value, part: &str) {
    let completion = &mut reply.completion;
    if completion.id.is_empty() {
        completion.id = text(&object["id"]).into();
    }
    completion.usage =
        openai::usage(&object["usage"], "prompt_tokens", "completion_tokens").or(completion.usage);

    let Some(first) = list(&object["choices"]).iter().find(|choice| count(&choice["index"]) == 0)
    else {
        return;
    };
    completion.text.push_str(text(&first[part]["content"]));
    for (position, call) in (0..).zip(list(&first[part]["tool_calls"])) {
        let known = reply.tool_calls.entry(call["index"].as_u64().unwrap_or(position)).or_default();
        known.name.push_str(text(&call["function"]["name"]));
        known.arguments.push_str(text(&call["function"]["arguments"]));
    }
}
