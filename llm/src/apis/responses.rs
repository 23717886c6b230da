//! OpenAI's Responses.

use serde_json::{Value, json};

use super::{Dialect, Reasoning, openai};
use crate::{
    EventKind, Incomplete, ToolCall,
    json::{list, text},
    reader::{PartialReply, parse},
};

pub(super) const DIALECT: Dialect = Dialect {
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
    read_plain,
    read_event,
    error_body: openai::error_body,
    error_events,
};

const CONTAINED_FIELDS: &str =
    "input instructions max_output_tokens reasoning text include truncation client_metadata";

fn read_plain(reply: &mut PartialReply, response: &Value) -> Result<(), Incomplete> {
    // `incomplete` is a reply that reached its token limit: whole, and billed.
    if !matches!(text(&response["status"]), "completed" | "incomplete") {
        return Err(Incomplete::Malformed);
    }
    reply.completion.id = text(&response["id"]).into();
    let parts = [response].into_iter().chain(list(&response["output"]));
    reply.completion.stored = parts.filter_map(|part| Some(part["id"].as_str()?.into())).collect();
    reply.completion.usage = openai::usage(&response["usage"], "input_tokens", "output_tokens");
    for (index, item) in (0..).zip(list(&response["output"])) {
        match text(&item["type"]) {
            "message" => {
                reply
                    .completion
                    .text
                    .extend(list(&item["content"]).iter().map(|part| text(&part["text"])));
            }
            "function_call" => {
                let (name, arguments) =
                    (text(&item["name"]).into(), text(&item["arguments"]).into());
                reply.tool_calls.insert(index, ToolCall { name, arguments });
            }
            _ => {}
        }
    }
    Ok(())
}

/// The closing event repeats the whole response, so the deltas need no reading.
fn read_event(reply: &mut PartialReply, data: &[u8]) -> Result<EventKind, Incomplete> {
    let event = parse(data)?;
    match text(&event["type"]) {
        "response.completed" | "response.incomplete" => {
            read_plain(reply, &event["response"]).map(|()| EventKind::Closing)
        }
        "response.failed" => Err(Incomplete::Reported(event["response"]["error"].to_string())),
        "error" => Err(Incomplete::Reported(event["message"].to_string())),
        _ => Ok(EventKind::Content),
    }
}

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
