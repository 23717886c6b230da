//! What a request body asks for, as far as price and the seller's account are concerned.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::{
    Api,
    json::{list, strict, text},
};

/// The parts of a request that decide what it costs and what it can reach.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ask {
    /// The model.
    pub model: String,
    /// The reasoning settings, as text that is equal when they are.
    pub effort: String,
    /// Whether the reply is to be streamed.
    pub streamed: bool,
    /// Whether the reply will carry usage. A Chat stream does so only when asked.
    pub reports_usage: bool,
    /// The limit on each choice's output tokens.
    pub max_output: Option<u64>,
    /// How many choices the model is to write.
    pub choices: u64,
    /// How many log probabilities are to come with each token.
    pub logprobs: u64,
    /// Whether the input can hold more tokens than the body has bytes, as with an image.
    pub expands: bool,
    /// Features that the upstream bills apart from tokens, such as its own tools.
    pub extras: BTreeSet<String>,
    /// Ids of things stored in the seller's account.
    pub stored: BTreeSet<String>,
}

/// Why a body is not a request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidRequest {
    /// The body does not parse.
    #[error("the body is not valid JSON: {0}")]
    Json(String),
    /// A field is missing or of the wrong type.
    #[error("the body's {0:?} must be {1}")]
    Field(&'static str, &'static str),
    /// A field that some servers would read as another.
    #[error("the body's field {0:?} must be in lower-case ASCII")]
    Spelling(String),
    /// The route's graph cannot start on the body.
    #[error("the route cannot use the body: {0}")]
    Graph(String),
}

/// Generous guesses at what a reply takes for each token: as text, as an event of its own, and for
/// each log probability.
const TOKEN_BYTES: u64 = 16;
const EVENT_BYTES: u64 = 400;
const LOGPROB_BYTES: u64 = 150;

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

impl Ask {
    /// Reads a request to `api`.
    pub fn read(api: Api, body: &[u8]) -> Result<Self, InvalidRequest> {
        let body = strict::parse(body).map_err(|error| InvalidRequest::Json(error.to_string()))?;
        let model =
            body["model"].as_str().ok_or(InvalidRequest::Field("model", "a model's name"))?;
        // Servers written in Go match field names whatever their case.
        let mut fields = body.as_object().into_iter().flat_map(Map::keys);
        if let Some(field) =
            fields.find(|field| !field.is_ascii() || **field != field.to_lowercase())
        {
            return Err(InvalidRequest::Spelling(field.clone()));
        }

        let streamed = optional(&body, "stream", "true or false", Value::as_bool)?.unwrap_or(false);
        let whole_number = |field| optional(&body, field, "a whole number", Value::as_u64);
        let limits = |api: Api| -> Result<Vec<_>, _> {
            api.limit_fields().iter().copied().map(whole_number).collect()
        };
        Api::ALL.into_iter().try_for_each(|api| limits(api).map(drop))?;
        let effort = [
            &body["reasoning_effort"],
            &body["reasoning"]["effort"],
            &body["thinking"],
            &body["output_config"]["effort"],
        ];

        let mut ask = Self {
            model: model.into(),
            effort: effort.map(Value::to_string).join(" "),
            streamed,
            reports_usage: !api.dialect().streams_usage_on_request
                || !streamed
                || body["stream_options"]["include_usage"] == true,
            // Another API's limit would be ignored upstream, and so bounds nothing.
            max_output: bound(&limits(api)?),
            choices: whole_number("n")?.unwrap_or(1).max(1),
            logprobs: logprobs(&body, whole_number("top_logprobs")?),
            expands: false,
            extras: extras(&body),
            stored: BTreeSet::new(),
        };
        for field in ["previous_response_id", "conversation", "container", "prompt"] {
            ask.note_stored(&body[field]);
        }
        check_spelling(&body["stream_options"])?;
        for tool in list(&body["tools"]) {
            [tool, &tool["container"]].into_iter().try_for_each(check_spelling)?;
            // A container is named by a string, or is a new one that may list files.
            let container = &tool["container"];
            let ids = list(&tool["vector_store_ids"]).iter().chain(list(&container["file_ids"]));
            ids.chain(container.is_string().then_some(container))
                .for_each(|id| ask.note_stored(id));
        }
        for field in ["messages", "system", "input"] {
            ask.scan_content(&body[field])?;
        }
        ask.expands |= !ask.extras.is_empty() || !ask.stored.is_empty();
        Ok(ask)
    }

    /// The most bytes that each token of a choice can take in the reply.
    pub fn reply_bytes_per_token(&self) -> u64 {
        let token = if self.streamed { EVENT_BYTES } else { TOKEN_BYTES };
        self.logprobs.saturating_mul(LOGPROB_BYTES).saturating_add(token)
    }

    /// Walks messages and their blocks, but not tool arguments, which are the agent's own data.
    fn scan_content(&mut self, content: &Value) -> Result<(), InvalidRequest> {
        check_spelling(content)?;
        match content {
            Value::Array(parts) => parts.iter().try_for_each(|part| self.scan_content(part)),
            Value::Object(part) => {
                let kind = text(&content["type"]);
                self.expands |= MEDIA.contains(&kind) || part.contains_key("encrypted_content");
                self.note_stored(&content["file_id"]);
                self.note_stored(&content["audio"]);
                // An item that is only an id is fetched from the account.
                let by_reference = match kind {
                    "item_reference" | "image_generation_call" => true,
                    "reasoning" => content["encrypted_content"].is_null(),
                    "" => !part.contains_key("role"),
                    _ => false,
                };
                if by_reference {
                    self.note_stored(&content["id"]);
                }
                ["content", "source", "file", "output"]
                    .into_iter()
                    .try_for_each(|field| self.scan_content(&content[field]))
            }
            _ => Ok(()),
        }
    }

    fn note_stored(&mut self, reference: &Value) {
        if !reference.is_null() {
            self.stored
                .insert(reference.as_str().map_or_else(|| reference.to_string(), str::to_owned));
        }
    }
}

/// The highest of the limits that are given. Some servers read zero as no limit.
fn bound(limits: &[Option<u64>]) -> Option<u64> {
    limits.iter().flatten().copied().max().filter(|_| !limits.contains(&Some(0)))
}

fn logprobs(body: &Value, top: Option<u64>) -> u64 {
    let included = list(&body["include"]).iter().any(|part| text(part).ends_with("logprobs"));
    let each = top.unwrap_or(0).saturating_add(u64::from(included || body["logprobs"] == true));
    // A Responses stream sends them again as its part, its item and the whole end.
    if included && body["stream"] == true { each.saturating_mul(5) } else { each }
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

fn optional<T>(
    body: &Value,
    field: &'static str,
    expected: &'static str,
    read: fn(&Value) -> Option<T>,
) -> Result<Option<T>, InvalidRequest> {
    match &body[field] {
        Value::Null => Ok(None),
        value => read(value).map(Some).ok_or(InvalidRequest::Field(field, expected)),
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
