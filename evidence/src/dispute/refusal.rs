//! Why a bundle shows nothing. A refusal is never a finding against the other side.

use std::fmt;

use earnest_harness::Failure;
use earnest_llm::NotSelfContained;
use earnest_signed::Address;

use super::{MAX_BUNDLE_BYTES, MAX_PURCHASES};
use crate::{audit::InvalidAudit, beacon::BeaconError};

/// Why a bundle was refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// It is longer than [`MAX_BUNDLE_BYTES`].
    #[error("the bundle is longer than {MAX_BUNDLE_BYTES} bytes")]
    TooLong,
    /// It is not the JSON of a bundle, in a version that this build knows.
    #[error("not a bundle: {0}")]
    Malformed(String),
    /// It holds more than [`MAX_PURCHASES`].
    #[error("the bundle holds {0} purchases, over the limit of {MAX_PURCHASES}")]
    TooManyPurchases(usize),
    /// The parties did not agree on this notary.
    #[error("the bundle's terms or offer do not name the notary {0}")]
    NotaryNotNamed(Address),
    /// Evidence of effort moves no money by ruling.
    #[error("evidence of effort needs no ruling")]
    NothingToRule,
    /// The manifest does not open.
    #[error("the manifest is invalid: {0}")]
    Manifest(String),
    /// The claim is about a deal, and the bundle has no terms.
    #[error("the claim needs the deal's signed terms")]
    NoTerms,
    /// The buyer did not sign the terms.
    #[error("the terms are not signed by their buyer")]
    NotSignedByBuyer,
    /// The seller did not sign the terms.
    #[error("the terms are not signed by their seller")]
    NotSignedBySeller,
    /// The manifest is not the terms', or not their seller's.
    #[error("the terms name another manifest or seller")]
    OtherManifest,
    /// The terms commit to another pool.
    #[error("the terms commit to another pool")]
    OtherPool,
    /// The deal is unaudited, or its audit cannot be run.
    #[error("the terms have no valid audit: {0}")]
    Audit(#[from] InvalidAudit),
    /// The model is told the date, so a pool could be built to pass today and fail tomorrow.
    #[error("the upstream tells its models the date, and the deal does not end before it changes")]
    OutlastsDate,
    /// The terms name a beacon other than the pinned one.
    #[error("the terms name another beacon")]
    OtherBeacon,
    /// The pulse is not the beacon's for the terms' round.
    #[error(transparent)]
    Beacon(#[from] BeaconError),
    /// The purchase is not what the seller signed for under these terms.
    #[error("the complaint is invalid: {0}")]
    InvalidComplaint(Flaw),
    /// An entry does not count.
    #[error("entry {position} of the {stage} does not count: {flaw}")]
    Entry {
        /// The screen or the audit.
        stage: Stage,
        /// The position that the entry claims.
        position: u32,
        /// What is wrong with it.
        flaw: Flaw,
    },
    /// The seller never came to warrant this pool.
    #[error("the screen did not succeed")]
    ScreenNotPassed,
    /// The failures are too few.
    #[error("the failures do not amount to a deficit")]
    NoDeficit,
    /// The acknowledgement is not the buyer's in this deal.
    #[error("the acknowledgement does not count: {0}")]
    Acknowledgement(Flaw),
    /// The ruling to carry on from is not one.
    #[error("the earlier ruling is not a notary's on what this deal owes")]
    EarlierRuling,
    /// A purchase cannot be billed.
    #[error("order {number} does not count: {flaw}")]
    Order {
        /// The order's number.
        number: u64,
        /// What is wrong with it.
        flaw: Flaw,
    },
    /// The total is more than any deposit.
    #[error("the total does not fit in 64 bits")]
    TotalOverflows,
}

/// What is wrong with one entry, purchase or order.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    /// The order names another deal.
    #[error("the order is for another deal")]
    OtherDeal,
    /// The order names another buyer.
    #[error("the order is another buyer's")]
    OtherBuyer,
    /// The order names another manifest.
    #[error("the order names another manifest")]
    OtherManifest,
    /// The buyer did not sign the acknowledgement.
    #[error("the order is not signed by the buyer")]
    Unsigned,
    /// The purchase fails `verify`.
    #[error(transparent)]
    Unverified(#[from] Failure),
    /// The position is zero, repeated or out of order.
    #[error("positions must rise from 1")]
    Position,
    /// The screen was already decided, or the audit already showed a deficit.
    #[error("it comes after the decision")]
    PastDecision,
    /// The audit has run into the screen's items.
    #[error("it reaches the screen's end of the schedule")]
    InScreen,
    /// The item is not the one that the schedule puts at this position.
    #[error("the item is not proven to be the pool's at the scheduled index")]
    Proof,
    /// The item's answer could depend on something that the buyer can change.
    #[error(transparent)]
    NotSelfContained(#[from] NotSelfContained),
    /// The order is not the item's one try.
    #[error("the order's nonce is not the item's")]
    Nonce,
    /// The order asks something else.
    #[error("the order's request is not the item's")]
    Request,
    /// The model may have been told another date than in the screen.
    #[error("the call ended after the date changed")]
    AfterDateChange,
    /// The route gave no model's reply to grade.
    #[error("the answer is not a model's reply")]
    NoReply,
    /// An entry listed as a failure has the right answer.
    #[error("the answer is right")]
    Passed,
    /// The acknowledged total already covers this number.
    #[error("the acknowledgement already covers it")]
    Acknowledged,
    /// The order holds a later acknowledgement than the one presented.
    #[error("it acknowledges more than the bundle's acknowledgement")]
    AcknowledgesMore,
    /// The number appears twice.
    #[error("its number is claimed twice")]
    Repeated,
}

/// The two uses of a pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// From the front of the schedule.
    Screen,
    /// From the back.
    Audit,
}

impl Refusal {
    /// The name of the check that failed.
    pub fn check(&self) -> &'static str {
        match self {
            Self::TooLong | Self::Malformed(_) | Self::TooManyPurchases(_) => "format",
            Self::NotaryNotNamed(_) | Self::NothingToRule => "notary",
            Self::Manifest(_) => "manifest",
            Self::NoTerms
            | Self::NotSignedByBuyer
            | Self::NotSignedBySeller
            | Self::OtherManifest
            | Self::OtherPool
            | Self::Audit(_)
            | Self::OutlastsDate => "terms",
            Self::OtherBeacon | Self::Beacon(_) => "beacon",
            Self::InvalidComplaint(_) => "complaint",
            Self::Entry { stage: Stage::Screen, .. } | Self::ScreenNotPassed => "screen",
            Self::Entry { stage: Stage::Audit, .. } | Self::NoDeficit => "audit",
            Self::Acknowledgement(_) | Self::EarlierRuling => "acknowledgement",
            Self::Order { .. } | Self::TotalOverflows => "orders",
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Screen => "screen",
            Self::Audit => "audit",
        })
    }
}
