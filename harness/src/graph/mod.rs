//! A route's graph, walked the same way by the seller that runs it and by whoever verifies it.

mod leg;
mod mermaid;
mod nested;
mod outline;
mod plan;
mod run;
pub(crate) mod source;
mod walk;

use earnest_leg::{CredentialShape, Request};
use earnest_llm::Call;
use earnest_signed::B256;

pub use self::{outline::Outlined, plan::Graph, run::Run};
use crate::{
    expression::Meter,
    manifest::{Origin, Upstream},
};

/// The id of the one node of a route that forwards its call.
pub const FORWARD_NODE: &str = "call";

/// How many nodes an order may expand to, those of its nested purchases included.
pub const MAX_NODES: usize = 1_000;

/// How deeply maps may nest, and how deeply purchases may.
pub const MAX_NESTING: usize = 4;

/// The header that binds a nested purchase to the order and node that it was made for.
pub(crate) const PARENT_HEADER: &str = "earnest-parent";

/// A leg whose request is known.
#[derive(Clone, Debug)]
pub struct Task {
    /// The node's id.
    pub node: String,
    /// The manifest's name for the server.
    pub upstream: String,
    /// What must be sent.
    pub request: Request,
}

/// A purchase whose call is known.
#[derive(Clone, Debug)]
pub struct Errand {
    /// The node's id.
    pub node: String,
    /// The manifest's name for the seller.
    pub seller: String,
    /// What must be bought.
    pub call: Call,
}

/// A node that needs evidence.
#[derive(Clone, Debug)]
pub enum Need {
    /// An attested call.
    Leg(Box<Task>),
    /// Another seller's receipt.
    Purchase(Errand),
}

/// What an order has left to spend on its own graph and on those nested in it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Allowance {
    meter: Meter,
    nodes: usize,
    nesting: usize,
}

impl Default for Allowance {
    fn default() -> Self {
        Self { meter: Meter::for_order(), nodes: MAX_NODES, nesting: MAX_NESTING }
    }
}

impl Need {
    /// The node's id.
    pub fn node(&self) -> &str {
        match self {
            Self::Leg(task) => &task.node,
            Self::Purchase(errand) => &errand.node,
        }
    }
}

impl Task {
    /// The leg that makes `call` to the upstream of this name, for `node` of `order`.
    pub(crate) fn new(
        order: B256,
        node: &str,
        (name, upstream): (&str, &Upstream),
        call: &Call,
    ) -> Self {
        let request =
            leg_request(&upstream.url, upstream.credential.clone(), call, binding(order, node));
        Self { node: node.into(), upstream: name.into(), request }
    }
}

/// What is sent to the server at `url` to make `call`.
pub fn leg_request(
    url: &Origin,
    credential: Option<CredentialShape>,
    call: &Call,
    binding: String,
) -> Request {
    let fixed = [("content-type", "application/json"), ("user-agent", "earnest")];
    let fixed = fixed.map(|(name, value)| (name.to_owned(), value.to_owned()));
    Request {
        method: if call.method == "GET" { http::Method::GET } else { http::Method::POST },
        host: url.host.clone(),
        port: url.port,
        path: format!("{}{}", url.prefix, call.path),
        headers: fixed.into_iter().chain(call.headers.clone()).collect(),
        body: call.body.clone(),
        credential,
        binding,
    }
}

fn binding(order: B256, node: &str) -> String {
    format!("{order}/{node}")
}
