//! Replies in Responses.

use serde_json::Value;

use crate::{
    EventKind, Incomplete, ToolCall,
    json::{count, list, text},
    partial::{PartialReply, check_error},
};

pub(super) fn read_plain(reply: &mut PartialReply, response: &Value) -> Result<(), Incomplete> {
    check_error(&response["error"])?;
    // `incomplete` is a reply that reached its token limit or a filter: whole, and billed.
    if !matches!(text(&response["status"]), "completed" | "incomplete") {
        return Err(Incomplete::Malformed);
    }
    take_head(reply, response);
    reply.take_mode("service_tier", response);
    reply.take_mode("mode", &response["reasoning"]);
    reply.completion.refused |= response["incomplete_details"]["reason"] == "content_filter";
    reply.completion.stored.extend(response["id"].as_str().map(Into::into));

    // The end of a stream should repeat its items, and at some gateways it leaves them out.
    let mut repeated = PartialReply::default();
    (0..)
        .zip(list(&response["output"]))
        .for_each(|(index, item)| take_item(&mut repeated, index, item));
    let (known, last) = (&mut reply.completion, repeated.completion);
    let texts = [last.text, std::mem::take(&mut known.text), std::mem::take(&mut reply.draft)];
    known.text = texts.into_iter().find(|text| !text.is_empty()).unwrap_or_default();
    reply.has_refusal |= repeated.has_refusal;
    known.tool_uses.extend(last.tool_uses);
    known.stored.extend(last.stored);
    known.stored.sort_unstable();
    known.stored.dedup();
    if !repeated.tool_calls.is_empty() {
        reply.tool_calls = repeated.tool_calls;
    }
    Ok(())
}

pub(super) fn read_event(
    reply: &mut PartialReply,
    name: &[u8],
    data: &[u8],
) -> Result<EventKind, Incomplete> {
    if data.starts_with(b"[DONE]") {
        return Err(Incomplete::Cut);
    }
    let event = reply.parse(data)?;
    let response = &event["response"];
    match event["type"].as_str().map_or(name, str::as_bytes) {
        b"response.completed" | b"response.incomplete" => {
            return read_plain(reply, response).map(|()| EventKind::Closing);
        }
        b"response.failed" => return Err(Incomplete::Reported(response["error"].to_string())),
        b"error" => return Err(Incomplete::Reported(event["message"].to_string())),
        b"response.output_text.delta" => reply.draft.push_str(text(&event["delta"])),
        b"response.refusal.delta" => reply.has_refusal = true,
        b"response.output_item.done" => {
            take_item(reply, count(&event["output_index"]), &event["item"])
        }
        _ => take_head(reply, response),
    }
    Ok(EventKind::Content)
}

fn take_head(reply: &mut PartialReply, response: &Value) {
    reply.identify(response);
    reply.take_usage(&response["usage"]);
}

fn take_item(reply: &mut PartialReply, index: u64, item: &Value) {
    reply
        .completion
        .stored
        .extend(["id", "container_id"].iter().filter_map(|id| Some(item[id].as_str()?.into())));
    let call = |arguments| ToolCall {
        name: text(&item["name"]).into(),
        arguments: text(&item[arguments]).into(),
    };
    match text(&item["type"]) {
        "message" => {
            reply.completion.text.push_str(text(&item["content"]));
            for part in list(&item["content"]) {
                reply.completion.text.push_str(text(&part["text"]));
                reply.has_refusal |= part["type"] == "refusal";
            }
        }
        "function_call" => drop(reply.tool_calls.insert(index, call("arguments"))),
        "custom_tool_call" => drop(reply.tool_calls.insert(index, call("input"))),
        // Only a search is billed, and not the opening or reading of a page that it found.
        "web_search_call" if !matches!(text(&item["action"]["type"]), "" | "search") => {}
        kind if item["status"] != "failed" => {
            kind.strip_suffix("_call").into_iter().for_each(|tool| reply.count_use(tool))
        }
        _ => {}
    }
}
