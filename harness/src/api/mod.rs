//! What is particular to each LLM API: its requests, text, usage, closing event and errors.

mod chat;
mod lenient_json;
mod messages;
mod reader;
mod request;
mod responses;
mod sse;
mod strict_json;
mod tree;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::{
    reader::{Event, EventKind, Incomplete, Reader},
    request::{Ask, InvalidRequest, with_stream_usage},
};
use crate::call::without_query;

/// An LLM API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    /// OpenAI's Chat Completions.
    Chat,
    /// Anthropic's Messages.
    Messages,
    /// OpenAI's Responses.
    Responses,
}

/// A model's whole reply.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Completion {
    /// The upstream's id for the reply.
    pub id: String,
    /// The visible answer, with no reasoning. Of several choices, the first.
    pub text: String,
    /// The tools that the model asked to run.
    pub tool_calls: Vec<ToolCall>,
    /// The upstream's own count of tokens.
    pub usage: Option<Usage>,
    /// Ids that a later request may name: of a stored response, and of its items.
    pub stored: Vec<String>,
}

/// A model's request to run a tool.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolCall {
    /// The tool's name.
    pub name: String,
    /// Its arguments, as JSON text.
    pub arguments: String,
}

/// Tokens by the rate that they are billed at. No token is counted twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    /// Input that was neither read from nor written to a cache.
    pub input: u64,
    /// Output, reasoning included.
    pub output: u64,
    /// Input read from a cache.
    pub cache_read: u64,
    /// Input written to a short-lived cache.
    pub cache_write: u64,
    /// Input written to a one-hour cache.
    pub cache_write_1h: u64,
}

impl Api {
    /// Every API.
    pub const ALL: [Self; 3] = [Self::Chat, Self::Messages, Self::Responses];

    /// The API served at `path`, whatever its query.
    pub fn of_path(path: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|api| api.path() == without_query(path))
    }

    /// Where the API is served.
    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "/v1/chat/completions",
            Self::Messages => "/v1/messages",
            Self::Responses => "/v1/responses",
        }
    }

    /// Reads a whole response body, and fails unless it is a complete reply.
    pub fn read(self, streamed: bool, body: &[u8]) -> Result<Completion, Incomplete> {
        let mut reader = Reader::new(self, streamed);
        reader.push(body)?;
        reader.finish(body)
    }

    /// The body of an error response, in the shape that the API's SDKs expect.
    pub fn error_body(self, code: &str, message: &str) -> Value {
        match self {
            Self::Messages => json!({"type": "error", "error": {"type": code, "message": message}}),
            Self::Chat | Self::Responses => {
                json!({"error": {"message": message, "type": code, "param": null, "code": code}})
            }
        }
    }

    /// The events that make the API's SDKs raise in the middle of a stream.
    pub fn error_events(self, code: &str, message: &str) -> Bytes {
        let body = self.error_body(code, message);
        Bytes::from(match self {
            Self::Chat => format!("data: {body}\n\n"),
            Self::Messages => format!("event: error\ndata: {body}\n\n"),
            Self::Responses => responses::error_events(&body["error"]),
        })
    }
}

/// Usage in OpenAI's two APIs, which count cached tokens inside the input.
fn usage_with_cache_inside(usage: &Value, input: &str, output: &str) -> Option<Usage> {
    let details = &usage[format!("{input}_details")];
    let cache_read = count(&details["cached_tokens"]);
    let cache_write = count(&details["cache_write_tokens"]);
    Some(Usage {
        input: usage[input].as_u64()?.saturating_sub(cache_read).saturating_sub(cache_write),
        output: usage[output].as_u64()?,
        cache_read,
        cache_write,
        cache_write_1h: 0,
    })
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests;
