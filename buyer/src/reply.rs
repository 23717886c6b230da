//! An answer on its way to the agent.

use std::{fmt, str::FromStr};

use bytes::{Bytes, BytesMut};
use earnest_harness::{Answer, Check, Failure, Head, Progress};
use earnest_llm::{Api, Event, EventKind, Reader};
use earnest_signed::B256;
use serde::Deserialize;
use tokio::sync::mpsc;

use crate::error::Error;

/// Names a receipt: its deal's id and its order's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct ReceiptId {
    /// The deal.
    pub deal: B256,
    /// The order.
    pub number: u64,
}

/// A piece of an answer. Every byte in it is proven to come from the upstream.
#[derive(Clone, Debug)]
pub enum Part {
    /// The status and headers, which come first, and the receipt that the answer will have.
    Head(Head, ReceiptId),
    /// Some of the body. A plain body, and a stream's closing event, come only once the receipt has passed.
    Body(Bytes),
    /// The receipt has passed and is in the books. Nothing follows.
    End(Box<Answer>),
}

/// An answer as it arrives. It ends with [`Part::End`] or with an error.
#[derive(Debug)]
pub struct Reply(mpsc::UnboundedReceiver<Result<Part, Error>>);

impl Reply {
    /// The next piece.
    pub async fn next(&mut self) -> Result<Part, Error> {
        self.0.recv().await.unwrap_or(Err(Error::Interrupted))
    }

    /// Waits for the whole answer and its receipt's id.
    pub async fn whole(mut self) -> Result<(Answer, ReceiptId), Error> {
        let mut receipt = None;
        loop {
            match (self.next().await?, receipt) {
                (Part::Head(_, id), _) => receipt = Some(id),
                (Part::End(answer), Some(id)) => return Ok((*answer, id)),
                _ => {}
            }
        }
    }
}

/// The sending end of a [`Reply`]. It remembers what it has let out, so that an answer that is
/// delivered a second time goes on where the first broke off.
pub(crate) struct Outlet {
    parts: Option<mpsc::UnboundedSender<Result<Part, Error>>>,
    /// Whether the buyer asked for a stream's usage, and the agent did not.
    pub(crate) hides_usage: bool,
    head_sent: bool,
    sent: Vec<Bytes>,
}

impl Outlet {
    pub(crate) fn new() -> (Self, Reply) {
        let (parts, reply) = mpsc::unbounded_channel();
        (
            Self { parts: Some(parts), hides_usage: false, head_sent: false, sent: Vec::new() },
            Reply(reply),
        )
    }

    /// For an order whose answer nobody waits for.
    pub(crate) fn unread() -> Self {
        Self::new().0
    }

    /// Whether any of the answer has been let out.
    pub(crate) fn has_begun(&self) -> bool {
        self.head_sent
    }

    /// Whether nobody waits for the answer any more.
    pub(crate) fn is_abandoned(&self) -> bool {
        self.parts.as_ref().is_none_or(mpsc::UnboundedSender::is_closed)
    }

    /// Lets out proven parts of a stream, short of its closing event.
    pub(crate) fn stream(&mut self, progress: Vec<Progress>, id: ReceiptId) {
        let mut body = BytesMut::new();
        for part in progress {
            match part {
                Progress::Head(head) => self.head(head, id),
                Progress::Event(event)
                    if event.kind != EventKind::Closing && self.shows(&event) =>
                {
                    body.extend_from_slice(&event.bytes);
                    self.sent.push(event.bytes);
                }
                Progress::Event(_) => {}
            }
        }
        if !body.is_empty() {
            self.send(Ok(Part::Body(body.freeze())));
        }
    }

    /// Lets out the rest of an answer whose receipt has passed.
    pub(crate) fn finish(&mut self, answer: &Answer, api: Option<Api>, id: ReceiptId) {
        if answer.is_cut {
            return self.fail(Error::StreamTooLong);
        }
        let rest = match api.filter(|_| answer.head.is_stream()) {
            None if self.head_sent => None,
            None => Some(answer.body.clone()),
            Some(api) => self.rest_of_stream(api, &answer.body),
        };
        let Some(rest) = rest else {
            return self.fail(
                Failure::new(Check::Output, "the receipt is for another answer than was begun")
                    .into(),
            );
        };
        self.head(answer.head.clone(), id);
        self.send(Ok(Part::Body(rest)));
        self.send(Ok(Part::End(answer.clone().into())));
    }

    /// Ends the reply. Whatever is sent afterwards is dropped.
    pub(crate) fn fail(&mut self, error: Error) {
        self.send(Err(error));
        self.parts = None;
    }

    fn rest_of_stream(&self, api: Api, body: &[u8]) -> Option<Bytes> {
        let mut reader = Reader::new(api, true);
        let mut events = reader.push(body).ok()?;
        events.extend(reader.flush().ok()?);
        let shown: Vec<_> =
            events.into_iter().filter(|event| self.shows(event)).map(|event| event.bytes).collect();
        Some(shown.strip_prefix(&*self.sent)?.concat().into())
    }

    fn shows(&self, event: &Event) -> bool {
        !(self.hides_usage && event.kind == EventKind::Usage)
    }

    fn head(&mut self, head: Head, id: ReceiptId) {
        if !std::mem::replace(&mut self.head_sent, true) {
            self.send(Ok(Part::Head(head, id)));
        }
    }

    fn send(&self, part: Result<Part, Error>) {
        if let Some(parts) = &self.parts {
            let _ = parts.send(part);
        }
    }
}

impl fmt::Display for ReceiptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}-{}", self.deal, self.number)
    }
}

impl FromStr for ReceiptId {
    type Err = ();

    fn from_str(id: &str) -> Result<Self, ()> {
        let (deal, number) = id.split_once('-').ok_or(())?;
        Ok(Self { deal: deal.parse().map_err(drop)?, number: number.parse().map_err(drop)? })
    }
}
