//! Why a call was not answered.

use earnest_escrow::method::Refusal;
use earnest_harness::{Failure, Unserved, delivery::Unpriced};
use earnest_money::Usd;
use serde::{Deserialize, Serialize};

/// Why a call was not answered, or a buyer did not start.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The buyer has stopped buying from this seller.
    #[error("the buyer has stopped: the {} check failed: {}", .0.check, .0.detail)]
    Stopped(Stop),
    /// The call does not fit in what is left of the budget.
    #[error("the budget has {left} left, and this needs {needed}")]
    Budget {
        /// What is left.
        left: Usd,
        /// What the call, or the deal for it, could cost.
        needed: Usd,
    },
    /// The call could cost more than one call may.
    #[error(
        "the call could cost {worst_case}, which is over the ceiling of {ceiling}; lower its token limit"
    )]
    Ceiling {
        /// The manifest's worst case.
        worst_case: Usd,
        /// The buyer's ceiling, or the seller's tranche limit.
        ceiling: Usd,
    },
    /// The wallet cannot fund a deposit.
    #[error("the buyer's account holds {held}, and a deal needs at least {needed}")]
    Funds {
        /// The account's balance.
        held: Usd,
        /// The least deposit with its premium.
        needed: Usd,
    },
    /// The seller's manifest does not serve the call.
    #[error(transparent)]
    Unserved(#[from] Unserved),
    /// The upstream or the seller answered with an error, which is unattested and costs nothing.
    #[error("the call failed with status {}, unattested and unpaid: {}", .0.status, String::from_utf8_lossy(&.0.body))]
    Upstream(Unpriced),
    /// What the seller sent, or offers, fails a check.
    #[error(transparent)]
    Unverified(#[from] Failure),
    /// The seller refused.
    #[error("the seller refused: {0}")]
    Refused(#[from] Refusal),
    /// The seller, or the beacon, cannot be reached or makes no sense.
    #[error("{0}")]
    Unreachable(String),
    /// No audited deal can be had for this model.
    #[error("no audited deal can be opened: {0}")]
    Unauditable(String),
    /// The deal is not ready yet.
    #[error("the seller is still being screened after {0} s; try again")]
    NotReady(u64),
    /// The deal takes no more orders.
    #[error("the deal closed before the call could be ordered")]
    DealOver,
    /// The beacon failed.
    #[error(transparent)]
    Beacon(#[from] earnest_direct::DrandError),
    /// The chain failed.
    #[error(transparent)]
    Chain(#[from] earnest_escrow::Error),
    /// The books failed.
    #[error(transparent)]
    Books(#[from] earnest_books::Error),
    /// A setting is wrong.
    #[error("{0}")]
    Config(String),
}

/// Why a buyer stopped. It lasts until [`Buyer::resume`](crate::Buyer::resume).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stop {
    /// The check that the seller failed: one of a receipt's, or `screen`, `effort` or `delivery`.
    pub check: String,
    /// What was wrong.
    pub detail: String,
}

impl Stop {
    pub(crate) fn new(check: &str, detail: impl ToString) -> Self {
        Self { check: check.into(), detail: detail.to_string() }
    }
}

impl From<&Failure> for Stop {
    fn from(failure: &Failure) -> Self {
        let node = failure.node.as_ref().map(|node| format!(" (node {node:?})"));
        Self::new(failure.check.name(), format!("{}{}", failure.detail, node.unwrap_or_default()))
    }
}

/// A failed HTTP exchange by its innermost cause, since the outer ones only quote the URL.
pub(crate) fn unreachable(whom: &str, error: &dyn std::error::Error) -> Error {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    Error::Unreachable(format!("{whom} cannot be reached: {cause}"))
}

pub(crate) fn unauditable(cause: impl ToString) -> Error {
    Error::Unauditable(cause.to_string())
}
