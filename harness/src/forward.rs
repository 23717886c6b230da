//! Checks the one leg of a route that forwards its call, as that leg streams.

use earnest_leg::{Burst, Opener, Opening};
use earnest_llm::{Api, Call, Reader};
use earnest_money::Quote;
use earnest_signed::B256;

use crate::{
    Answer, Check, Failure, Head, Legs, Manifest, Progress,
    delivery::{self, DeliveryStep},
    graph::{FORWARD_NODE, Task},
    legs::root_of_digests,
};

pub(crate) struct Forward {
    manifest: Manifest,
    api: Option<Api>,
    pub(crate) task: Task,
    opener: Option<Box<Opener>>,
    head: Option<Head>,
    body: Vec<u8>,
    reader: Option<Reader>,
    pub(crate) ended: bool,
}

impl Forward {
    pub(crate) fn new(manifest: &Manifest, upstream: &str, call: &Call, order: B256) -> Self {
        Self {
            manifest: manifest.clone(),
            api: call.api(),
            task: Task::new(order, FORWARD_NODE, (upstream, &manifest.upstreams()[upstream]), call),

            opener: None,
            head: None,
            body: Vec::new(),
            reader: None,
            ended: false,
        }
    }

    pub(crate) fn push(
        &mut self,
        step: &DeliveryStep,
        deadline: u64,
    ) -> Result<Vec<Progress>, Failure> {
        let (node, checked) = match step {
            DeliveryStep::Open(node, opening) => {
                (node, self.open(node, opening).map(|()| Vec::new()))
            }
            DeliveryStep::Burst(node, burst) => (node, self.burst(node, burst, deadline)),
            DeliveryStep::Purchase(node, _) => {
                (node, Err(Failure::new(Check::Graph, "the route buys nothing")))
            }
        };
        checked.map_err(|failure| failure.at(node))
    }

    pub(crate) fn replay(&mut self, mut legs: Legs, deadline: u64) -> Result<(), Failure> {
        let leg = legs.remove(FORWARD_NODE).ok_or_else(missing)?;
        for step in delivery::leg_steps(FORWARD_NODE, &leg) {
            self.push(&step, deadline)?;
        }
        legs.check_all_taken()
    }

    /// The answer, and the root of the leg, whose ciphertext need not be hashed again.
    pub(crate) fn finish(self, quote: &Quote) -> Result<(Answer, B256), Failure> {
        let opener = self.opener.ok_or_else(missing)?;
        let opened = opener.finish().map_err(|error| Failure::from(error).at(FORWARD_NODE))?;
        let head =
            self.head.ok_or_else(|| Failure::new(Check::Complete, "there is no response"))?;
        let completion = self.reader.map(|reader| reader.finish(&self.body)).transpose();
        let completion = completion.map_err(|error| Failure::new(Check::Complete, error))?;
        let price = quote.price(completion.as_ref().and_then(|completion| completion.usage));
        let price =
            price.ok_or_else(|| Failure::new(Check::Price, "the reply has no usage to price"))?;
        let root = root_of_digests([(FORWARD_NODE, opened.digest)]);
        Ok((Answer { head, body: self.body.into(), completion, price }, root))
    }

    fn open(&mut self, node: &str, opening: &Opening) -> Result<(), Failure> {
        if node != FORWARD_NODE || self.opener.is_some() {
            return Err(Failure::new(Check::Graph, "the manifest's graph has no such leg to open"));
        }
        let opener = Opener::new(self.manifest.anchors(), &self.task.request, opening);
        self.opener = Some(opener?.into());
        Ok(())
    }

    fn burst(
        &mut self,
        node: &str,
        burst: &Burst,
        deadline: u64,
    ) -> Result<Vec<Progress>, Failure> {
        let Some(opener) = self.opener.as_mut().filter(|_| node == FORWARD_NODE) else {
            return Err(Failure::new(Check::Graph, "the leg has not been opened"));
        };
        let events = opener.push(burst)?;
        if burst.seal.seal.opened_at_ms / 1000 > deadline {
            return Err(Failure::new(Check::Deadline, "the call began after the order's deadline"));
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
                        let events = reader
                            .push(&data)
                            .map_err(|error| Failure::new(Check::Complete, error))?;
                        progress.extend(events.into_iter().map(Progress::Event));
                    }
                }
                earnest_leg::Event::End => self.ended = true,
            }
        }
        Ok(progress)
    }
}

fn missing() -> Failure {
    Failure::new(Check::Graph, "the leg is missing").at(FORWARD_NODE)
}
