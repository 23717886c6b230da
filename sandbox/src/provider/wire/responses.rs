use earnest_service::unix_time;
use serde_json::{Value, json};

use super::{id, named};
use crate::model::{ModelReply, Request};

pub(super) fn plain(request: &Request, reply: &ModelReply) -> Value {
    let status = if reply.hit_limit { "incomplete" } else { "completed" };
    let reasoning = reply.thinking.iter().map(|text| {
        let summary = json!([{"type": "summary_text", "text": text}]);
        json!({"id": id("rs_"), "type": "reasoning", "summary": summary})
    });
    let answer = match &reply.tool {
        Some(name) => json!({
            "id": id("fc_"), "type": "function_call", "status": status,
            "call_id": id("call_"), "name": name, "arguments": reply.text,
        }),
        None => json!({
            "id": id("msg_"), "type": "message", "status": status,
            "role": "assistant", "content": [text_part(&reply.text)],
        }),
    };
    let given = |field, default| request.body.get(field).cloned().unwrap_or(default);
    json!({
        "id": id("resp_"), "object": "response", "created_at": unix_time(), "status": status,
        "error": null,
        "incomplete_details": reply.hit_limit.then(|| json!({"reason": "max_output_tokens"})),
        "model": request.body["model"],
        "output": reasoning.chain([answer]).collect::<Value>(),
        "parallel_tool_calls": given("parallel_tool_calls", json!(true)),
        "tool_choice": given("tool_choice", json!("auto")),
        "tools": given("tools", json!([])),
        "usage": {
            "input_tokens": request.input_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": reply.output_tokens(),
            "output_tokens_details": {"reasoning_tokens": reply.thinking_tokens()},
            "total_tokens": request.input_tokens + reply.output_tokens(),
        },
    })
}

pub(super) fn events(request: &Request, reply: &ModelReply) -> Vec<String> {
    let whole = plain(request, reply);
    let mut events = Vec::new();
    let mut send = |kind: &str, mut event: Value| {
        event["type"] = format!("response.{kind}").into();
        event["sequence_number"] = events.len().into();
        events.push(named(&event));
    };

    let unfinished =
        json!({"status": "in_progress", "output": [], "usage": null, "incomplete_details": null});
    let started = json!({"response": with(&whole, unfinished)});
    send("created", started.clone());
    send("in_progress", started);

    for (index, item) in whole["output"].as_array().into_iter().flatten().enumerate() {
        let added = |empty| json!({"output_index": index, "item": with(item, empty)});
        let at = json!({"item_id": item["id"], "output_index": index});
        match item["type"].as_str() {
            Some("message") => {
                let at = with(&at, json!({"content_index": 0}));
                send("output_item.added", added(json!({"status": "in_progress", "content": []})));
                send("content_part.added", with(&at, json!({"part": text_part("")})));
                for piece in reply.pieces() {
                    send("output_text.delta", with(&at, json!({"delta": piece, "logprobs": []})));
                }
                send("output_text.done", with(&at, json!({"text": reply.text, "logprobs": []})));
                send("content_part.done", with(&at, json!({"part": item["content"][0]})));
            }
            Some("function_call") => {
                send("output_item.added", added(json!({"status": "in_progress", "arguments": ""})));
                for piece in reply.pieces() {
                    send("function_call_arguments.delta", with(&at, json!({"delta": piece})));
                }
                let call = json!({"name": item["name"], "arguments": reply.text});
                send("function_call_arguments.done", with(&at, call));
            }
            _ => send("output_item.added", added(json!({"summary": []}))),
        }
        send("output_item.done", json!({"output_index": index, "item": item}));
    }

    send(if reply.hit_limit { "incomplete" } else { "completed" }, json!({"response": whole}));
    events
}

fn text_part(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": []})
}

/// `object` with the fields of `changes`.
fn with(object: &Value, changes: Value) -> Value {
    let mut object = object.clone();
    if let (Value::Object(fields), Value::Object(changes)) = (&mut object, changes) {
        fields.extend(changes);
    }
    object
}
