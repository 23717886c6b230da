//! Why a call was not answered, sorted by who is at fault.

use earnest_direct::DrandError;
use earnest_escrow::method::{Code, Refusal};
use earnest_harness::{Failure, MAX_STREAM_BYTES, Unserved, delivery::Unpriced};
use earnest_money::Usd;
use serde::{Deserialize, Serialize};

/// Why a call was not answered, or a buyer did not start.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    // The caller's fault.
    /// The seller's manifest does not serve the call.
    #[error(transparent)]
    Unserved(#[from] Unserved),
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

    /// The stream grew too long to be proven to its end.
    #[error("the stream was cut off at {} MiB, and is billed at its worst case", MAX_STREAM_BYTES >> 20)]
    StreamTooLong,

    // For the buyer's operator to mend.
    /// A setting is wrong.
    #[error("{0}")]
    Config(String),
    /// The call does not fit in what is left of the budget.
    #[error("the budget has {left} left, and this needs {needed}")]
    Budget {
        /// What is left.
        left: Usd,
        /// What the call, or the deal for it, could cost.
        needed: Usd,
    },
    /// The wallet cannot fund a deposit.
    #[error("the buyer's account holds {held}, and a deal needs at least {needed}")]
    Funds {
        /// The account's balance.
        held: Usd,
        /// The least deposit with its premium.
        needed: Usd,
    },
    /// No audited deal can be had for this model.
    #[error("no audited deal can be opened: {0}")]
    Unauditable(String),

    // The seller's fault.
    /// What the seller sent, or offers, fails a check.
    #[error(transparent)]
    Unverified(#[from] Failure),
    /// The buyer has stopped buying from this seller.
    #[error("the buyer has stopped: the {} check failed: {}", .0.check, .0.detail)]
    Stopped(Stop),
    /// The seller did not serve, which proves nothing against it.
    #[error(transparent)]
    Seller(#[from] SellerError),

    // A third party's fault.
    /// The upstream answered with an error, or the seller says so. It is unattested and costs nothing.
    #[error("the call failed with status {}, unattested and unpaid: {}", .0.status, String::from_utf8_lossy(&.0.body))]
    Upstream(Unpriced),
    /// The beacon failed.
    #[error(transparent)]
    Beacon(#[from] DrandError),
    /// The chain failed.
    #[error(transparent)]
    Chain(#[from] earnest_escrow::Error),
    /// The books failed.
    #[error(transparent)]
    Books(#[from] earnest_books::Error),

    // Nobody's fault.
    /// The deal is not ready yet.
    #[error("the seller is still being screened after {0} s; try again")]
    NotReady(u64),
    /// The deal takes no more orders.
    #[error("the deal closed before the call could be ordered")]
    DealOver,
    /// A deal that began now would have to end before it could be used.
    #[error("a notary's key, the seller's limit or the upstream's date leaves no time for a deal")]
    NoTime,
    /// The work was cut off, as it is when the buyer shuts down.
    #[error("the buyer is shutting down")]
    Interrupted,
}

/// How a seller failed to serve.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SellerError {
    /// The connection failed.
    #[error("the seller cannot be reached: {0}")]
    Away(String),
    /// What came back is not what the protocol calls for.
    #[error("{0}")]
    Garbled(String),
    /// It gave a reason.
    #[error("the seller refused: {0}")]
    Refused(Refusal),
    /// It may have run an order, and has not said.
    #[error("{0}")]
    InDoubt(String),
    /// It left more of a screen's items unanswered than it answered wrongly.
    #[error("the seller left {missing} of the screen's {items} items unanswered")]
    ScreenUnanswered {
        /// The items that got no answer.
        missing: u32,
        /// All that were asked.
        items: u32,
    },
}

/// Why a buyer stopped. It lasts until [`Buyer::resume`](crate::Buyer::resume).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stop {
    /// The check that the seller failed: one of a receipt's, or `screen`, `effort` or `delivery`.
    pub check: String,
    /// What was wrong.
    pub detail: String,
}

impl Error {
    /// The code with which the seller refused, if that is what this is.
    pub(crate) fn refusal_code(&self) -> Option<Code> {
        match self {
            Self::Seller(SellerError::Refused(refusal)) => Some(refusal.code),
            _ => None,
        }
    }

    pub(crate) fn unauditable(cause: impl ToString) -> Self {
        Self::Unauditable(cause.to_string())
    }
}

impl SellerError {
    pub(crate) fn away(error: &dyn std::error::Error) -> Self {
        Self::Away(earnest_direct::innermost_cause(error))
    }
}

impl Stop {
    /// The seller did not show that it can pass the pool.
    pub(crate) fn screen(detail: impl Into<String>) -> Self {
        Self { check: "screen".into(), detail: detail.into() }
    }

    /// It passed too few challenges, or kept ending deals before they could show any effort.
    pub(crate) fn effort(detail: String) -> Self {
        Self { check: "effort".into(), detail }
    }

    /// It collected for answers that it withheld.
    pub(crate) fn delivery(detail: String) -> Self {
        Self { check: "delivery".into(), detail }
    }
}

impl From<&Failure> for Stop {
    fn from(Failure { check, node, detail }: &Failure) -> Self {
        let node = node.as_ref().map(|node| format!(" (node {node:?})")).unwrap_or_default();
        Self { check: check.name().into(), detail: format!("{detail}{node}") }
    }
}
