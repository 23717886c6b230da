//! The fields that version 1 knew to be billed or stored. It passed every other.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::{
    Ask, InvalidRequest,
    json::{list, text},
};

/// Top-level fields that switch on something billed apart from tokens.
const EXTRA_FIELDS: [&str; 8] = [
    "mcp_servers",
    "web_search_options",
    "audio",
    "prediction",
    "plugins",
    "models",
    "background",
    "inference_geo",
];

/// Tools that the agent runs itself. Anthropic's have a date after the name.
const CLIENT_TOOLS: [&str; 9] = [
    "function",
    "custom",
    "namespace",
    "local_shell",
    "apply_patch",
    "bash",
    "text_editor",
    "computer",
    "memory",
];

/// Content whose size in tokens has nothing to do with its size in bytes.
const MEDIA: [&str; 7] =
    ["image", "image_url", "input_image", "document", "file", "input_file", "input_audio"];

/// The fields below the top level that decide a price, or name something stored.
const READ_WITHIN: [&str; 14] = [
    "include_usage",
    "type",
    "id",
    "role",
    "content",
    "encrypted_content",
    "source",
    "file",
    "file_id",
    "file_ids",
    "vector_store_ids",
    "container",
    "output",
    "audio",
];

/// The fields of the agent's own tool that hold an object.
const TOOL_OBJECTS: [&str; 7] = [
    "function",
    "custom",
    "parameters",
    "input_schema",
    "output_schema",
    "format",
    "cache_control",
];

pub(crate) fn survey(ask: &mut Ask, body: &Value) -> Result<(), InvalidRequest> {
    // Servers written in Go match field names whatever their case.
    let mut fields = body.as_object().into_iter().flat_map(Map::keys);
    if let Some(field) = fields.find(|field| !field.is_ascii() || **field != field.to_lowercase()) {
        return Err(InvalidRequest::Spelling(field.clone()));
    }

    ask.features = extras(body);
    for field in ["previous_response_id", "conversation", "container", "prompt"] {
        ask.note_stored(&body[field]);
    }
    check_spelling(&body["stream_options"])?;
    for tool in list(&body["tools"]) {
        [tool, &tool["container"]].into_iter().try_for_each(check_spelling)?;
        // A container is named by a string, or is a new one that may list files.
        let container = &tool["container"];
        let ids = list(&tool["vector_store_ids"]).iter().chain(list(&container["file_ids"]));
        ids.chain(container.is_string().then_some(container)).for_each(|id| ask.note_stored(id));
    }
    for field in ["messages", "system", "input"] {
        scan_content(ask, &body[field])?;
    }
    ask.expands |= !ask.features.is_empty();
    Ok(())
}

/// Walks messages and their blocks, but not tool arguments, which are the agent's own data.
fn scan_content(ask: &mut Ask, content: &Value) -> Result<(), InvalidRequest> {
    check_spelling(content)?;
    match content {
        Value::Array(parts) => parts.iter().try_for_each(|part| scan_content(ask, part)),
        Value::Object(part) => {
            let kind = text(&content["type"]);
            ask.expands |= MEDIA.contains(&kind) || part.contains_key("encrypted_content");
            ask.note_stored(&content["file_id"]);
            ask.note_stored(&content["audio"]);
            // An item that is only an id is fetched from the account.
            let by_reference = match kind {
                "item_reference" | "image_generation_call" => true,
                "reasoning" => content["encrypted_content"].is_null(),
                "" => !part.contains_key("role"),
                _ => false,
            };
            if by_reference {
                ask.note_stored(&content["id"]);
            }
            ["content", "source", "file", "output"]
                .into_iter()
                .try_for_each(|field| scan_content(ask, &content[field]))
        }
        _ => Ok(()),
    }
}

/// Refuses a key that a server written in Go would take for one of [`READ_WITHIN`].
fn check_spelling(object: &Value) -> Result<(), InvalidRequest> {
    let passes_for =
        |key: &String, read: &str| key != read && key.to_uppercase() == read.to_uppercase();
    let mut keys = object.as_object().into_iter().flat_map(Map::keys);
    let unusual = |key: &&String| !key.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'_'));
    match keys.find(|key| unusual(key) && READ_WITHIN.iter().any(|read| passes_for(key, read))) {
        Some(key) => Err(InvalidRequest::Spelling(key.clone())),
        None => Ok(()),
    }
}

fn extras(body: &Value) -> BTreeSet<String> {
    let fields =
        EXTRA_FIELDS.into_iter().filter(|&field| !body[field].is_null() && body[field] != false);
    let tools = list(&body["tools"])
        .iter()
        .flat_map(kinds)
        .map(|kind| kind.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_'))
        .filter(|kind| !CLIENT_TOOLS.contains(kind));
    let tiers = [text(&body["service_tier"]), text(&body["speed"])].into_iter().filter(|tier| {
        !["", "auto", "default", "flex", "standard", "standard_only"].contains(tier)
    });
    fields.chain(tools).chain(tiers).map(str::to_owned).collect()
}

/// A tool's type. In one that looks like the agent's own, gateways take any other object, such as
/// `googleSearch`, for a tool of the provider's.
fn kinds(tool: &Value) -> impl Iterator<Item = &str> {
    let kind = tool["type"].as_str();
    let fields = tool.as_object().filter(|_| matches!(kind, None | Some("function" | "custom")));
    let is_bare = kind.is_none() && tool["name"].is_null();
    let others =
        fields.into_iter().flatten().filter(move |(_, value)| is_bare || value.is_object());
    others.map(|(name, _)| name.as_str()).filter(|name| !TOOL_OBJECTS.contains(name)).chain(kind)
}
