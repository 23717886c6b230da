//! What a self-contained request may hold, in each API.

use serde_json::{Map, Value};

use crate::{Api, Ask, Call, InvalidRequest, Verifier, json};

/// Why a request's reply could depend on more than its own bytes and its model.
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

impl Call {
    /// Checks that the reply can depend only on the request's own bytes and on `model`.
    pub fn check_self_contained(&self, model: &str) -> Result<(), NotSelfContained> {
        // Version 2 refuses some spellings that an item of version 1 may have.
        let (api, ask) = self.ask().or_else(|error| self.ask_under(Verifier::V1).or(Err(error)))?;
        let body: Map<String, Value> = json::read(&self.body)?;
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

    /// The API that this asks a model through, and what it asks for. Its body then repeats no key.
    pub fn ask(&self) -> Result<(Api, Ask), NotSelfContained> {
        self.ask_under(Verifier::default())
    }

    fn ask_under(&self, verifier: Verifier) -> Result<(Api, Ask), NotSelfContained> {
        let endpoint = || NotSelfContained::Endpoint(format!("{} {}", self.method, self.path));
        let api = self.api().filter(|_| self.method == "POST").ok_or_else(endpoint)?;
        Ok((api, Ask::read_under(verifier, api, &self.body)?))
    }
}

pub(crate) fn allows_field(api: Api, field: &str) -> bool {
    has(COMMON_FIELDS, field) || api.dialect().contained_fields.iter().any(|list| has(list, field))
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
