//! Replies in Chat Completions.

use serde_json::Value;

use crate::{
    EventKind, Incomplete,
    json::{count, list, text},
    partial::{PartialReply, check_error},
};

/// Reasons to finish that are the provider's failure: OpenRouter's, Z.ai's and DeepSeek's.
const FAILURES: [&str; 3] = ["error", "network_error", "insufficient_system_resource"];

/// Those that are a filter's: OpenAI's and Z.ai's. Gemini adds its cause after the first.
const FILTERS: [&str; 2] = ["content_filter", "sensitive"];

pub(super) fn read_plain(reply: &mut PartialReply, body: &Value) -> Result<(), Incomplete> {
    absorb(reply, body, "message")?;
    // A filter may leave out the whole message.
    let is_whole = body["choices"][0]["message"].is_object() || reply.completion.refused;
    if is_whole { Ok(()) } else { Err(Incomplete::Malformed) }
}

pub(super) fn read_event(
    reply: &mut PartialReply,
    _: &[u8],
    data: &[u8],
) -> Result<EventKind, Incomplete> {
    if data.starts_with(b"[DONE]") {
        return Ok(EventKind::Closing);
    }
    let chunk = reply.parse(data)?;
    absorb(reply, &chunk, "delta")?;
    let only_usage = list(&chunk["choices"]).is_empty() && chunk["usage"].is_object();
    Ok(if only_usage { EventKind::Usage } else { EventKind::Content })
}

/// A whole message reads like a single delta.
fn absorb(reply: &mut PartialReply, object: &Value, part: &str) -> Result<(), Incomplete> {
    reply.identify(object);
    reply.take_mode("service_tier", object);
    for choice in list(&object["choices"]) {
        let reason = text(&choice["finish_reason"]);
        check_error(&choice["error"])?;
        if FAILURES.contains(&reason) {
            return Err(Incomplete::Reported(format!("it finished with the reason {reason:?}")));
        }
        reply.take_usage(&choice["usage"]);
        if count(&choice["index"]) == 0 {
            reply.is_finished |= !reason.is_empty();
            reply.completion.refused |= FILTERS.iter().any(|filter| reason.starts_with(filter));
            take_message(reply, &choice[part]);
        }
    }
    reply.take_usage(&object["x_groq"]["usage"]);
    reply.take_usage(&object["usage"]);
    Ok(())
}

fn take_message(reply: &mut PartialReply, message: &Value) {
    let completion = &mut reply.completion;
    reply.has_refusal |= !text(&message["refusal"]).is_empty();
    completion.text.push_str(text(&message["content"]));
    for part in list(&message["content"]) {
        match part["type"].as_str() {
            Some("text" | "output_text") | None => {
                completion.text.push_str(part.as_str().unwrap_or(text(&part["text"])))
            }
            Some("refusal") => reply.has_refusal = true,
            Some(_) => {}
        }
    }

    for (position, call) in (0..).zip(list(&message["tool_calls"])) {
        let known = reply.tool_calls.entry(call["index"].as_u64().unwrap_or(position)).or_default();
        let (name, arguments) = match call.get("custom").filter(|it| it.is_object()) {
            Some(custom) => (text(&custom["name"]), &custom["input"]),
            None => (text(&call["function"]["name"]), &call["function"]["arguments"]),
        };
        // Some servers repeat the name in every chunk, and others send it in pieces.
        if name != known.name {
            known.name.push_str(name);
        }
        match arguments {
            Value::Object(_) => known.arguments = arguments.to_string(),
            piece => known.arguments.push_str(text(piece)),
        }
    }
}
