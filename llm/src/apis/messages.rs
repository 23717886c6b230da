//! Anthropic's Messages.

use serde_json::{Value, json};

use super::{Dialect, Reasoning};
use crate::{
    EventKind, Incomplete, ToolCall, Usage,
    headers::KeyHeader,
    json::{count, text},
    reader::{PartialReply, parse},
};

pub(super) const DIALECT: Dialect = Dialect {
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
    read_plain,
    read_event,
    error_body: |code, message| json!({"type": "error", "error": {"type": code, "message": message}}),
    error_events: |body| format!("event: error\ndata: {body}\n\n"),
};

const CONTAINED_FIELDS: &str = "messages system max_tokens thinking output_config stop_sequences \
    top_k cache_control context_management";

fn read_plain(reply: &mut PartialReply, message: &Value) -> Result<(), Incomplete> {
    let blocks = message["content"].as_array().ok_or(Incomplete::Malformed)?;
    start_message(reply, message);
    (0..).zip(blocks).for_each(|(index, block)| start_block(reply, index, block));
    Ok(())
}

fn read_event(reply: &mut PartialReply, data: &[u8]) -> Result<EventKind, Incomplete> {
    let event = parse(data)?;
    let index = count(&event["index"]);
    match text(&event["type"]) {
        "message_start" => start_message(reply, &event["message"]),
        "content_block_start" => start_block(reply, index, &event["content_block"]),
        "content_block_delta" => extend_block(reply, index, &event["delta"]),
        "message_delta" => overwrite_usage(reply, &event["usage"]),
        "message_stop" => return Ok(EventKind::Closing),
        _ => {}
    }
    Ok(EventKind::Content)
}

fn start_message(reply: &mut PartialReply, message: &Value) {
    reply.completion.id = text(&message["id"]).into();
    overwrite_usage(reply, &message["usage"]);
}

fn start_block(reply: &mut PartialReply, index: u64, block: &Value) {
    match text(&block["type"]) {
        "text" => reply.completion.text.push_str(text(&block["text"])),
        "tool_use" => {
            let call = ToolCall {
                name: text(&block["name"]).into(),
                arguments: block["input"].to_string(),
            };
            reply.tool_calls.insert(index, call);
        }
        _ => {}
    }
}

fn extend_block(reply: &mut PartialReply, index: u64, delta: &Value) {
    reply.completion.text.push_str(text(&delta["text"]));
    let more = text(&delta["partial_json"]);
    if let Some(call) = reply.tool_calls.get_mut(&index).filter(|_| !more.is_empty()) {
        // A streamed call starts with an empty input, which its deltas replace.
        if call.arguments == "{}" {
            call.arguments.clear();
        }
        call.arguments.push_str(more);
    }
}

/// Counts are cumulative, and each event repeats only some of them.
fn overwrite_usage(reply: &mut PartialReply, usage: &Value) {
    let given = usage.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    reply.usage.extend(given.map(|(name, value)| (name.clone(), value.clone())));

    let field = |name| reply.usage.get(name).unwrap_or(&Value::Null);
    let written = count(field("cache_creation_input_tokens"));
    let cache_write_1h = count(&field("cache_creation")["ephemeral_1h_input_tokens"]).min(written);
    let totals = field("input_tokens").as_u64().zip(field("output_tokens").as_u64());
    reply.completion.usage = totals.map(|(input, output)| Usage {
        input,
        output,
        cache_read: count(field("cache_read_input_tokens")),
        cache_write: written - cache_write_1h,
        cache_write_1h,
    });
}
