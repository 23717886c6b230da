use serde_json::{Value, json};

use super::{id, named};
use crate::model::{ModelReply, Request};

const SIGNATURE: &str = "c2ltdWxhdGVk";

pub(super) fn plain(request: &Request, reply: &ModelReply) -> Value {
    let thinking = reply.thinking.iter().map(|text| thinking_block(text, SIGNATURE));
    let mut message = opening(request);
    message["content"] = thinking.chain([answer_block(reply, &reply.text)]).collect();
    message["stop_reason"] = stop_reason(reply).into();
    message["usage"]["output_tokens"] = reply.output_tokens().into();
    message
}

pub(super) fn events(request: &Request, reply: &ModelReply) -> Vec<String> {
    let mut blocks = Vec::new();
    if let Some(text) = &reply.thinking {
        let deltas = vec![
            json!({"type": "thinking_delta", "thinking": text}),
            json!({"type": "signature_delta", "signature": SIGNATURE}),
        ];
        blocks.push((thinking_block("", ""), deltas));
    }
    let delta = |piece| match reply.tool {
        Some(_) => json!({"type": "input_json_delta", "partial_json": piece}),
        None => json!({"type": "text_delta", "text": piece}),
    };
    blocks.push((answer_block(reply, ""), reply.pieces().map(delta).collect()));

    let mut events = Vec::new();
    let mut send = |event| events.push(named(&event));
    send(json!({"type": "message_start", "message": opening(request)}));
    send(json!({"type": "ping"}));
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        send(json!({"type": "content_block_start", "index": index, "content_block": block}));
        for delta in deltas {
            send(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        send(json!({"type": "content_block_stop", "index": index}));
    }
    send(json!({
        "type": "message_delta",
        "delta": {"stop_reason": stop_reason(reply), "stop_sequence": null},
        "usage": {"output_tokens": reply.output_tokens()},
    }));
    send(json!({"type": "message_stop"}));
    events
}

/// The message before it has any content.
fn opening(request: &Request) -> Value {
    json!({
        "id": id("msg_"), "type": "message", "role": "assistant", "model": request.body["model"],
        "content": [], "stop_reason": null, "stop_sequence": null,
        "usage": {
            "input_tokens": request.input_tokens, "output_tokens": 1,
            "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0,
        },
    })
}

fn thinking_block(text: &str, signature: &str) -> Value {
    json!({"type": "thinking", "thinking": text, "signature": signature})
}

fn answer_block(reply: &ModelReply, text: &str) -> Value {
    let Some(name) = &reply.tool else { return json!({"type": "text", "text": text}) };
    let input = serde_json::from_str(text).unwrap_or_else(|_| json!({}));
    json!({"type": "tool_use", "id": id("toolu_"), "name": name, "input": input})
}

fn stop_reason(reply: &ModelReply) -> &'static str {
    match reply.tool {
        _ if reply.hit_limit => "max_tokens",
        Some(_) => "tool_use",
        None => "end_turn",
    }
}
