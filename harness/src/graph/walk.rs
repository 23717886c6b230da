//! Expands a graph, and computes each node once its inputs are known.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use earnest_llm::Call;
use earnest_signed::B256;

use super::{
    Allowance, Errand, MAX_NODES, Need, PARENT_HEADER, Task, binding,
    leg::Sent,
    plan::{Graph, Kind, REQUEST},
    source,
};
use crate::{
    Check, Failure, Manifest,
    expression::{Fault, Meter, Value},
    gate::{self, Reading},
};

/// One order's graph, as far as it is known.
pub(super) struct Walk {
    pub(super) manifest: Manifest,
    pub(super) allowance: Allowance,
    order: B256,
    /// The route's own graph first, and then one for each element of each map.
    scopes: Vec<Scope>,
    ready: VecDeque<Place>,
}

/// A node in a scope.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    scope: usize,
    node: usize,
}

/// A node that waits for evidence.
pub(super) struct Pending {
    pub(super) place: Place,
    pub(super) need: Need,
    pub(super) sent: Sent,
}

struct Scope {
    graph: Arc<Graph>,
    /// What its nodes' ids start with.
    prefix: String,
    /// The map that it is an element of.
    parent: Option<Place>,
    /// The request, or the map's element, and its name.
    given: (String, Value),
    slots: Vec<Slot>,
    unfinished: usize,
}

#[derive(Default)]
struct Slot {
    inputs_awaited: usize,
    value: Option<Value>,
    /// A map's scopes.
    elements: Vec<usize>,
    elements_unfinished: usize,
}

impl Walk {
    pub(super) fn start(
        manifest: &Manifest,
        graph: &Arc<Graph>,
        call: &Call,
        order: B256,
        mut allowance: Allowance,
    ) -> Result<Self, Failure> {
        let request = match &*call.body {
            [] => Value::Null,
            json => Value::from_json(json, &mut allowance.meter)
                .map_err(|fault| Failure::from(fault).at(REQUEST))?,
        };
        let (scopes, ready) = Default::default();
        let mut walk = Self { manifest: manifest.clone(), allowance, order, scopes, ready };
        walk.expand(graph, String::new(), None, (REQUEST.into(), request))?;
        Ok(walk)
    }

    /// Computes all that it can, and returns the nodes that have come to need evidence.
    pub(super) fn advance(&mut self) -> Result<Vec<Pending>, Failure> {
        let mut pending = Vec::new();
        while let Some(place) = self.ready.pop_front() {
            let id = self.id(place);
            pending.extend(self.begin(place, &id).map_err(|failure| failure.at(&id))?);
        }
        Ok(pending)
    }

    /// Gives a node its value.
    pub(super) fn complete(&mut self, place: Place, value: Value) -> Result<(), Fault> {
        let scope = &mut self.scopes[place.scope];
        scope.slots[place.node].value = Some(value);
        for &node in &scope.graph.nodes[place.node].feeds {
            scope.slots[node].inputs_awaited -= 1;
            if scope.slots[node].inputs_awaited == 0 {
                self.ready.push_back(Place { node, ..place });
            }
        }
        scope.unfinished -= 1;
        let Some(map) = scope.parent.filter(|_| scope.unfinished == 0) else { return Ok(()) };
        self.scopes[map.scope].slots[map.node].elements_unfinished -= 1;
        self.complete_map(map)
    }

    /// The answer, once every node has its value.
    pub(super) fn output(&self) -> Option<(&str, Value)> {
        let route = &self.scopes[0];
        Some((route.graph.output(), route.output()?))
    }

    fn begin(&mut self, place: Place, id: &str) -> Result<Option<Pending>, Failure> {
        let (scopes, meter) = (&self.scopes, &mut self.allowance.meter);
        let (graph, verifier) =
            (scopes[place.scope].graph.clone(), self.manifest.document().verifier());
        let names = |name: &str| look_up(scopes, place.scope, name);
        let (need, sent) = match &graph.nodes[place.node].kind {
            Kind::Leg(leg) => {
                let name = leg.upstream.get_ref();
                let upstream = &self.manifest.upstreams()[name];
                let (call, sent) = leg.call(upstream, verifier, &names, meter)?;
                (Need::Leg(Task::new(self.order, id, (name, upstream), &call).into()), sent)
            }
            Kind::Purchase(source::Purchase { seller, path, body }) => {
                let body = body.get_ref().evaluate(&names, meter)?;
                let mut call = Call::post(path.get_ref(), body.to_json(meter)?);
                meter.bytes(call.path.len())?;
                call.headers.insert(PARENT_HEADER.into(), binding(self.order, id));
                let sent =
                    Sent { inputs: Value::map([("body", body)])?, api: call.api(), verifier };
                let seller = seller.get_ref().clone();
                (Need::Purchase(Errand { node: id.into(), seller, call }), sent)
            }
            Kind::Transform(expression) => {
                let value = expression.get_ref().evaluate(&names, meter)?;
                return Ok(self.complete(place, value).map(|()| None)?);
            }
            Kind::Gate(gate) => {
                let value = judge(gate, scopes, place.scope, meter)?;
                return Ok(self.complete(place, value).map(|()| None)?);
            }
            Kind::Map { over, element, graph } => {
                let list = over.get_ref().evaluate(&names, meter)?;
                for (index, item) in list.items()?.iter().enumerate() {
                    let given = (element.clone(), item.clone());
                    self.expand(graph, format!("{id}[{index}]."), Some(place), given)?;
                }
                return Ok(self.complete_map(place).map(|()| None)?);
            }
        };
        Ok(Some(Pending { place, need, sent }))
    }

    fn expand(
        &mut self,
        graph: &Arc<Graph>,
        prefix: String,
        parent: Option<Place>,
        given: (String, Value),
    ) -> Result<(), Failure> {
        let (scope, unfinished) = (self.scopes.len(), graph.nodes.len());
        self.allowance.nodes = self.allowance.nodes.checked_sub(unfinished).ok_or_else(|| {
            Failure::new(Check::Graph, format!("the graph expands to more than {MAX_NODES} nodes"))
        })?;
        if let Some(map) = parent {
            let slot = &mut self.scopes[map.scope].slots[map.node];
            slot.elements.push(scope);
            slot.elements_unfinished += 1;
        }
        let mut slots = Vec::new();
        for (node, planned) in graph.nodes.iter().enumerate() {
            self.ready.extend(planned.needs.is_empty().then_some(Place { scope, node }));
            slots.push(Slot { inputs_awaited: planned.needs.len(), ..Slot::default() });
        }
        self.scopes.push(Scope { graph: graph.clone(), prefix, parent, given, slots, unfinished });
        Ok(())
    }

    /// Completes a map, if all of its elements have finished.
    fn complete_map(&mut self, map: Place) -> Result<(), Fault> {
        let slot = &self.scopes[map.scope].slots[map.node];
        if slot.elements_unfinished > 0 {
            return Ok(());
        }
        let list = Value::list(slot.elements.iter().filter_map(|&it| self.scopes[it].output()))?;
        self.complete(map, list)
    }

    fn id(&self, Place { scope, node }: Place) -> String {
        let scope = &self.scopes[scope];
        format!("{}{}", scope.prefix, scope.graph.nodes[node].name)
    }
}

impl Scope {
    fn output(&self) -> Option<Value> {
        self.slots[self.graph.output].value.clone().filter(|_| self.unfinished == 0)
    }
}

fn look_up(scopes: &[Scope], scope: usize, name: &str) -> Option<Value> {
    let scope = &scopes[scope];
    match scope.graph.find(name) {
        Some(node) => scope.slots[node].value.clone(),
        None if scope.given.0 == name => Some(scope.given.1.clone()),
        None => look_up(scopes, scope.parent?.scope, name),
    }
}

fn judge(
    gate: &source::Gate,
    scopes: &[Scope],
    scope: usize,
    meter: &mut Meter,
) -> Result<Value, Fault> {
    let names = |name: &str| look_up(scopes, scope, name);
    let report = gate.report.get_ref().evaluate(&names, meter)?;
    let mut subjects = BTreeSet::new();
    for subject in gate.subjects.get_ref().evaluate(&names, meter)?.items()? {
        meter.steps(4)?;
        meter.bytes(2 * subject.text()?.len())?;
        subjects.insert(subject.text()?.to_owned());
    }
    let mut calls = BTreeMap::new();
    collect_legs(scopes, scope, gate.calls.get_ref(), &mut calls);
    meter.steps(4 * calls.len())?;

    let error = gate.error.as_ref().map(|error| error.get_ref());
    let reading = Reading { subject: gate.subject.get_ref(), result: gate.result.get_ref(), error };
    gate::judge(report.text()?, Some(subjects), &calls, reading, meter)?.output(gate.mode)
}

/// Takes a gate's calls from the legs themselves, so that no expression can invent one.
fn collect_legs(scopes: &[Scope], scope: usize, path: &str, calls: &mut BTreeMap<String, Value>) {
    let (scope, (name, rest)) = (&scopes[scope], path.split_once('.').unwrap_or((path, "")));
    let Some(slot) = scope.graph.find(name).map(|node| &scope.slots[node]) else { return };
    if rest.is_empty() {
        calls.extend(slot.value.clone().map(|leg| (format!("{}{name}", scope.prefix), leg)));
    }
    slot.elements.iter().for_each(|&element| collect_legs(scopes, element, rest, calls));
}
