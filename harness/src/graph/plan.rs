//! Checks a manifest's nodes, and works out what each waits for.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

use toml::Spanned;

use super::{
    MAX_NESTING, MAX_NODES,
    source::{self, Input, Nodes},
};
use crate::{
    gate::CALL,
    manifest::{Document, Problem, is_plain_path},
};

/// The name of the buyer's request.
pub(super) const REQUEST: &str = "request";

const MAX_NAME_BYTES: usize = 40;

/// Nodes with no cycle, whose every input, upstream and seller exists.
#[derive(Debug)]
pub struct Graph {
    /// In the order of their names.
    pub(super) nodes: Vec<Node>,
    pub(super) output: usize,
}

#[derive(Debug)]
pub(super) struct Node {
    pub(super) name: String,
    pub(super) kind: Kind,
    /// The names that it reads, here or in an enclosing graph.
    pub(super) inputs: BTreeSet<String>,
    /// The nodes beside it that it waits for, and those that wait for it.
    pub(super) needs: Vec<usize>,
    pub(super) feeds: Vec<usize>,
    span: Range<usize>,
}

#[derive(Debug)]
pub(super) enum Kind {
    Leg(Box<source::Leg>),
    Transform(Input),
    Map { over: Input, element: String, graph: Arc<Graph> },
    Gate(Box<source::Gate>),
    Purchase(source::Purchase),
}

impl Graph {
    pub(crate) fn plan(
        nodes: &Nodes,
        output: &Spanned<String>,
        document: &Document,
    ) -> Result<Self, Problem> {
        let visible = BTreeSet::from([REQUEST]);
        Planner { document, visible, nesting: 0, count: &mut 0 }.graph(nodes, output)
    }

    /// The name of the node whose value is the answer.
    pub fn output(&self) -> &str {
        &self.nodes[self.output].name
    }

    /// Whether any leg goes to the upstream of this name.
    pub fn calls(&self, upstream: &str) -> bool {
        self.nodes.iter().any(|node| match &node.kind {
            Kind::Leg(leg) => leg.upstream.get_ref() == upstream,
            Kind::Map { graph, .. } => graph.calls(upstream),
            _ => false,
        })
    }

    pub(super) fn find(&self, name: &str) -> Option<usize> {
        find(&self.nodes, name)
    }
}

struct Planner<'a> {
    document: &'a Document,
    /// The names that enclosing graphs give.
    visible: BTreeSet<&'a str>,
    nesting: usize,
    count: &'a mut usize,
}

impl<'a> Planner<'a> {
    fn graph(mut self, source: &'a Nodes, output: &Spanned<String>) -> Result<Graph, Problem> {
        let Nodes { leg, transform, map, gate, purchase } = source;
        let names = leg.keys().chain(transform.keys()).chain(map.keys());
        for name in names.chain(gate.keys()).chain(purchase.keys()) {
            declare(&mut self.visible, name)?;
            *self.count += 1;
            if *self.count > MAX_NODES {
                return Err((name.span(), format!("the route has more than {MAX_NODES} nodes")));
            }
        }

        let mut nodes = Vec::new();
        for (name, leg) in leg {
            leg.check(self.document)?;
            nodes.push(self.node(name, Kind::Leg(leg.clone().into()), leg.inputs())?);
        }
        for (name, source::Transform { value }) in transform {
            nodes.push(self.node(name, Kind::Transform(value.clone()), [value])?);
        }
        for (name, map) in map {
            nodes.push(self.map(name, map)?);
        }
        for (name, gate) in gate {
            nodes.push(self.gate(name, gate, source)?);
        }
        for (name, purchase) in purchase {
            nodes.push(self.purchase(name, purchase)?);
        }
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        link(&mut nodes)?;
        let found = find(&nodes, output.get_ref());
        let output =
            found.ok_or_else(|| problem(output, "is the output, and is not a node here"))?;
        Ok(Graph { nodes, output })
    }

    fn node<'i>(
        &self,
        name: &Spanned<String>,
        kind: Kind,
        expressions: impl IntoIterator<Item = &'i Input>,
    ) -> Result<Node, Problem> {
        let mut inputs = BTreeSet::new();
        for expression in expressions {
            for input in expression.get_ref().inputs() {
                if !self.visible.contains(input) {
                    let problem = format!("{name} reads {input:?}, and nothing has that name");
                    return Err((expression.span(), problem));
                }
                inputs.insert(input.into());
            }
        }
        let (span, name) = (name.span(), name.get_ref().clone());
        Ok(Node { name, kind, inputs, needs: Vec::new(), feeds: Vec::new(), span })
    }

    fn map(&mut self, name: &Spanned<String>, map: &'a source::Map) -> Result<Node, Problem> {
        if self.nesting == MAX_NESTING {
            return Err((name.span(), format!("maps are nested more than {MAX_NESTING} deep")));
        }
        let mut visible = self.visible.clone();
        declare(&mut visible, &map.element)?;
        let (document, nesting) = (self.document, self.nesting + 1);
        let inner = Planner { document, visible, nesting, count: &mut *self.count };
        let graph = Arc::new(inner.graph(&map.nodes, &map.output)?);

        let (over, element) = (map.over.clone(), map.element.get_ref().clone());
        let mut node =
            self.node(name, Kind::Map { over, element, graph: graph.clone() }, [&map.over])?;
        let read = graph.nodes.iter().flat_map(|node| &node.inputs);
        node.inputs.extend(read.filter(|input| self.visible.contains(input.as_str())).cloned());
        Ok(node)
    }

    fn gate(
        &self,
        name: &Spanned<String>,
        gate: &source::Gate,
        beside: &Nodes,
    ) -> Result<Node, Problem> {
        for reading in [&gate.subject, &gate.result].into_iter().chain(&gate.error) {
            if let Some(input) = reading.get_ref().inputs().find(|input| *input != CALL) {
                return Err((reading.span(), format!("this may read {CALL:?}, and not {input:?}")));
            }
        }
        let calls = gate.calls.get_ref();
        if !is_leg(beside, calls) {
            return Err(problem(
                &gate.calls,
                "is not a leg beside the gate, or a map's as map.leg",
            ));
        }
        let kind = Kind::Gate(gate.clone().into());
        let mut node = self.node(name, kind, [&gate.report, &gate.subjects])?;
        node.inputs.extend(calls.split('.').next().map(str::to_owned));
        Ok(node)
    }

    fn purchase(&self, name: &Spanned<String>, it: &source::Purchase) -> Result<Node, Problem> {
        if !self.document.sellers.contains_key(it.seller.get_ref()) {
            return Err(problem(&it.seller, "is not among the manifest's sellers"));
        }
        if !is_plain_path(it.path.get_ref()) {
            return Err(problem(&it.path, "is not a path that a route can have"));
        }
        self.node(name, Kind::Purchase(it.clone()), [&it.body])
    }
}

pub(super) fn problem(text: &Spanned<String>, what: &str) -> Problem {
    (text.span(), format!("{:?} {what}", text.get_ref()))
}

/// A name has none of the punctuation that ids are built with, so no two nodes share an id.
fn declare<'a>(visible: &mut BTreeSet<&'a str>, name: &'a Spanned<String>) -> Result<(), Problem> {
    let text = name.get_ref();
    let well_formed = text.len() <= MAX_NAME_BYTES
        && text.starts_with(|first: char| first.is_ascii_lowercase())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    if !well_formed {
        return Err(problem(name, "is not a name of up to 40 lower-case letters, digits and _"));
    }
    if visible.insert(text) { Ok(()) } else { Err(problem(name, "is the name of something else")) }
}

fn is_leg(nodes: &Nodes, path: &str) -> bool {
    match path.split_once('.') {
        Some((map, rest)) => nodes.map.get(map).is_some_and(|map| is_leg(&map.nodes, rest)),
        None => nodes.leg.contains_key(path),
    }
}

fn find(nodes: &[Node], name: &str) -> Option<usize> {
    nodes.binary_search_by(|node| node.name.as_str().cmp(name)).ok()
}

/// Fills in the edges, and refuses a cycle.
fn link(nodes: &mut [Node]) -> Result<(), Problem> {
    for index in 0..nodes.len() {
        let needs: Vec<_> = nodes[index].inputs.iter().filter_map(|it| find(nodes, it)).collect();
        needs.iter().for_each(|&need| nodes[need].feeds.push(index));
        nodes[index].needs = needs;
    }

    let mut waiting: Vec<_> = nodes.iter().map(|node| node.needs.len()).collect();
    let mut ready: Vec<_> = (0..nodes.len()).filter(|&index| waiting[index] == 0).collect();
    while let Some(index) = ready.pop() {
        for &fed in &nodes[index].feeds {
            waiting[fed] -= 1;
            ready.extend((waiting[fed] == 0).then_some(fed));
        }
    }

    // Each remaining node waits for another, so following their inputs finds the cycle.
    let (mut trail, mut visited) = (Vec::new(), BTreeMap::new());
    let mut next = waiting.iter().position(|&count| count > 0);
    while let Some(index) = next {
        trail.push(nodes[index].name.as_str());
        if let Some(start) = visited.insert(index, trail.len() - 1) {
            let cycle = trail[start..].join(" reads ");
            return Err((nodes[index].span.clone(), format!("there is a cycle: {cycle}")));
        }
        next = nodes[index].needs.iter().copied().find(|&need| waiting[need] > 0);
    }
    Ok(())
}
