//! Running an order's graph through the notary.

mod graph;

use std::{collections::BTreeMap, fmt::Display};

use earnest_harness::{
    Inspection, Manifest,
    delivery::{self, Assembly, DeliveryStep, Frame, Unpriced},
    graph::Task,
};
use earnest_leg::{Attested, Credential, NotaryLink, Prover, ProverConfig, UpstreamReply};
use earnest_llm::Call;
use futures_util::{
    Stream, StreamExt, TryFutureExt,
    future::{BoxFuture, ready},
    stream,
};

use self::graph::unfinished;
use crate::{
    error::StartError,
    fulfil::{Fulfil, Job, Sale, Sink, unpriced},
    supplier::Supplier,
};

/// The honest [`Fulfil`]: it proves each leg, and returns only a receipt that would pass `verify`.
pub struct Runner {
    manifest: Manifest,
    prover: Prover,
    credentials: BTreeMap<String, Credential>,
    suppliers: BTreeMap<String, Box<dyn Supplier>>,
}

impl Runner {
    /// Connects to the manifest's first notary, and probes each upstream through it.
    pub(crate) async fn start(
        manifest: &Manifest,
        token: String,
        mut keys: BTreeMap<String, String>,
    ) -> Result<Self, StartError> {
        let prover = Prover::new(prover_config(manifest, token))
            .map_err(|error| StartError::Notary(error.to_string()))?;

        let mut credentials = BTreeMap::new();
        for (name, upstream) in manifest.upstreams() {
            if !manifest.document().calls(name) {
                continue;
            }
            let unusable =
                |cause: &dyn Display| StartError::Upstream(name.clone(), cause.to_string());
            if let Some(shape) = &upstream.credential {
                let key = keys.remove(name).ok_or_else(|| unusable(&"no key is given for it"))?;
                if key.len() != shape.length {
                    let (actual, listed) = (key.len(), shape.length);
                    return Err(unusable(&format!(
                        "its key has {actual} bytes, and the manifest says {listed}"
                    )));
                }
                credentials
                    .insert(name.clone(), Credential::new(key).map_err(|error| unusable(&error))?);
            }
            prover
                .probe(&upstream.url.host, upstream.url.port)
                .await
                .map_err(|error| unusable(&error))?;
            prover.warm(&upstream.url.host, upstream.url.port);
        }
        Ok(Self { manifest: manifest.clone(), prover, credentials, suppliers: BTreeMap::new() })
    }

    async fn run(
        &self,
        Job { call, quote, order, digest }: Job,
        sink: &Sink,
    ) -> Result<Sale, Unpriced> {
        let failed = |cause: &dyn Display| unpriced(&call, cause);
        let mut inspection = Inspection::new(&self.manifest, &call, quote, &order, digest)
            .map_err(|error| failed(&error))?;
        if let Some(graph) = inspection.graph() {
            let legs = self.run_graph(graph).await?;
            let (receipt, _) = inspection.receipt(digest, &legs).map_err(unfinished)?;
            // Steps are sent only now, so that a graph that fails at its last node gives nothing away.
            delivery::steps(&legs).for_each(|step| sink.send(&Frame::Step(step)));
            return Ok(Sale { legs, receipt, stored: Vec::new() });
        }

        let task = inspection.task().expect("a route that has no graph forwards");
        let (mut steps, mut assembly) = (self.prove(&call, task).boxed(), Assembly::default());
        // Each step is checked before it is sent, and a plain answer or a stream's end is held until
        // it has a price, so that an order that fails does not deliver its answer for free.
        let mut held = Vec::new();
        while let Some(step) = steps.next().await.transpose()? {
            assembly.push(&step).map_err(|error| failed(&error))?;
            inspection.push(&step).map_err(|error| failed(&error))?;
            held.push(step);
            if inspection.is_streaming() {
                held.drain(..).for_each(|step| sink.send(&Frame::Step(step)));
            }
            if inspection.is_cut() {
                break;
            }
        }

        let legs = assembly.into_legs();
        let (receipt, answer) =
            inspection.receipt(digest, &legs).map_err(|error| failed(&error))?;
        held.into_iter().for_each(|step| sink.send(&Frame::Step(step)));
        let stored = answer.completion.map(|reply| reply.stored).unwrap_or_default();
        Ok(Sale { legs, receipt, stored })
    }

    /// One leg's opening, and then its bursts.
    fn prove<'a>(
        &'a self,
        call: &'a Call,
        task: Task,
    ) -> impl Stream<Item = Result<DeliveryStep, Unpriced>> + 'a {
        let started = async move {
            let reply = self.prover.call(&task.request, self.credentials.get(&task.upstream)).await;
            let attested = match reply.map_err(|error| unpriced(call, &error))? {
                UpstreamReply::Attested(attested) => attested,
                UpstreamReply::Unattested { status, headers, body } => {
                    return Err(Unpriced { status, headers, body });
                }
            };
            let opening = DeliveryStep::Open(task.node.clone(), attested.opening.clone().into());
            let bursts = stream::try_unfold(
                (attested, task.node),
                move |(mut leg, node): (Attested, String)| async move {
                    let burst = leg.next().await.map_err(|error| unpriced(call, &error))?;
                    Ok(burst.map(|burst| {
                        (DeliveryStep::Burst(node.clone(), burst.into()), (leg, node))
                    }))
                },
            );
            Ok(stream::once(ready(Ok(opening))).chain(bursts))
        };
        started.try_flatten_stream()
    }
}

/// For proving calls through the manifest's first notary.
pub(crate) fn prover_config(manifest: &Manifest, token: String) -> ProverConfig {
    let notary = &manifest.document().notaries[0];
    let link = NotaryLink { address: notary.address.clone(), key: notary.seal_key, token };
    ProverConfig::new(link, manifest.roots().to_vec())
}

impl Fulfil for Runner {
    fn fulfil<'a>(&'a self, job: Job, sink: &'a Sink) -> BoxFuture<'a, Result<Sale, Unpriced>> {
        Box::pin(self.run(job, sink))
    }
}
