use earnest_service::unix_time;
use serde_json::{Value, json};

use super::id;
use crate::model::{ModelReply, Request};

pub(super) fn plain(request: &Request, reply: &ModelReply) -> Value {
    let mut message = json!({"role": "assistant", "content": reply.text, "refusal": null});
    if let Some(name) = &reply.tool {
        message["content"] = Value::Null;
        message["tool_calls"] = json!([tool_call(name, &reply.text)]);
    }
    let choice =
        json!({"index": 0, "message": message, "logprobs": null, "finish_reason": finish(reply)});
    let mut body = envelope(request, "chat.completion");
    body["choices"] = json!([choice]);
    body["usage"] = usage(request, reply);
    body
}

pub(super) fn events(request: &Request, reply: &ModelReply) -> Vec<String> {
    let mut chunk = envelope(request, "chat.completion.chunk");
    let mut events = Vec::new();
    let mut send = |delta: Value, finish: Option<&str>| {
        chunk["choices"] = json!([{"index": 0, "delta": delta, "finish_reason": finish}]);
        events.push(format!("data: {chunk}\n\n"));
    };

    if let Some(name) = &reply.tool {
        let mut call = tool_call(name, "");
        call["index"] = 0.into();
        send(json!({"role": "assistant", "content": null, "tool_calls": [call]}), None);
        for piece in reply.pieces() {
            send(json!({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}), None);
        }
    } else {
        send(json!({"role": "assistant", "content": ""}), None);
        reply.pieces().for_each(|piece| send(json!({"content": piece}), None));
    }
    send(json!({}), Some(finish(reply)));

    if request.body["stream_options"]["include_usage"] == true {
        chunk["choices"] = json!([]);
        chunk["usage"] = usage(request, reply);
        events.push(format!("data: {chunk}\n\n"));
    }
    events.push("data: [DONE]\n\n".to_owned());
    events
}

fn envelope(request: &Request, object: &str) -> Value {
    json!({"id": id("chatcmpl-"), "object": object, "created": unix_time(), "model": request.body["model"]})
}

fn tool_call(name: &str, arguments: &str) -> Value {
    json!({"id": id("call_"), "type": "function", "function": {"name": name, "arguments": arguments}})
}

fn finish(reply: &ModelReply) -> &'static str {
    match reply.tool {
        _ if reply.hit_limit => "length",
        Some(_) => "tool_calls",
        None => "stop",
    }
}

fn usage(request: &Request, reply: &ModelReply) -> Value {
    json!({
        "prompt_tokens": request.input_tokens,
        "completion_tokens": reply.output_tokens(),
        "total_tokens": request.input_tokens + reply.output_tokens(),
        "prompt_tokens_details": {"cached_tokens": 0},
        "completion_tokens_details": {"reasoning_tokens": reply.thinking_tokens()},
    })
}
