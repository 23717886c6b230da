//! Replies in OpenAI's Responses.

use serde_json::{Value, json};

use super::{EventKind, Incomplete, ToolCall, list, reader::Reply, text, usage_with_cache_inside};

pub(super) fn plain(reply: &mut Reply, response: &Value) -> Result<(), Incomplete> {
    // `incomplete` is a reply that reached its token limit: whole, and billed.
    if !matches!(text(&response["status"]), "completed" | "incomplete") {
        return Err(Incomplete::Malformed);
    }
    reply.completion.id = text(&response["id"]).into();
    let parts = [response].into_iter().chain(list(&response["output"]));
    reply.completion.stored = parts.filter_map(|part| Some(part["id"].as_str()?.into())).collect();
    reply.completion.usage =
        usage_with_cache_inside(&response["usage"], "input_tokens", "output_tokens");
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
pub(super) fn event(reply: &mut Reply, event: &Value) -> Result<EventKind, Incomplete> {
    match text(&event["type"]) {
        "response.completed" | "response.incomplete" => {
            plain(reply, &event["response"]).map(|()| EventKind::Closing)
        }
        "response.failed" => Err(Incomplete::Reported(event["response"]["error"].to_string())),
        "error" => Err(Incomplete::Reported(event["message"].to_string())),
        _ => Ok(EventKind::Content),
    }
}

/// Codex stops at `response.failed`; the official SDKs raise only on a top-level `error`.
pub(super) fn error_events(error: &Value) -> String {
    let failed = json!({
        "type": "response.failed",
        "response": {"object": "response", "status": "failed", "output": [], "error": error},
    });
    let nested = json!({"type": "error", "error": error});
    format!("event: response.failed\ndata: {failed}\n\nevent: error\ndata: {nested}\n\n")
}
