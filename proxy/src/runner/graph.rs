//! Running a route that has nodes: its legs, and its purchases from other sellers.

use std::collections::{BTreeMap, VecDeque};

use earnest_harness::{
    Failure, Legs, Nested, Purchase, ReceiptFile,
    delivery::Unpriced,
    graph::{Errand, Need, Run, Task},
};
use earnest_leg::UpstreamReply;
use futures_util::{StreamExt, stream::FuturesUnordered};

use super::Runner;
use crate::supplier::Supplier;

/// How many of one order's legs and purchases run at once.
const AT_ONCE: usize = 128;

impl Runner {
    /// Gives it a supplier for each of the manifest's sellers, by name.
    pub fn buying_from(self, suppliers: BTreeMap<String, Box<dyn Supplier>>) -> Self {
        Self { suppliers, ..self }
    }

    /// Gets every node its evidence, as soon as its inputs are known.
    pub(super) async fn run_graph(&self, graph: &mut Run) -> Result<Legs, Unpriced> {
        let (mut waiting, mut running) = (VecDeque::new(), FuturesUnordered::new());
        let mut all = Legs::default();
        loop {
            waiting.extend(graph.needs());
            let room = waiting.len().min(AT_ONCE - running.len());
            running.extend(waiting.drain(..room).map(|need| self.gather_evidence(need)));
            let Some((node, evidence)) = running.next().await.transpose()? else { return Ok(all) };
            graph.supply(&node, &mut evidence.clone()).map_err(unfinished)?;
            all.merge(evidence);
        }
    }

    async fn gather_evidence(&self, need: Need) -> Result<(String, Legs), Unpriced> {
        let node = need.node().to_owned();
        let evidence = match need {
            Need::Leg(task) => self.call(*task).await,
            Need::Purchase(errand) => self.buy(errand).await,
        };
        match evidence {
            Ok(evidence) => Ok((node, evidence)),
            Err(cause) => {
                Err(Unpriced::gateway(None, &format!("the node {node:?} failed: {cause}")))
            }
        }
    }

    /// An error's body is withheld, since it may quote what an earlier node gave.
    async fn call(&self, Task { node, upstream, request }: Task) -> Result<Legs, String> {
        let reply = self.prover.call(&request, self.credentials.get(&upstream)).await;
        let leg = match reply.map_err(|error| error.to_string())? {
            UpstreamReply::Attested(attested) => attested.into_leg().await,
            UpstreamReply::Unattested { status, .. } => {
                return Err(format!("its upstream answered with status {status}"));
            }
        };
        Ok(Legs::from([(node, leg.map_err(|error| error.to_string())?)]))
    }

    async fn buy(&self, Errand { node, seller, call }: Errand) -> Result<Legs, String> {
        let supplier = self.suppliers.get(&seller).ok_or("there is no buyer for its seller")?;
        let ReceiptFile { manifest, purchase, .. } = supplier.buy(call).await.map_err(|cause| {
            // The cause is only logged, since it may tell of this seller's budget and funds.
            tracing::warn!(seller, %cause, "a purchase failed");
            format!("nothing could be bought from {seller:?}")
        })?;
        let Purchase { order, legs, receipt, .. } = purchase;
        Ok(Legs::of_purchase(&node, Nested { manifest, order, receipt }, legs))
    }
}

/// A graph that cannot go on with the values that it has. Trying again is unlikely to help.
pub(super) fn unfinished(failure: Failure) -> Unpriced {
    Unpriced { status: 422, ..Unpriced::gateway(None, &failure.to_string()) }
}
