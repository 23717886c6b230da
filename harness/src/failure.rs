//! Failed checks, and who is to blame for them.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::json;

use crate::expression::Fault;

/// One of the checks that a purchase goes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// All that the manifest relies on is in the checker's own trust file.
    Trust,
    /// A deal's terms are signed by its seller.
    Terms,
    /// The manifest is its seller's, and is the order's.
    Manifest,
    /// The order is its buyer's, and is for this request.
    Order,
    /// The receipt is its seller's, and is for this order.
    Receipt,
    /// The legs are those that the receipt commits to.
    Evidence,
    /// The manifest serves the call.
    Route,
    /// The legs are exactly those of the route's graph.
    Graph,
    /// A listed notary sealed the leg's bytes.
    Seal,
    /// The leg is a TLS 1.3 connection of the allowed form.
    Handshake,
    /// Its server proved that it is the upstream.
    Certificate,
    /// The seller sent the upstream exactly the request that was due.
    Request,
    /// The upstream gave a whole and successful response.
    Response,
    /// The call began in time.
    Deadline,
    /// A model's reply is whole.
    Complete,
    /// It names the model that was asked for.
    Model,
    /// The receipt's output is what the legs give.
    Output,
    /// The receipt's price is what is due.
    Price,
    /// Each of a graph's expressions has a value.
    Expression,
    /// Each purchase from another seller passes these checks too.
    Purchase,
}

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
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Failure {
    /// Which one.
    pub check: Check,
    /// The node that failed it, if it is a check of one node.
    pub node: Option<String>,
    /// What was wrong.
    pub detail: String,
}

impl Check {
    /// The checks that bind evidence to what the two sides signed. They run first, in this order.
    pub const BINDING: [Self; 4] = [Self::Manifest, Self::Order, Self::Receipt, Self::Evidence];

    /// The checks of what the seller did. The five from `Seal` to `Response` run on each leg.
    pub const OF_SELLER: [Self; 11] = [
        Self::Route,
        Self::Graph,
        Self::Seal,
        Self::Handshake,
        Self::Certificate,
        Self::Request,
        Self::Response,
        Self::Deadline,
        Self::Complete,
        Self::Output,
        Self::Price,
    ];

    /// Further checks of what the seller did, on a route that has nodes.
    pub const OF_GRAPH: [Self; 2] = [Self::Expression, Self::Purchase];

    /// Who is at fault when it fails.
    pub fn blame(self) -> Blame {
        match self {
            Self::Trust
            | Self::Terms
            | Self::Manifest
            | Self::Order
            | Self::Receipt
            | Self::Evidence => Blame::Presenter,
            Self::Route
            | Self::Graph
            | Self::Seal
            | Self::Handshake
            | Self::Certificate
            | Self::Request
            | Self::Response
            | Self::Deadline
            | Self::Complete
            | Self::Model
            | Self::Output
            | Self::Price
            | Self::Expression
            | Self::Purchase => Blame::Seller,
        }
    }

    /// Its name in reports and in the books.
    pub fn name(self) -> &'static str {
        match self {
            Self::Trust => "trust",
            Self::Terms => "terms",
            Self::Manifest => "manifest",
            Self::Order => "order",
            Self::Receipt => "receipt",
            Self::Evidence => "evidence",
            Self::Route => "route",
            Self::Graph => "graph",
            Self::Seal => "seal",
            Self::Handshake => "handshake",
            Self::Certificate => "certificate",
            Self::Request => "request",
            Self::Response => "response",
            Self::Deadline => "deadline",
            Self::Complete => "complete",
            Self::Model => "model",
            Self::Output => "output",
            Self::Price => "price",
            Self::Expression => "expression",
            Self::Purchase => "purchase",
        }
    }
}

impl Failure {
    /// A failure of `check`.
    pub fn new(check: Check, detail: impl fmt::Display) -> Self {
        Self { check, node: None, detail: detail.to_string() }
    }

    /// Who is at fault.
    pub fn blame(&self) -> Blame {
        self.check.blame()
    }

    /// Names the node.
    pub fn at(self, node: &str) -> Self {
        Self { node: Some(node.into()), ..self }
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::new(Check::Expression, fault)
    }
}

impl From<earnest_leg::Error> for Failure {
    fn from(error: earnest_leg::Error) -> Self {
        let check = match error {
            earnest_leg::Error::Seal(_) => Check::Seal,
            earnest_leg::Error::Handshake(_) => Check::Handshake,
            earnest_leg::Error::Certificate(_) => Check::Certificate,
            earnest_leg::Error::Request(_) => Check::Request,
            earnest_leg::Error::Response(_) => Check::Response,
        };
        Self::new(check, error)
    }
}

impl Serialize for Failure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { check, node, detail } = self;
        json!({"check": check.name(), "node": node, "blame": check.blame(), "detail": detail})
            .serialize(serializer)
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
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
