//! What a self-contained request may hold, in each API.

use earnest_harness::Call;
use earnest_harness::api::{Api, Ask, InvalidRequest, with_stream_usage};

use serde::Deserialize;
use serde_json::{Map, Value};

/// Why a ruling cannot count an item.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotSelfContained {
    /// The request is not a POST to one of the three APIs.
    #[error("{0} is not a call to chat completions, messages or responses")]
    Endpoint(String),
    /// The body is not a request.
    #[error(transparent)]
    Body(#[from] InvalidRequest),
    /// The request names another model.
    #[error("the request is for the model {found:?}, not {expected:?}")]
    Model {
        /// The deal's model.
        expected: String,
        /// The request's model.
        found: String,
    },
    /// A field that is not on the allow-list.
    #[error("the field {0:?} may refer to something outside the request")]
    Field(String),
    /// Content other than text, tool calls and their results.
    #[error("content of the type {0:?} may refer to something outside the request")]
    Content(String),
    /// A tool that the provider would run.
    #[error("the tool type {0:?} runs at the provider")]
    Tool(String),
}

const COMMON_FIELDS: &str =
    "model stream temperature top_p tools tool_choice metadata service_tier";
const OPENAI_FIELDS: &str = "stream_options parallel_tool_calls store user safety_identifier \
                             prompt_cache_key prompt_cache_retention top_logprobs";
const CHAT_FIELDS: &str = "messages max_tokens max_completion_tokens reasoning_effort verbosity \
                           response_format stop seed frequency_penalty presence_penalty logprobs \
                           top_k min_p repetition_penalty";
const MESSAGES_FIELDS: &str = "messages system max_tokens thinking output_config stop_sequences \
                               top_k cache_control context_management";
const RESPONSES_FIELDS: &str =
    "input instructions max_output_tokens reasoning text include truncation client_metadata";

/// The types of turns and content blocks, each with the fields that it may have.
const CONTENT: [(&str, &str); 9] = [
    ("message", "role content name tool_calls tool_call_id"),
    ("text", "text cache_control"),
    ("input_text", "text"),
    ("output_text", "text"),
    ("tool_use", "id name input cache_control"),
    ("tool_result", "tool_use_id content is_error cache_control"),
    ("function", "id function"),
    ("function_call", "call_id name arguments"),
    ("function_call_output", "call_id output"),
];

/// The fields of a tool that the caller runs. Gateways read others, such as `urlContext`, as a tool
/// of the provider's, whatever the type says.
const TOOL_FIELDS: &str = "type name description function custom parameters input_schema \
                           output_schema format strict cache_control defer_loading input_examples \
                           allowed_callers eager_input_streaming";

pub(super) fn check(call: &Call, model: &str) -> Result<(), NotSelfContained> {
    let (api, ask, body) = parse(call)?;
    if ask.model != model {
        return Err(NotSelfContained::Model { expected: model.to_owned(), found: ask.model });
    }
    body.iter().try_for_each(|(field, value)| match field.as_str() {
        _ if !allows_field(api, field) => Err(NotSelfContained::Field(field.clone())),
        "messages" | "input" | "system" | "instructions" => content(value),
        "tools" => tools(value),
        _ => Ok(()),
    })
}

/// The request's API, what it asks for, and its body, in which no key is repeated.
pub(crate) fn parse(call: &Call) -> Result<(Api, Ask, Map<String, Value>), NotSelfContained> {
    let endpoint = || NotSelfContained::Endpoint(format!("{} {}", call.method, call.path));
    let api = call.api().filter(|_| call.method == "POST").ok_or_else(endpoint)?;
    let ask = Ask::read(api, &call.body)?;
    Ok((api, ask, json(&call.body)?))
}

/// The request as a buyer sends it, and its model. A buyer makes each Chat stream report usage.
pub(crate) fn as_sent(call: &Call) -> Result<(Call, String), NotSelfContained> {
    let (_, ask, _) = parse(call)?;
    let body = if ask.reports_usage { call.body.clone() } else { with_stream_usage(&call.body)? };
    Ok((Call { body, ..call.clone() }, ask.model))
}

pub(crate) fn json<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, InvalidRequest> {
    serde_json::from_slice(body).map_err(|error| InvalidRequest::Json(error.to_string()))
}

pub(crate) fn allows_field(api: Api, field: &str) -> bool {
    let lists: &[&str] = match api {
        Api::Chat => &[COMMON_FIELDS, OPENAI_FIELDS, CHAT_FIELDS],
        Api::Messages => &[COMMON_FIELDS, MESSAGES_FIELDS],
        Api::Responses => &[COMMON_FIELDS, OPENAI_FIELDS, RESPONSES_FIELDS],
    };
    lists.iter().any(|list| has(list, field))
}

/// Checks a turn, a content block, or a list of either.
pub(crate) fn content(value: &Value) -> Result<(), NotSelfContained> {
    elements(value).iter().try_for_each(|element| {
        let block = match element {
            Value::String(_) => return Ok(()),
            Value::Object(block) => block,
            other => return Err(NotSelfContained::Content(other.to_string())),
        };
        let kind = type_of(element, "message");
        let Some((_, fields)) = CONTENT.iter().find(|(name, _)| *name == kind) else {
            return Err(NotSelfContained::Content(kind.to_owned()));
        };
        block.iter().try_for_each(|(field, value)| match field.as_str() {
            "type" => Ok(()),
            _ if !has(fields, field) => Err(NotSelfContained::Field(field.clone())),
            "content" | "output" | "tool_calls" => content(value),
            _ => Ok(()),
        })
    })
}

/// Checks that the caller, not the provider, would run a tool or a list of tools.
pub(crate) fn tools(value: &Value) -> Result<(), NotSelfContained> {
    elements(value).iter().try_for_each(|tool| match (type_of(tool, "custom"), tool) {
        ("function" | "custom", Value::Object(fields)) => {
            let unknown = fields.keys().find(|field| !has(TOOL_FIELDS, field));
            unknown.map_or(Ok(()), |field| Err(NotSelfContained::Field(field.clone())))
        }
        (kind, Value::Object(_)) => Err(NotSelfContained::Tool(kind.to_owned())),
        (_, other) => Err(NotSelfContained::Tool(other.to_string())),
    })
}

fn type_of<'a>(value: &'a Value, default: &'a str) -> &'a str {
    value.get("type").map_or(default, |kind| kind.as_str().unwrap_or_default())
}

fn elements(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(elements) => elements,
        single => std::slice::from_ref(single),
    }
}

fn has(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}
