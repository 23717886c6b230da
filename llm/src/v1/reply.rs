//! How version 1 read replies.

use serde_json::Value;

use crate::{
    Api, EventKind, Incomplete, ToolCall, Usage,
    apis::messages::reply::{extend_block, start_block},
    json::{count, lenient, list, text},
    partial::PartialReply,
};

pub(crate) fn read_plain(
    api: Api,
    reply: &mut PartialReply,
    body: &[u8],
) -> Result<(), Incomplete> {
    let body = parse(body)?;
    match api {
        Api::Chat if body["choices"][0]["message"].is_object() => absorb(reply, &body, "message"),
        Api::Chat | Api::Embeddings => return Err(Incomplete::Malformed),
        Api::Messages => {
            let blocks = body["content"].as_array().ok_or(Incomplete::Malformed)?;
            start_message(reply, &body);
            (0..).zip(blocks).for_each(|(index, block)| start_block(reply, index, block));
        }
        Api::Responses => read_response(reply, &body)?,
    }
    Ok(())
}

pub(crate) fn read_event(
    api: Api,
    reply: &mut PartialReply,
    data: &[u8],
) -> Result<EventKind, Incomplete> {
    if api == Api::Chat && data == b"[DONE]" {
        return Ok(EventKind::Closing);
    }
    let event = parse(data)?;
    let index = count(&event["index"]);
    match (api, text(&event["type"])) {
        (Api::Chat, _) => {
            absorb(reply, &event, "delta");
            if list(&event["choices"]).is_empty() && event["usage"].is_object() {
                return Ok(EventKind::Usage);
            }
        }
        (Api::Messages, "message_start") => start_message(reply, &event["message"]),
        (Api::Messages, "content_block_start") => {
            start_block(reply, index, &event["content_block"])
        }
        (Api::Messages, "content_block_delta") => extend_block(reply, index, &event["delta"]),
        (Api::Messages, "message_delta") => overwrite_usage(reply, &event["usage"]),
        (Api::Messages, "message_stop") => return Ok(EventKind::Closing),
        (Api::Responses, "response.completed" | "response.incomplete") => {
            return read_response(reply, &event["response"]).map(|()| EventKind::Closing);
        }
        (Api::Responses, "response.failed") => {
            return Err(Incomplete::Reported(event["response"]["error"].to_string()));
        }
        (Api::Responses, "error") => {
            return Err(Incomplete::Reported(event["message"].to_string()));
        }
        _ => {}
    }
    Ok(EventKind::Content)
}

fn parse(json: &[u8]) -> Result<Value, Incomplete> {
    let value = lenient::parse(json).ok_or(Incomplete::Malformed)?;
    match &value["error"] {
        Value::Null => Ok(value),
        error => Err(Incomplete::Reported(error.to_string())),
    }
}

/// A whole Chat message reads like a single delta.
fn absorb(reply: &mut PartialReply, object: &Value, part: &str) {
    let completion = &mut reply.completion;
    if completion.id.is_empty() {
        completion.id = text(&object["id"]).into();
    }
    completion.usage =
        usage(&object["usage"], "prompt_tokens", "completion_tokens").or(completion.usage);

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

fn start_message(reply: &mut PartialReply, message: &Value) {
    reply.completion.id = text(&message["id"]).into();
    overwrite_usage(reply, &message["usage"]);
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
        cache_write_12h: 0,
    });
}

fn read_response(reply: &mut PartialReply, response: &Value) -> Result<(), Incomplete> {
    // `incomplete` is a reply that reached its token limit: whole, and billed.
    if !matches!(text(&response["status"]), "completed" | "incomplete") {
        return Err(Incomplete::Malformed);
    }
    reply.completion.id = text(&response["id"]).into();
    let parts = [response].into_iter().chain(list(&response["output"]));
    reply.completion.stored = parts.filter_map(|part| Some(part["id"].as_str()?.into())).collect();
    reply.completion.usage = usage(&response["usage"], "input_tokens", "output_tokens");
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

/// OpenAI's two APIs count cached tokens inside the input.
fn usage(usage: &Value, input: &str, output: &str) -> Option<Usage> {
    let details = &usage[format!("{input}_details")];
    let cache_read = count(&details["cached_tokens"]);
    let cache_write = count(&details["cache_write_tokens"]);
    Some(Usage {
        input: usage[input].as_u64()?.saturating_sub(cache_read).saturating_sub(cache_write),
        output: usage[output].as_u64()?,
        cache_read,
        cache_write,
        ..Usage::default()
    })
}
