//! Checks the evidence for each node that needs some, and feeds it to the walk.

use std::{collections::BTreeMap, sync::Arc};

use earnest_llm::Call;
use earnest_signed::B256;

use super::{
    Allowance, Graph, Need,
    nested::Suppliers,
    walk::{Pending, Walk},
};
use crate::{Answer, Check, Failure, Head, Legs, Manifest};

/// The checks of an order on a route that has nodes.
pub struct Run {
    walk: Walk,
    pending: BTreeMap<String, Pending>,
    unannounced: Vec<String>,
    suppliers: Suppliers,
    /// When the first of its legs was opened, in Unix seconds.
    began: Option<u64>,
}

impl Run {
    pub(crate) fn start(
        manifest: &Manifest,
        graph: &Arc<Graph>,
        call: &Call,
        order: B256,
        allowance: Allowance,
    ) -> Result<Self, Failure> {
        let walk = Walk::start(manifest, graph, call, order, allowance)?;
        let (pending, unannounced, suppliers) = Default::default();
        let mut run = Self { walk, pending, unannounced, suppliers, began: None };
        run.advance()?;
        Ok(run)
    }

    /// The nodes that have come to need evidence, each given once.
    pub fn needs(&mut self) -> Vec<Need> {
        let pending = self.unannounced.drain(..).filter_map(|node| self.pending.get(&node));
        pending.map(|pending| pending.need.clone()).collect()
    }

    /// Takes a node's evidence out of `evidence`, and checks it. After an error, stop.
    pub fn supply(&mut self, node: &str, evidence: &mut Legs) -> Result<(), Failure> {
        self.check(node, evidence).map_err(|mut failure| {
            failure.node.get_or_insert_with(|| node.into());
            failure
        })?;
        self.advance()
    }

    /// Supplies every node, in an order that depends on nothing but the graph and the evidence.
    pub(crate) fn replay(&mut self, mut evidence: Legs) -> Result<(), Failure> {
        while let Some(node) = self.pending.keys().next().cloned() {
            self.supply(&node, &mut evidence)?;
        }
        evidence.check_all_taken()
    }

    /// The answer, and what is left for an enclosing order to spend.
    pub(crate) fn finish(
        mut self,
        deadline: u64,
        price: u64,
    ) -> Result<(Answer, Allowance), Failure> {
        // Later legs wait for earlier ones, so the deadline binds only the first.
        if self.began.is_some_and(|began| began > deadline) {
            return Err(Failure::new(
                Check::Deadline,
                "the graph began after the order's deadline",
            ));
        }
        let mut allowance = std::mem::take(&mut self.walk.allowance);
        let (node, output) = self
            .walk
            .output()
            .ok_or_else(|| Failure::new(Check::Graph, "a node has no evidence"))?;
        let body = output.to_json(&mut allowance.meter);
        let body = body.map_err(|fault| Failure::from(fault).at(node))?.into();
        let headers = vec![("content-type".into(), "application/json".into())];
        Ok((
            Answer {
                is_cut: false,
                head: Head { status: 200, headers },
                body,
                completion: None,
                price,
            },
            allowance,
        ))
    }

    fn advance(&mut self) -> Result<(), Failure> {
        for pending in self.walk.advance()? {
            self.unannounced.push(pending.need.node().into());
            self.pending.insert(pending.need.node().into(), pending);
        }
        Ok(())
    }

    fn check(&mut self, node: &str, evidence: &mut Legs) -> Result<(), Failure> {
        let missing = |what| Failure::new(Check::Graph, format!("the {what} is missing"));
        let Pending { place, need, sent } =
            self.pending.remove(node).ok_or_else(|| missing("node"))?;
        let Walk { manifest, allowance, .. } = &mut self.walk;
        let (value, opened_at_ms) = match need {
            Need::Leg(task) => {
                let leg = evidence.remove(node).ok_or_else(|| missing("leg"))?;
                let response = earnest_leg::open(manifest.anchors(), &task.request, &leg);
                let value = sent.answered(node, response?, &mut allowance.meter)?;
                (value, Some(leg.seal.seal.opened_at_ms))
            }
            Need::Purchase(errand) => {
                let (nested, legs) = evidence.unnest(node).ok_or_else(|| missing("purchase"))?;
                let opened_at_ms = legs.values().map(|leg| leg.seal.seal.opened_at_ms).min();
                let Answer { body, completion, .. } =
                    self.suppliers.verify(manifest, errand, nested, legs, allowance)?;
                (sent.value(node, &body, completion, &mut allowance.meter)?, opened_at_ms)
            }
        };
        self.began = self.began.into_iter().chain(opened_at_ms.map(|ms| ms / 1000)).min();
        Ok(self.walk.complete(place, value)?)
    }
}
