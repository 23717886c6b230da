//! The APIs, each of which fills in one [`Dialect`].

mod chat;
pub(crate) mod embeddings;
pub(crate) mod messages;
mod openai;
mod responses;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Call, Completion, EventKind, Incomplete, Reader, Usage, Verifier, call::without_query,
    headers::KeyHeader, partial::PartialReply, shape::Shape,
};

/// An LLM API.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    /// OpenAI's Chat Completions, which the most servers and clients speak.
    #[default]
    Chat,
    /// Anthropic's Messages.
    Messages,
    /// OpenAI's Responses.
    Responses,
    /// OpenAI's Embeddings.
    Embeddings,
}

/// All that one API does differently from the others.
#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    pub(crate) path: &'static str,
    /// Where a request's tokens are counted for nothing.
    pub(crate) counting_path: Option<&'static str>,
    pub(crate) key_header: KeyHeader,
    /// Headers without which every request is refused.
    pub(crate) required_headers: &'static [(&'static str, &'static str)],
    /// The field that holds the conversation.
    pub(crate) conversation: &'static str,
    /// The field that holds the system prompt, unless that can be a turn of the conversation.
    pub(crate) system: Option<&'static str>,
    /// The fields that limit the reply's length, oldest first.
    pub(crate) limits: &'static [&'static str],
    /// The limit to send when the caller gives none, if the API requires one.
    pub(crate) required_limit: Option<u64>,
    pub(crate) reasoning: Reasoning,
    /// Whether a stream carries usage only when the request asks for it.
    pub(crate) streams_usage_on_request: bool,
    /// The fields that a self-contained request may have, in lists separated by spaces.
    pub(crate) contained_fields: &'static [&'static str],
    /// All that is known to be safe in a request.
    pub(crate) request: &'static Shape,
    /// Whether a later request may name the reply to this body.
    pub(crate) is_remembered: fn(&Value) -> bool,
    /// Whether a reply repeats all of its request but the conversation.
    pub(crate) echoes_settings: bool,
    pub(crate) read_plain: fn(&mut PartialReply, &Value) -> Result<(), Incomplete>,
    /// Reads one event of a stream, from its name and its data.
    pub(crate) read_event: ReadEvent,
    /// Reads the usage that a reply's events have built up, as one entry for each pass of the model.
    pub(crate) read_usage: fn(&Value) -> Vec<Usage>,
    /// From a code and a message.
    pub(crate) error_body: fn(&str, &str) -> Value,
    /// From an error's body.
    pub(crate) error_events: fn(&Value) -> String,
}

/// Where a request says how much the model is to reason.
#[derive(Clone, Copy)]
pub(crate) struct Reasoning {
    pub(crate) field: &'static str,
    /// The key inside the field that holds the level, if the field is an object.
    pub(crate) key: Option<&'static str>,
    /// The level that turns reasoning off.
    pub(crate) off: &'static str,
}

impl Api {
    /// Every API through which a model is asked for text.
    pub const ALL: [Self; 3] = [Self::Chat, Self::Messages, Self::Responses];

    /// Which of [`ALL`](Self::ALL) is served at `path`, whatever its query.
    pub fn of_path(path: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|api| api.path() == without_query(path))
    }

    /// The API that `path` lies below, as the one that counts tokens does. It takes that API's bodies.
    pub fn above(path: &str) -> Option<Self> {
        let is_above =
            |api: &Self| path.strip_prefix(api.path()).is_some_and(|rest| rest.starts_with('/'));
        Self::ALL.into_iter().find(is_above)
    }

    /// The API that a provider serves at `path`, whatever the provider puts before it.
    pub fn at_end_of(path: &str) -> Option<Self> {
        let usual = Self::ALL.into_iter().find(|api| path.ends_with(api.path()));
        usual.or(path.ends_with(Self::Chat.unversioned_path()).then_some(Self::Chat))
    }

    /// The API in whose shape to report an error to a caller of `path`.
    pub fn for_errors_at(path: &str) -> Self {
        Self::of_path(path).or_else(|| Self::above(path)).unwrap_or_default()
    }

    /// Where the API is served.
    pub fn path(self) -> &'static str {
        self.dialect().path
    }

    /// Its path where a vendor's base URL has a version of its own.
    pub fn unversioned_path(self) -> &'static str {
        self.path().trim_start_matches("/v1")
    }

    /// Where it counts a request's tokens for nothing, if it does.
    pub fn counting_path(self) -> Option<&'static str> {
        self.dialect().counting_path
    }

    /// The header that takes the API key.
    pub fn key_header(self) -> KeyHeader {
        self.dialect().key_header
    }

    /// The field of a request that holds the conversation.
    pub fn conversation_field(self) -> &'static str {
        self.dialect().conversation
    }

    /// The fields of a request that limit the reply's length, oldest first.
    pub fn limit_fields(self) -> &'static [&'static str] {
        self.dialect().limits
    }

    /// Whether a request's body turns reasoning on.
    pub fn reasons(self, body: &Value) -> bool {
        let reasoning = &self.dialect().reasoning;
        reasoning.is_on(&body[reasoning.field])
    }

    /// A request with this body, and the headers that the API requires.
    pub fn call(self, body: impl Into<Bytes>) -> Call {
        let required = self.dialect().required_headers.iter();
        let headers = required.map(|&(name, value)| (name.into(), value.into())).collect();
        Call { headers, ..Call::post(self.path(), body) }
    }

    /// Reads a whole response body, and fails unless it is a complete reply.
    pub fn read(self, streamed: bool, body: &[u8]) -> Result<Completion, Incomplete> {
        self.read_under(Verifier::default(), streamed, body)
    }

    /// Like [`read`](Self::read), as that version of the rules does.
    pub fn read_under(
        self,
        verifier: Verifier,
        streamed: bool,
        body: &[u8],
    ) -> Result<Completion, Incomplete> {
        let mut reader = Reader::under(verifier, self, streamed);
        reader.push(body)?;
        reader.finish(body)
    }

    /// The body of an error response, in the shape that the API's SDKs expect.
    pub fn error_body(self, code: &str, message: &str) -> Value {
        (self.dialect().error_body)(code, message)
    }

    /// The events that make the API's SDKs raise in the middle of a stream.
    pub fn error_events(self, code: &str, message: &str) -> Bytes {
        (self.dialect().error_events)(&self.error_body(code, message)).into()
    }

    pub(crate) fn dialect(self) -> &'static Dialect {
        match self {
            Self::Chat => &chat::DIALECT,
            Self::Messages => &messages::DIALECT,
            Self::Responses => &responses::DIALECT,
            Self::Embeddings => &embeddings::DIALECT,
        }
    }
}

type ReadEvent = fn(&mut PartialReply, &[u8], &[u8]) -> Result<EventKind, Incomplete>;

impl Dialect {
    pub(crate) fn newest_limit(&self) -> &'static str {
        self.limits.last().copied().unwrap_or_default()
    }
}

impl Reasoning {
    /// Whether the field's value turns reasoning on.
    pub(crate) fn is_on(&self, setting: &Value) -> bool {
        let level = self.key.map_or(setting, |key| &setting[key]);
        !matches!(level.as_str(), None | Some("none" | "disabled"))
    }

    /// The field's value that turns reasoning off.
    pub(crate) fn turned_off(&self) -> Value {
        self.key.map_or(self.off.into(), |key| Value::from_iter([(key, self.off)]))
    }
}
