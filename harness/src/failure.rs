//! Failed checks, and who is to blame for them.

use std::fmt;

use serde::Serialize;

use crate::expression::Fault;

/// The checks that bind evidence to what the two sides signed. They run first, in this order.
pub const BINDING_CHECKS: [&str; 4] = ["manifest", "order", "receipt", "evidence"];

/// The checks of what the seller did. The five from `seal` to `response` run on each leg.
pub const SELLER_CHECKS: [&str; 11] = [
    "route",
    "graph",
    "seal",
    "handshake",
    "certificate",
    "request",
    "response",
    "deadline",
    "complete",
    "output",
    "price",
];

/// Further checks of what the seller did, on a route that has nodes.
pub const GRAPH_CHECKS: [&str; 2] = ["expression", "purchase"];

/// Who is at fault for a failed check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Blame {
    /// The evidence is not what the seller signed for, so it says nothing about the seller.
    Presenter,
    /// The seller signed for exactly this evidence.
    Seller,
}

/// A check that failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
pub struct Failure {
    /// The check's name.
    pub check: &'static str,
    /// The node that failed it, if it is a check of one node.
    pub node: Option<String>,
    /// Who is at fault.
    pub blame: Blame,
    /// What was wrong.
    pub detail: String,
}

impl Failure {
    /// A failure of the named check. Only the [`SELLER_CHECKS`] and [`GRAPH_CHECKS`] blame the seller.
    pub fn new(check: &'static str, detail: impl fmt::Display) -> Self {
        let sellers = SELLER_CHECKS.contains(&check) || GRAPH_CHECKS.contains(&check);
        let blame = if sellers { Blame::Seller } else { Blame::Presenter };
        Self { check, node: None, blame, detail: detail.to_string() }
    }

    /// Names the node.
    pub fn at(self, node: &str) -> Self {
        Self { node: Some(node.into()), ..self }
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::new("expression", fault)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} check failed", self.check)?;
        if let Some(node) = &self.node {
            write!(f, " at node {node:?}")?;
        }
        write!(f, ": {}", self.detail)
    }
}
