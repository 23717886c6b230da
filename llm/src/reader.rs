//! Reads a reply as its bytes arrive.

use bytes::Bytes;

use crate::{Api, Completion, Verifier, partial::PartialReply, sse, v1};

/// Turns a response body into events and, at its end, a [`Completion`].
#[derive(Debug)]
pub struct Reader {
    verifier: Verifier,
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

impl Reader {
    /// Starts on a body that is either a stream of events or one JSON object.
    pub fn new(api: Api, streamed: bool) -> Self {
        Self::under(Verifier::default(), api, streamed)
    }

    /// Like [`new`](Self::new), for that version of the rules.
    pub fn under(verifier: Verifier, api: Api, streamed: bool) -> Self {
        let splitter = streamed.then(Default::default);
        Self { verifier, api, splitter, reply: PartialReply::default(), closed: false }
    }

    /// Whether a body that starts with `bytes` is a stream of events, whatever it is labelled as.
    /// `None` while they are all white space.
    pub fn looks_streamed(bytes: &[u8]) -> Option<bool> {
        bytes.trim_ascii_start().first().map(|first| first.is_ascii_lowercase() || *first == b':')
    }

    /// Returns the events that `bytes` complete. A plain body has none.
    pub fn push(&mut self, bytes: &[u8]) -> Result<Vec<Event>, Incomplete> {
        let Some(splitter) = &mut self.splitter else { return Ok(Vec::new()) };
        splitter.extend(bytes);
        let whole: Vec<_> = std::iter::from_fn(|| splitter.next_event()).collect();
        whole.into_iter().map(|bytes| Ok(Event { kind: self.event(&bytes)?, bytes })).collect()
    }

    /// Reads a stream's last event, if that has no blank line after it. One that is cut short counts for nothing.
    pub fn flush(&mut self) -> Result<Option<Event>, Incomplete> {
        let rest = self.splitter.as_mut().and_then(sse::Splitter::rest);
        let Some(bytes) = rest.filter(|_| self.verifier != Verifier::V1) else { return Ok(None) };
        match self.event(&bytes) {
            Err(Incomplete::Malformed) => Ok(None),
            kind => Ok(Some(Event { kind: kind?, bytes })),
        }
    }

    /// Each name that the reply has given its model so far.
    pub fn models(&self) -> &[String] {
        &self.reply.completion.models
    }

    /// Ends the reply. `body` is everything that was pushed, and must be known to be all there is.
    pub fn finish(mut self, body: &[u8]) -> Result<Completion, Incomplete> {
        self.flush()?;
        let (dialect, mut reply) = (self.api.dialect(), self.reply);
        match (self.splitter, self.verifier) {
            (Some(_), _) if self.closed || reply.is_finished => {}
            (Some(_), _) => return Err(Incomplete::Cut),
            (None, Verifier::V1) => v1::read_plain(self.api, &mut reply, body)?,
            (None, Verifier::V2) => {
                let body = reply.parse(body)?;
                (dialect.read_plain)(&mut reply, &body)?;
            }
        }
        let passes = match self.verifier {
            Verifier::V1 => reply.completion.usage.into_iter().collect(),
            Verifier::V2 => {
                reply.take_counted_uses();
                (dialect.read_usage)(&std::mem::take(&mut reply.usage).into())
            }
        };
        Ok(reply.into_completion(passes))
    }

    fn event(&mut self, bytes: &[u8]) -> Result<EventKind, Incomplete> {
        let kind = match (&*sse::data(bytes), self.verifier) {
            _ if self.closed => EventKind::Closing,
            (b"", _) => EventKind::Content,
            (data, Verifier::V1) => v1::read_event(self.api, &mut self.reply, data)?,
            (data, Verifier::V2) => {
                (self.api.dialect().read_event)(&mut self.reply, sse::name(bytes), data)?
            }
        };
        self.closed = kind == EventKind::Closing;
        Ok(kind)
    }
}
