//! Checks the one leg of a route that forwards its call, as that leg streams.

use earnest_leg::{Burst, MAX_RESPONSE, Opener, Opening};
use earnest_llm::{Call, Reader, Verifier, headers::EVENT_STREAM};
use earnest_money::Quote;
use earnest_signed::B256;

use crate::{
    Answer, Check, Failure, Head, Legs, Manifest, Progress,
    delivery::{self, DeliveryStep},
    graph::{FORWARD_NODE, Task},
    legs::root_of_digests,
    manifest::Route,
};

/// Where a stream is cut off, short of what a leg can hold. It is billed at its worst case, since a
/// buyer could otherwise take an answer and then have it swell until it failed for nothing.
pub const MAX_STREAM_BYTES: u64 = MAX_RESPONSE as u64 - (4 << 20);

pub(crate) struct Forward {
    manifest: Manifest,
    pub(crate) task: Task,
    opener: Option<Box<Opener>>,
    head: Option<Head>,
    body: Vec<u8>,
    /// A model's reply has one once it is known whether that is a stream.
    reader: Option<Reader>,
    /// How many of the names that the reply has given its model are checked.
    names_checked: usize,
    ended: bool,
    /// Whether it is a stream that has run past [`MAX_STREAM_BYTES`] and not ended.
    pub(crate) is_cut: bool,
}

impl Forward {
    pub(crate) fn new(
        manifest: &Manifest,
        route: &Route,
        upstream: &str,
        call: &Call,
        order: B256,
    ) -> Self {
        let sent = Call { path: route.upstream_path(&call.path), ..call.clone() };
        Self {
            manifest: manifest.clone(),
            task: Task::new(
                order,
                FORWARD_NODE,
                (upstream, &manifest.upstreams()[upstream]),
                &sent,
            ),
            opener: None,
            head: None,
            body: Vec::new(),
            reader: None,
            names_checked: 0,
            ended: false,
            is_cut: false,
        }
    }

    /// Whether the response is a stream of events that has not ended.
    pub(crate) fn is_streaming(&self) -> bool {
        !self.ended && self.reader.is_some() && self.head.as_ref().is_some_and(Head::is_stream)
    }

    pub(crate) fn push(
        &mut self,
        step: &DeliveryStep,
        quote: &Quote,
        deadline: u64,
    ) -> Result<Vec<Progress>, Failure> {
        let (node, checked) = match step {
            DeliveryStep::Open(node, opening) => {
                (node, self.open(node, opening).map(|()| Vec::new()))
            }
            DeliveryStep::Burst(node, burst) => (node, self.burst(node, burst, quote, deadline)),
            DeliveryStep::Purchase(node, _) => {
                (node, Err(Failure::new(Check::Graph, "the route buys nothing")))
            }
        };
        checked.map_err(|failure| failure.at(node))
    }

    pub(crate) fn replay(
        &mut self,
        mut legs: Legs,
        quote: &Quote,
        deadline: u64,
    ) -> Result<(), Failure> {
        let leg = legs.remove(FORWARD_NODE).ok_or_else(missing)?;
        for step in delivery::leg_steps(FORWARD_NODE, &leg) {
            self.push(&step, quote, deadline)?;
        }
        legs.check_all_taken()
    }

    /// The answer, and the root of a whole leg, whose ciphertext need not be hashed again.
    pub(crate) fn finish(self, quote: &Quote) -> Result<(Answer, Option<B256>), Failure> {
        let (is_cut, body) = (self.is_cut, self.body.into());
        let opener = self.opener.ok_or_else(missing)?;
        let opened = (!is_cut).then(|| opener.finish()).transpose();
        let opened = opened.map_err(|error| Failure::from(error).at(FORWARD_NODE))?;
        let head =
            self.head.ok_or_else(|| Failure::new(Check::Complete, "there is no response"))?;
        let mut answer = Answer { head, body, completion: None, price: quote.worst_case, is_cut };
        let Some(opened) = opened else { return Ok((answer, None)) };

        if let Some(ask) = &quote.ask {
            let reader = self.reader.unwrap_or_else(|| Reader::new(ask.api, false));
            let mut reply = reader
                .finish(&answer.body)
                .map_err(|error| Failure::new(Check::Complete, error))?;
            check_names(quote, &reply.models)?;
            if reply.models.is_empty() && !quote.is_answered_by("") {
                return Err(Failure::new(Check::Model, "the reply does not name its model"));
            }
            if !ask.is_remembered {
                reply.stored.clear();
            }
            answer.completion = Some(reply);
        }
        let price = quote.price(answer.completion.as_ref());
        answer.price =
            price.ok_or_else(|| Failure::new(Check::Price, "the reply has no usage to price"))?;
        Ok((answer, Some(root_of_digests([(FORWARD_NODE, opened.digest)]))))
    }

    fn open(&mut self, node: &str, opening: &Opening) -> Result<(), Failure> {
        if node != FORWARD_NODE || self.opener.is_some() {
            return Err(Failure::new(Check::Graph, "the manifest's graph has no such leg to open"));
        }
        self.opener =
            Some(Opener::new(self.manifest.anchors(), &self.task.request, opening)?.into());
        Ok(())
    }

    fn burst(
        &mut self,
        node: &str,
        burst: &Burst,
        quote: &Quote,
        deadline: u64,
    ) -> Result<Vec<Progress>, Failure> {
        let Some(opener) = self.opener.as_mut().filter(|_| node == FORWARD_NODE) else {
            return Err(Failure::new(Check::Graph, "the leg has not been opened"));
        };
        let (events, seal) = (opener.push(burst)?, &burst.seal.seal);
        if seal.opened_at_ms / 1000 > deadline {
            return Err(Failure::new(Check::Deadline, "the call began after the order's deadline"));
        }

        let mut progress = Vec::new();
        for event in events {
            let read = self.body.len();
            match event {
                earnest_leg::Event::Head { status, headers } => {
                    self.head = Some(Head { status, headers })
                }
                earnest_leg::Event::Data(data) => self.body.extend_from_slice(&data),
                earnest_leg::Event::End => self.ended = true,
            }
            progress.extend(self.read_from(read, quote)?);
        }
        self.is_cut = self.is_streaming()
            && self.verifier() != Verifier::V1
            && seal.server.length >= MAX_STREAM_BYTES;
        Ok(progress)
    }

    /// Reads a model's reply from that byte of the body on. Nothing of another model's is let out.
    fn read_from(&mut self, mut start: usize, quote: &Quote) -> Result<Vec<Progress>, Failure> {
        let (verifier, mut progress) = (self.verifier(), Vec::new());
        let Some((ask, head)) = quote.ask.as_ref().zip(self.head.as_mut()) else {
            return Ok(progress);
        };
        let reader = match &mut self.reader {
            Some(reader) => reader,
            None => {
                // The SDKs read what they asked for as a stream, whatever it is labelled as.
                if ask.streamed && !head.is_stream() && verifier != Verifier::V1 {
                    let Some(is_stream) = Reader::looks_streamed(&self.body[start..]) else {
                        return Ok(progress);
                    };
                    if is_stream {
                        head.headers.retain(|(name, _)| name != "content-type");
                        head.headers.push(("content-type".into(), EVENT_STREAM.into()));
                    }
                }
                progress.extend(head.is_stream().then(|| Progress::Head(head.clone())));
                start = 0;
                self.reader.insert(Reader::under(verifier, ask.api, head.is_stream()))
            }
        };
        let events = reader
            .push(&self.body[start..])
            .map_err(|error| Failure::new(Check::Complete, error))?;
        check_names(quote, &reader.models()[self.names_checked..])?;
        self.names_checked = reader.models().len();
        progress.extend(events.into_iter().map(Progress::Event));
        Ok(progress)
    }

    fn verifier(&self) -> Verifier {
        self.manifest.document().verifier()
    }
}

fn check_names(quote: &Quote, names: &[String]) -> Result<(), Failure> {
    let Some(other) = names.iter().find(|name| !quote.is_answered_by(name)) else { return Ok(()) };
    let (other, sold) = (other.chars().take(200).collect::<String>(), quote.model());
    let detail = format!(
        "the reply is from the model {other:?}, which is not among the `answers_as` of {sold:?}"
    );
    Err(Failure::new(Check::Model, detail))
}

fn missing() -> Failure {
    Failure::new(Check::Graph, "the leg is missing").at(FORWARD_NODE)
}
