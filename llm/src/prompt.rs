//! The plainest request that asks a model one thing.

use serde_json::{Value, json};

use crate::{Api, Call};

/// One turn for a model, in no API's shape.
#[derive(Clone, Copy, Debug)]
pub struct Prompt<'a> {
    /// The model.
    pub model: &'a str,
    /// The system prompt.
    pub system: Option<&'a str>,
    /// What the user says.
    pub text: &'a str,
    /// The limit on the answer. With none, one is sent only where the API requires it.
    pub limit: Option<TokenLimit>,
}

/// A limit on an answer's tokens. Chat Completions has two names for it, and no server takes just any.
#[derive(Clone, Copy, Debug)]
pub enum TokenLimit {
    /// Under the name that local servers know, and that OpenAI's reasoning models refuse.
    Oldest(u64),
    /// Under the name that the API's maker now asks for.
    Newest(u64),
}

impl<'a> Prompt<'a> {
    /// With no system prompt.
    pub fn new(model: &'a str, text: &'a str, limit: TokenLimit) -> Self {
        Self { model, system: None, text, limit: Some(limit) }
    }

    /// The request's body. A pool's items are known by their requests, so its bytes must not change.
    pub fn body(&self, api: Api) -> Value {
        if api == Api::Embeddings {
            return json!({"model": self.model, "input": self.text});
        }
        let dialect = api.dialect();
        let mut body = json!({"model": self.model});
        match self.limit.or(dialect.required_limit.map(TokenLimit::Oldest)) {
            Some(TokenLimit::Oldest(tokens)) => body[dialect.limits[0]] = tokens.into(),
            Some(TokenLimit::Newest(tokens)) => body[dialect.newest_limit()] = tokens.into(),
            None => {}
        }
        let turn = |role, text| json!({"role": role, "content": text});
        let system = self.system.filter(|_| dialect.system.is_none());
        let turns = system.map(|text| turn("system", text)).into_iter();
        body[dialect.conversation] = turns.chain([turn("user", self.text)]).collect();
        if let Some((field, text)) = dialect.system.zip(self.system) {
            body[field] = text.into();
        }
        body
    }

    /// The request.
    pub fn call(&self, api: Api) -> Call {
        api.call(self.body(api).to_string())
    }
}
