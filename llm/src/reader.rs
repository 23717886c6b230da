//! Reads a reply as its bytes arrive.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde_json::{Map, Value};

use crate::{Api, Completion, ToolCall, json::lenient, sse};

/// Turns a response body into events and, at its end, a [`Completion`].
#[derive(Debug)]
pub struct Reader {
    api: Api,
    /// Present when the body is a stream of events.
    splitter: Option<sse::Splitter>,
    reply: PartialReply,
    closed: bool,
}

/// One server-sent event, byte for byte.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The event with its blank line.
    pub bytes: Bytes,
    /// Its part in the stream.
    pub kind: EventKind,
}

/// What an event does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// Anything that is neither of the others, comments included.
    Content,
    /// The Chat chunk that holds only usage.
    Usage,
    /// The event that tells an SDK that the reply is whole, or one that follows it.
    Closing,
}

/// Why a body is not a complete reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Incomplete {
    /// The upstream sent an error under a 2xx status.
    #[error("the upstream reported an error: {0}")]
    Reported(String),
    /// The body or an event is not what the API sends.
    #[error("the reply is not in the API's shape")]
    Malformed,
    /// The stream stopped early.
    #[error("the stream ended before its closing event")]
    Cut,
}

/// A reply under construction.
#[derive(Debug, Default)]
pub(crate) struct PartialReply {
    pub(crate) completion: Completion,
    /// Tool calls by the index that the stream gives them.
    pub(crate) tool_calls: BTreeMap<u64, ToolCall>,
    /// Usage fields so far, for an API that sends them in parts.
    pub(crate) usage: Map<String, Value>,
}

impl Reader {
    /// Starts on a body that is either a stream of events or one JSON object.
    pub fn new(api: Api, streamed: bool) -> Self {
        Self {
            api,
            splitter: streamed.then(Default::default),
            reply: PartialReply::default(),
            closed: false,
        }
    }

    /// Returns the events that `bytes` complete. A plain body has none.
    pub fn push(&mut self, bytes: &[u8]) -> Result<Vec<Event>, Incomplete> {
        let Some(splitter) = &mut self.splitter else { return Ok(Vec::new()) };
        splitter.extend(bytes);
        let whole: Vec<_> = std::iter::from_fn(|| splitter.next_event()).collect();
        whole.into_iter().map(|bytes| Ok(Event { kind: self.event(&bytes)?, bytes })).collect()
    }

    /// Ends the reply. `body` is everything that was pushed.
    pub fn finish(mut self, body: &[u8]) -> Result<Completion, Incomplete> {
        if self.splitter.is_none() {
            (self.api.dialect().read_plain)(&mut self.reply, &parse(body)?)?;
        } else if !self.closed {
            return Err(Incomplete::Cut);
        }
        let tool_calls = self.reply.tool_calls.into_values().collect();
        Ok(Completion { tool_calls, ..self.reply.completion })
    }

    fn event(&mut self, bytes: &[u8]) -> Result<EventKind, Incomplete> {
        let kind = match &*sse::data(bytes) {
            _ if self.closed => EventKind::Closing,
            b"" => EventKind::Content,
            data => (self.api.dialect().read_event)(&mut self.reply, data)?,
        };
        self.closed = kind == EventKind::Closing;
        Ok(kind)
    }
}

/// A body or an event, unless it reports an error.
pub(crate) fn parse(json: &[u8]) -> Result<Value, Incomplete> {
    let value = lenient::parse(json).ok_or(Incomplete::Malformed)?;
    match &value["error"] {
        Value::Null => Ok(value),
        error => Err(Incomplete::Reported(error.to_string())),
    }
}
