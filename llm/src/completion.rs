//! A model's reply, in no API's shape.

use serde::Serialize;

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
