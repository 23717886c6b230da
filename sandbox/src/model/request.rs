//! Reads a request to any of the three APIs.

use std::collections::HashSet;

use earnest_llm::Api;
use serde_json::Value;

use super::reply::tokens;
use super::{Refusal, invalid};

pub(crate) struct Request {
    pub(crate) api: Api,
    /// An object with a model and a conversation.
    pub(crate) body: Value,
    pub(crate) input_tokens: usize,
}

/// A tool that the request offers.
pub(super) struct Tool<'a> {
    pub(super) name: &'a str,
    pub(super) schema: &'a Value,
}

impl Request {
    pub(crate) fn read(api: Api, bytes: &[u8]) -> Result<Self, Refusal> {
        let mended = earnest_llm::drop_lone_surrogates(bytes);
        let body = serde_json::from_slice(mended.as_deref().unwrap_or(bytes))
            .map_err(|error| invalid(format!("the body is not valid JSON: {error}")))?;
        let request = Self { api, body, input_tokens: tokens(bytes.len()) };
        if !request.body["model"].is_string() {
            return Err(invalid("model: field required"));
        }
        match &request.body[api.conversation_field()] {
            Value::Array(turns) if !turns.is_empty() => Ok(request),
            Value::String(_) if api.conversation_field() == "input" => Ok(request),
            _ => Err(invalid(format!("{}: field required", api.conversation_field()))),
        }
    }

    pub(crate) fn is_streamed(&self) -> bool {
        self.body["stream"] == true
    }

    /// The most tokens that the reply may have.
    pub(crate) fn limit(&self) -> Option<usize> {
        let limit =
            self.api.limit_fields().iter().rev().find_map(|&field| self.body[field].as_u64())?;
        limit.try_into().ok()
    }

    pub(super) fn reasons(&self) -> bool {
        self.api.reasons(&self.body)
    }

    /// The last text of the last turn.
    pub(super) fn prompt(&self) -> &str {
        texts(self.last_turn()).last().unwrap_or(&"")
    }

    /// All of the request's text, system prompt first.
    pub(super) fn transcript(&self) -> String {
        let fields = ["system", "instructions", self.api.conversation_field()];
        fields.map(|field| texts(&self.body[field])).concat().join("\n\n")
    }

    /// Whether the last turn is a tool's result.
    pub(super) fn follows_tool(&self) -> bool {
        let turn = self.last_turn();
        turn["role"] == "tool"
            || turn["type"] == "function_call_output"
            || turn["content"][0]["type"] == "tool_result"
    }

    /// The tool that the request forces.
    pub(super) fn forced_tool(&self) -> Option<Tool<'_>> {
        let choice = &self.body["tool_choice"];
        let named = choice.get("function").unwrap_or(choice)["name"].as_str();
        let any = *choice == "required" || choice["type"] == "any";
        self.tools().find(|tool| any || named == Some(tool.name))
    }

    /// The tool that the prompt names, if it also says "call" or "use".
    pub(super) fn requested_tool(&self) -> Option<Tool<'_>> {
        let words: HashSet<_> =
            self.prompt().split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).collect();
        let is_verb = |word: &str| ["call", "use"].iter().any(|it| word.eq_ignore_ascii_case(it));
        let choice = &self.body["tool_choice"];
        let allowed = *choice != "none" && choice["type"] != "none" && !self.follows_tool();
        let tool = self.tools().find(|tool| allowed && words.contains(tool.name))?;
        words.into_iter().any(is_verb).then_some(tool)
    }

    fn tools(&self) -> impl Iterator<Item = Tool<'_>> {
        self.body["tools"].as_array().into_iter().flatten().filter_map(|tool| {
            let tool = tool.get("function").unwrap_or(tool);
            let schema = tool.get("input_schema").unwrap_or(&tool["parameters"]);
            Some(Tool { name: tool["name"].as_str()?, schema })
        })
    }

    fn last_turn(&self) -> &Value {
        let conversation = &self.body[self.api.conversation_field()];
        conversation.as_array().and_then(|turns| turns.last()).unwrap_or(conversation)
    }
}

fn texts(content: &Value) -> Vec<&str> {
    match content {
        Value::String(text) => vec![text],
        Value::Array(parts) => parts.iter().flat_map(texts).collect(),
        Value::Object(_) => ["text", "content", "output"].map(|key| texts(&content[key])).concat(),
        _ => Vec::new(),
    }
}
