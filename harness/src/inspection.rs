//! Checks a delivery step by step, so that an answer can be used while it is still arriving.

use std::collections::HashMap;

use alloy_primitives::B256;
use bytes::Bytes;
use earnest_leg::{Burst, Opener, Opening, Request};

use crate::{
    Call, Failure, Manifest, Quote,
    api::{Api, Completion, Event, Reader},
    delivery::Step,
    digest::sha256,
    graph::{Task, Walk},
    signed::Order,
};

/// The checks of what a seller did for one order. Buyer, seller and notary all run these.
pub struct Inspection {
    manifest: Manifest,
    api: Option<Api>,
    quote: Quote,
    order: Order,
    walk: Walk,
    legs: HashMap<String, LegState>,
    head: Option<Head>,
    body: Vec<u8>,
    reader: Option<Reader>,
}

enum LegState {
    Awaited(Box<Request>),
    Open(Box<Opener>),
}

/// The status and headers of an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    /// A 2xx status.
    pub status: u16,
    /// The headers, named in lower case.
    pub headers: Vec<(String, String)>,
}

/// A part of a streamed answer that is proven to come from the upstream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The stream has begun.
    Head(Head),
    /// One more event.
    Event(Event),
}

/// An answer whose every leg has passed.
#[derive(Clone, Debug)]
pub struct Answer {
    /// Its status and headers.
    pub head: Head,
    /// Its body.
    pub body: Bytes,
    /// The model's reply, on an LLM API's route.
    pub completion: Option<Completion>,
    /// What it costs.
    pub price: u64,
}

impl Inspection {
    /// Starts on the order with this digest. `quote` is the manifest's for `call`.
    pub fn new(
        manifest: &Manifest,
        call: &Call,
        quote: Quote,
        order: &Order,
        digest: B256,
    ) -> Result<Self, Failure> {
        let route = manifest.document().route(&call.method, &call.path);
        let route = route.ok_or_else(|| Failure::new("route", "the manifest has no such route"))?;
        Ok(Self {
            manifest: manifest.clone(),
            api: route.api(),
            quote,
            order: order.clone(),
            walk: Walk::start(manifest, route, call, digest),
            legs: HashMap::new(),
            head: None,
            body: Vec::new(),
            reader: None,
        })
    }

    /// The legs that have become ready, each given once. A seller runs them; others need not ask.
    pub fn tasks(&mut self) -> Vec<Task> {
        let tasks = self.walk.take_ready();
        let awaited =
            |task: &Task| (task.node.clone(), LegState::Awaited(task.request.clone().into()));
        self.legs.extend(tasks.iter().map(awaited));
        tasks
    }

    /// Checks one step, and returns what it adds to a streamed answer. After an error, stop.
    pub fn push(&mut self, step: &Step) -> Result<Vec<Progress>, Failure> {
        self.tasks();
        match step {
            Step::Open(node, opening) => {
                self.open(node, opening).map(|()| Vec::new()).map_err(|f| f.at(node))
            }
            Step::Burst(node, burst) => self.burst(node, burst).map_err(|failure| failure.at(node)),
        }
    }

    /// Checks that the graph is whole, and prices its answer.
    pub fn finish(mut self) -> Result<Answer, Failure> {
        self.tasks();
        for (node, state) in self.legs {
            match state {
                LegState::Awaited(_) => {
                    return Err(Failure::new("graph", "the leg is missing").at(&node));
                }
                LegState::Open(opener) => {
                    opener.finish().map(drop).map_err(|error| of_leg(error).at(&node))?
                }
            }
        }
        let head = self.head.ok_or_else(|| Failure::new("complete", "there is no response"))?;
        let completion = self.reader.map(|reader| reader.finish(&self.body)).transpose();
        let completion = completion.map_err(|error| Failure::new("complete", error))?;
        let price = self.quote.price(completion.as_ref().and_then(|completion| completion.usage));
        let price =
            price.ok_or_else(|| Failure::new("price", "the reply has no usage to price"))?;
        Ok(Answer {
            head,
            body: self.body.into(),
            completion,
            price: price.min(self.order.maxPrice),
        })
    }

    fn open(&mut self, node: &str, opening: &Opening) -> Result<(), Failure> {
        let Some(state @ LegState::Awaited(_)) = self.legs.get_mut(node) else {
            return Err(Failure::new("graph", "the manifest's graph has no such leg to open"));
        };
        if let LegState::Awaited(request) = state {
            *state = LegState::Open(
                Opener::new(self.manifest.anchors(), request, opening).map_err(of_leg)?.into(),
            );
        }
        Ok(())
    }

    fn burst(&mut self, node: &str, burst: &Burst) -> Result<Vec<Progress>, Failure> {
        let Some(LegState::Open(opener)) = self.legs.get_mut(node) else {
            return Err(Failure::new("graph", "the leg has not been opened"));
        };
        let events = opener.push(burst).map_err(of_leg)?;
        if burst.seal.seal.opened_at_ms / 1000 > self.order.deadline {
            return Err(Failure::new("deadline", "the call began after the order's deadline"));
        }

        let mut progress = Vec::new();
        for event in events {
            match event {
                earnest_leg::Event::Head { status, headers } => {
                    let head = Head { status, headers };
                    self.reader = self.api.map(|api| Reader::new(api, head.is_stream()));
                    progress.extend(
                        (self.api.is_some() && head.is_stream())
                            .then(|| Progress::Head(head.clone())),
                    );
                    self.head = Some(head);
                }
                earnest_leg::Event::Data(data) => {
                    self.body.extend_from_slice(&data);
                    if let Some(reader) = &mut self.reader {
                        let events =
                            reader.push(&data).map_err(|error| Failure::new("complete", error))?;
                        progress.extend(events.into_iter().map(Progress::Event));
                    }
                }
                earnest_leg::Event::End => {}
            }
        }
        Ok(progress)
    }
}

impl Head {
    /// Whether the body is a stream of server-sent events.
    pub fn is_stream(&self) -> bool {
        self.headers
            .iter()
            .any(|(name, value)| name == "content-type" && value.starts_with("text/event-stream"))
    }
}

impl Answer {
    /// What a receipt says of the output.
    pub fn digest(&self) -> B256 {
        sha256(&self.body)
    }
}

fn of_leg(error: earnest_leg::Error) -> Failure {
    Failure::new(error.check(), error)
}
