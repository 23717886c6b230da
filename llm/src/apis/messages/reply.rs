//! Replies in Messages.

use serde_json::Value;

use crate::{
    EventKind, Incomplete, ToolCall, Usage,
    json::{count, list, text},
    partial::PartialReply,
};

pub(super) fn read_plain(reply: &mut PartialReply, message: &Value) -> Result<(), Incomplete> {
    message["content"].as_array().ok_or(Incomplete::Malformed)?;
    start_message(reply, message);
    Ok(())
}

pub(super) fn read_event(
    reply: &mut PartialReply,
    name: &[u8],
    data: &[u8],
) -> Result<EventKind, Incomplete> {
    // The official SDKs go by an event's name, and skip what they do not know unread.
    let is_read =
        [&b"message_"[..], b"content_block_", b"error"].iter().any(|it| name.starts_with(it));
    let event = match reply.parse(data) {
        Err(Incomplete::Malformed) if !is_read => return Ok(EventKind::Content),
        event => event?,
    };
    let index = count(&event["index"]);
    match event["type"].as_str().map_or(name, str::as_bytes) {
        b"message_start" => start_message(reply, &event["message"]),
        b"content_block_start" => take_block(reply, index, &event["content_block"]),
        b"content_block_delta" => extend_block(reply, index, &event["delta"]),
        b"message_delta" => {
            take_usage(reply, &event["usage"]);
            take_stop(reply, &event["delta"]["stop_reason"]);
        }
        b"message_stop" => return Ok(EventKind::Closing),
        b"error" => return Err(Incomplete::Reported(event.to_string())),
        _ => {}
    }
    Ok(EventKind::Content)
}

/// The top level counts the passes that wrote the message. It leaves out those that did other work,
/// such as summarising the conversation, which are billed too.
pub(super) fn read_usage(usage: &Value) -> Vec<Usage> {
    let Some(total) = read_pass(usage) else { return Vec::new() };
    let is_message = |pass: &&Value| matches!(text(&pass["type"]), "message" | "fallback_message");
    let (messages, others): (Vec<_>, Vec<_>) =
        list(&usage["iterations"]).iter().partition(is_message);
    let mut passes: Vec<_> = messages.into_iter().filter_map(read_pass).collect();
    let listed = passes.iter().copied().fold(Usage::default(), Usage::plus);
    if passes.is_empty() || listed.all_input() < total.all_input() || listed.output < total.output {
        passes = vec![total];
    }
    passes.extend(others.into_iter().filter_map(read_pass));
    passes
}

fn read_pass(usage: &Value) -> Option<Usage> {
    let [short, long] = ["ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens"]
        .map(|life| count(&usage["cache_creation"][life]));
    let written = count(&usage["cache_creation_input_tokens"]).max(short.saturating_add(long));
    Some(Usage {
        input: usage["input_tokens"].as_u64()?,
        output: usage["output_tokens"].as_u64()?,
        cache_read: count(&usage["cache_read_input_tokens"]),
        cache_write: written - long,
        cache_write_1h: long,
        cache_write_12h: 0,
    })
}

fn start_message(reply: &mut PartialReply, message: &Value) {
    reply.identify(message);
    reply.completion.stored = message["id"].as_str().map(Into::into).into_iter().collect();
    take_usage(reply, &message["usage"]);
    take_stop(reply, &message["stop_reason"]);
    (0..).zip(list(&message["content"])).for_each(|(index, block)| take_block(reply, index, block));
}

fn take_usage(reply: &mut PartialReply, usage: &Value) {
    reply.take_usage(usage);
    for field in ["service_tier", "speed", "inference_geo"] {
        reply.take_mode(field, usage);
    }
}

fn take_stop(reply: &mut PartialReply, reason: &Value) {
    reply.is_finished |= !text(reason).is_empty();
    reply.completion.refused |= reason == "refusal";
}

fn take_block(reply: &mut PartialReply, index: u64, block: &Value) {
    if block["type"] == "server_tool_use" {
        let tool = text(&block["name"]);
        reply.count_use(if tool.ends_with("code_execution") { "code_execution" } else { tool });
    }
    start_block(reply, index, block);
}

// Version 1 reads blocks with these two as well.

pub(crate) fn start_block(reply: &mut PartialReply, index: u64, block: &Value) {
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

pub(crate) fn extend_block(reply: &mut PartialReply, index: u64, delta: &Value) {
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
