//! Why something cannot be read or done.

use earnest_escrow::Phase;
use earnest_evidence::dispute::Refusal;
use earnest_harness::{Failure, InvalidManifest};
use earnest_notary::client::RulingError;

/// Why something cannot be read or done.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The books cannot be read.
    #[error(transparent)]
    Books(#[from] earnest_books::Error),
    /// The chain is away, or refused a transaction.
    #[error(transparent)]
    Escrow(#[from] earnest_escrow::Error),
    /// The buyer's settings and its trust file disagree.
    #[error("the RPC's chain is not the trust file's")]
    OtherChain,
    /// The prefix of a deal's id is empty.
    #[error("a deal is named by the first digits of its id")]
    EmptyPrefix,
    /// No deal's id has this prefix.
    #[error("the books have no deal whose id starts with {0}")]
    NoSuchDeal(String),
    /// This many deals' ids have this prefix.
    #[error("the ids of {0} deals start with {1}")]
    AmbiguousPrefix(usize, String),
    /// The deal's phase does not allow it.
    #[error("the deal is {0}")]
    Phase(Phase),
    /// It is this many seconds too soon to settle.
    #[error("the dispute window has {0} s to run")]
    WindowOpen(u64),
    /// It is too late to dispute.
    #[error("the dispute window is over")]
    WindowOver,
    /// A receipt's manifest cannot be opened.
    #[error(transparent)]
    Manifest(#[from] InvalidManifest),
    /// The evidence rests on something that the trust file lacks.
    #[error(transparent)]
    Untrusted(#[from] Failure),
    /// The bundle does not show what it claims.
    #[error(transparent)]
    Unproven(#[from] Refusal),
    /// There is nothing to dispute the deal with.
    #[error("the books hold no bad receipt and no deficit for this deal")]
    NoEvidence,
    /// The evidence is sound, and clears the seller.
    #[error("the evidence shows no fault of the seller's")]
    NoFault,
    /// Only a single receipt can be disputed with no deal.
    #[error("the claim needs the deal's signed terms")]
    NoTerms,
    /// The deal has been disputed already.
    #[error("a ruling already stands against the seller")]
    AlreadyRuled,
    /// The receipt has been disputed already.
    #[error("the receipt has already been claimed")]
    AlreadyClaimed,
    /// A claim would pay nothing.
    #[error("the order was free, or all of the seller's bond is reserved")]
    NothingToClaim,
    /// No notary ruled.
    #[error(transparent)]
    Ruling(#[from] RulingError),
}
