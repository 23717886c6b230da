//! Replies in OpenAI's Chat Completions.

use serde_json::Value;

use super::{EventKind, Incomplete, count, list, reader::Reply, text, usage_with_cache_inside};

pub(super) fn plain(reply: &mut Reply, body: &Value) -> Result<(), Incomplete> {
    if !body["choices"][0]["message"].is_object() {
        return Err(Incomplete::Malformed);
    }
    absorb(reply, body, "message");
    Ok(())
}

pub(super) fn event(reply: &mut Reply, chunk: &Value) -> EventKind {
    absorb(reply, chunk, "delta");
    if list(&chunk["choices"]).is_empty() && chunk["usage"].is_object() {
        EventKind::Usage
    } else {
        EventKind::Content
    }
}

/// A whole message reads like a single delta.
fn absorb(reply: &mut Reply, object: &Value, part: &str) {
    let completion = &mut reply.completion;
    if completion.id.is_empty() {
        completion.id = text(&object["id"]).into();
    }
    completion.usage =
        usage_with_cache_inside(&object["usage"], "prompt_tokens", "completion_tokens")
            .or(completion.usage);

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
