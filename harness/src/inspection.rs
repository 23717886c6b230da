//! Checks a delivery step by step, so that an answer can be used while it is still arriving.

use bytes::Bytes;
use earnest_llm::{Call, Completion, Event, headers::is_event_stream};
use earnest_money::Quote;
use earnest_signed::{B256, Order, Receipt, digest::sha256};

use crate::{
    Check, Failure, Legs, Manifest,
    delivery::{Assembly, DeliveryStep},
    forward::Forward,
    graph::{Allowance, Run, Task},
    root,
};

/// The checks of what a seller did for one order. Buyer, seller and notary all run these.
pub struct Inspection {
    course: Course,
    quote: Quote,
    max_price: u64,
    deadline: u64,
}

#[allow(
    clippy::large_enum_variant,
    reason = "the larger is the common one, and is not moved about"
)]
enum Course {
    Forward(Forward),
    /// A graph has no answer until it is whole, so its steps are only collected, in any order.
    Graph(Box<Run>, Assembly),
}

pub(crate) struct Finished {
    pub(crate) answer: Answer,
    /// A forwarded call's root.
    root: Option<B256>,
    /// What a graph has left of its allowance.
    pub(crate) left: Option<Allowance>,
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
    /// Whether it is a stream that was cut off at [`MAX_STREAM_BYTES`](crate::MAX_STREAM_BYTES).
    pub is_cut: bool,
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
        Self::within(manifest, call, quote, order, digest, Allowance::default())
    }

    /// The leg of a route that forwards. A seller runs it; others need not ask.
    pub fn task(&self) -> Option<Task> {
        match &self.course {
            Course::Forward(forward) => Some(forward.task.clone()),
            Course::Graph(..) => None,
        }
    }

    /// The graph of a route that has nodes. A seller supplies it node by node; others need not ask.
    pub fn graph(&mut self) -> Option<&mut Run> {
        match &mut self.course {
            Course::Forward(_) => None,
            Course::Graph(run, _) => Some(run),
        }
    }

    /// Checks one step, and returns what it adds to a streamed answer. After an error, stop.
    pub fn push(&mut self, step: &DeliveryStep) -> Result<Vec<Progress>, Failure> {
        match &mut self.course {
            Course::Forward(forward) => forward.push(step, &self.quote, self.deadline),
            Course::Graph(_, steps) => steps
                .push(step)
                .map(|()| Vec::new())
                .map_err(|error| Failure::new(Check::Graph, error)),
        }
    }

    /// Whether a forwarded call's response is a stream of events that has not ended.
    pub fn is_streaming(&self) -> bool {
        matches!(&self.course, Course::Forward(forward) if forward.is_streaming())
    }

    /// Whether a forwarded stream has grown so long that it is sold as it stands.
    pub fn is_cut(&self) -> bool {
        matches!(&self.course, Course::Forward(forward) if forward.is_cut)
    }

    /// Checks that the graph is whole, and prices its answer.
    pub fn finish(self) -> Result<Answer, Failure> {
        Ok(self.finish_within()?.answer)
    }

    /// Like [`finish`](Self::finish), with the one receipt that is true of the answer. `legs` are
    /// those that this has checked.
    pub fn receipt(self, order: B256, legs: &Legs) -> Result<(Receipt, Answer), Failure> {
        let Finished { answer, root: known, .. } = self.finish_within()?;
        let root = known.unwrap_or_else(|| root(legs));
        Ok((Receipt { order, root, output: answer.digest(), price: answer.price }, answer))
    }

    pub(crate) fn within(
        manifest: &Manifest,
        call: &Call,
        quote: Quote,
        order: &Order,
        digest: B256,
        allowance: Allowance,
    ) -> Result<Self, Failure> {
        let route = manifest.document().route(&call.method, &call.path);
        let course = match route.map(|route| (route, route.graph(), &route.forward)) {
            Some((_, Some(graph), _)) => Course::Graph(
                Run::start(manifest, graph, call, digest, allowance)?.into(),
                Assembly::default(),
            ),
            Some((route, _, Some(upstream))) => {
                Course::Forward(Forward::new(manifest, route, upstream, call, digest))
            }
            _ => return Err(Failure::new(Check::Route, "the manifest has no such route")),
        };
        Ok(Self { course, quote, max_price: order.maxPrice, deadline: order.deadline })
    }

    /// Checks whole legs, in the order that the manifest's graph asks for them.
    pub(crate) fn replay(&mut self, legs: Legs) -> Result<(), Failure> {
        match &mut self.course {
            Course::Forward(forward) => forward.replay(legs, &self.quote, self.deadline),
            Course::Graph(run, _) => run.replay(legs),
        }
    }

    pub(crate) fn finish_within(self) -> Result<Finished, Failure> {
        let (mut answer, root, left) = match self.course {
            Course::Forward(forward) => {
                let (answer, root) = forward.finish(&self.quote)?;
                (answer, root, None)
            }
            Course::Graph(mut run, steps) => {
                run.replay(steps.into_legs())?;
                let (answer, left) = run.finish(self.deadline, self.quote.worst_case)?;
                (answer, None, Some(left))
            }
        };
        answer.price = answer.price.min(self.max_price);
        Ok(Finished { answer, root, left })
    }
}

impl Head {
    /// Whether the body is a stream of server-sent events.
    pub fn is_stream(&self) -> bool {
        self.headers.iter().any(|(name, value)| name == "content-type" && is_event_stream(value))
    }
}

impl Answer {
    /// What a receipt says of the output.
    pub fn digest(&self) -> B256 {
        sha256(&self.body)
    }
}
