//! A route's nodes and edges, for drawing.

use serde::Serialize;

use super::{
    FORWARD_NODE,
    plan::{Graph, Kind, REQUEST},
};
use crate::manifest::{Document, Route};

/// One box in a drawing of a route. A map is one box, whatever it expands to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Outlined {
    /// The node's name.
    pub name: String,
    /// `request`, `answer`, or the kind of node.
    pub kind: &'static str,
    /// What it does, in a few words.
    pub detail: String,
    /// The places in the outline of the boxes that it reads.
    pub inputs: Vec<usize>,
}

impl Document {
    /// The request, then `route`'s nodes, then the answer.
    pub fn outline(&self, route: &Route) -> Vec<Outlined> {
        let mut boxes = vec![Outlined::new(REQUEST, ("request", route.path.clone()), Vec::new())];
        let mut output = 1;
        if let Some(upstream) = &route.forward {
            boxes.push(Outlined::new(FORWARD_NODE, ("leg", self.host(upstream)), vec![0]));
        }
        if let Some(graph) = route.graph() {
            boxes.extend(self.outline_nodes(graph));
            output += graph.output;
        }
        boxes.push(Outlined::new("answer", ("answer", String::new()), vec![output]));
        boxes
    }

    fn outline_nodes(&self, graph: &Graph) -> impl Iterator<Item = Outlined> {
        graph.nodes.iter().map(|node| {
            let request = node.inputs.contains(REQUEST).then_some(0);
            let inputs = request.into_iter().chain(node.needs.iter().map(|need| need + 1));
            let does = match &node.kind {
                Kind::Leg(leg) => ("leg", self.host(leg.upstream.get_ref())),
                Kind::Transform(_) => ("transform", "transform".into()),
                Kind::Gate(_) => ("gate", "gate".into()),
                Kind::Purchase(it) => ("purchase", format!("from {}", it.seller.get_ref())),
                Kind::Map { element, .. } => ("map", format!("for each {element}")),
            };
            Outlined::new(&node.name, does, inputs.collect())
        })
    }

    fn host(&self, upstream: &str) -> String {
        self.upstreams[upstream].url.host.clone()
    }
}

impl Outlined {
    fn new(name: &str, (kind, detail): (&'static str, String), inputs: Vec<usize>) -> Self {
        Self { name: name.into(), kind, detail, inputs }
    }
}
