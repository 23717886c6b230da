//! A model's reply, in no API's shape.

use std::collections::BTreeMap;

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
    /// Whether the provider's filter, or the model, declined to answer.
    pub refused: bool,
    /// Each name that the reply gives for the model that wrote it.
    pub models: Vec<String>,
    /// The upstream's own count of tokens.
    pub usage: Option<Usage>,
    /// The same, apart for each pass that the model made over its input. Most replies take one.
    pub passes: Vec<Usage>,
    /// How the provider says that it served the call, by the request's field that asks for that.
    pub modes: BTreeMap<String, String>,
    /// How often the provider ran each of its own tools.
    pub tool_uses: BTreeMap<String, u64>,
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
    /// Input written to a twelve-hour cache.
    pub cache_write_12h: u64,
}

impl Completion {
    /// The hosted tools whose uses a reply counts.
    pub const COUNTED_TOOLS: [&str; 8] = [
        "web_search",
        "web_search_preview",
        "web_fetch",
        "file_search",
        "code_interpreter",
        "code_execution",
        "image_generation",
        "mcp",
    ];

    /// How often the provider ran the tool of this type.
    pub fn uses_of(&self, tool: &str) -> u64 {
        self.tool_uses.get(tool.trim_end_matches("_preview")).copied().unwrap_or(0)
    }
}

impl Usage {
    /// Input of every kind.
    pub fn all_input(&self) -> u64 {
        let cached = [self.cache_read, self.cache_write, self.cache_write_1h, self.cache_write_12h];
        cached.into_iter().fold(self.input, u64::saturating_add)
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
            cache_write_1h: self.cache_write_1h.saturating_add(other.cache_write_1h),
            cache_write_12h: self.cache_write_12h.saturating_add(other.cache_write_12h),
        }
    }
}
