//! What verifying a Heartwood receipt finds.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Beacon, MAX_FILE_BYTES, Version};
use crate::beacon::{BeaconError, Chain, Pulse};

/// Heartwood's name for drand's default chain, the only one that it uses.
const CHAIN: &str = "drand-mainnet-default";

/// A receipt that has passed. Only [`verify`](super::verify) makes one.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The receipt's version.
    pub version: Version,
    /// The verdict that follows from the transcript.
    pub verdict: HeartwoodVerdict,
    /// The first scored query, counting from 1, at which the evidence sufficed.
    pub rejected_at: Option<usize>,
    /// The base-10 logarithm of the bet's greatest wealth.
    pub peak_log10_wealth: f64,
    /// The transcript's entries.
    pub queries: usize,
    /// Those that were bet on: all, or of two endpoints the disagreements.
    pub scored: usize,
    /// Those of them that the endpoint, or endpoint B, got right.
    pub successes: usize,
    /// The round that the receipt names.
    pub beacon: Beacon,
    /// The checks that passed.
    pub checks: Vec<&'static str>,
    /// What rests on the auditor's word.
    pub unchecked: Vec<Unchecked>,
}

/// A verdict, which serialises and displays under Heartwood's name for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum HeartwoodVerdict {
    /// The endpoint passes less often than `p0`.
    EffortDeficit,
    /// No such thing was shown.
    NoEvidenceOfDeficit,
    /// Endpoint B passes less often than endpoint A.
    BUnderperformsA,
    /// No such thing was shown.
    NoEvidenceOfDifference,
}

/// Something that a receipt cannot show by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unchecked {
    /// That the pool came from its seed, before the round.
    PoolOrigin,
    /// That the randomness is drand's. [`Report::confirm_beacon`] checks it.
    Beacon,
    /// That the plan was fixed before the answers were known.
    Plan,
    /// That the endpoint gave these responses.
    Responses,
}

/// Why a receipt was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// A file is longer than [`MAX_FILE_BYTES`].
    #[error("the receipt or its pool is longer than {MAX_FILE_BYTES} bytes")]
    TooLong,
    /// The JSON is not that of a receipt.
    #[error("not a Heartwood receipt: {0}")]
    Malformed(String),
    /// The version is not one of 0.1 to 0.3.
    #[error("the version {0:?} is unknown; heartwood/0.1 to heartwood/0.3 are known")]
    UnknownVersion(String),
    /// A line of the pool file is not an item.
    #[error("line {line} of the pool file: {problem}")]
    PoolFile {
        /// Counts from 1.
        line: usize,
        /// What is wrong with it.
        problem: String,
    },
    /// The plan's rates are out of order or out of range.
    #[error("the plan must have 0 < p1 < p0 < 1 and 0 < alpha < 1")]
    Rates,
    /// The stake was tuned.
    #[error("the plan's lambda is not the one that its p0 and p1 give")]
    Stake,
    /// The pool file is not the committed pool.
    #[error("the pool file is not the pool that the receipt commits to")]
    OtherPool,
    /// With no randomness, the auditor knew the order when it made the pool.
    #[error("the receipt has no beacon randomness")]
    NoBeacon,
    /// An entry is not the next item in the beacon's order.
    #[error("entry {position} is not the item that the beacon chose")]
    Order {
        /// Counts from 1.
        position: usize,
    },
    /// A question or response is not the one that was hashed.
    #[error("entry {position} does not match its hashes")]
    Hash {
        /// Counts from 1.
        position: usize,
    },
    /// A grade is not the one that its response earns.
    #[error("entry {position} is misgraded")]
    Grade {
        /// Counts from 1.
        position: usize,
    },
    /// The named field of the result does not follow from the transcript.
    #[error("the result's {0} does not follow from the transcript")]
    Result(&'static str),
    /// The pulse offered in confirmation is not drand's for the round.
    #[error(transparent)]
    Pulse(#[from] BeaconError),
    /// drand gave other randomness in that round, or the receipt names another chain.
    #[error("the receipt's randomness is not that of drand's default chain in its round")]
    OtherRandomness,
}

impl Report {
    /// Confirms the receipt's randomness with the pulse of its round on [`Chain::default_chain`].
    pub fn confirm_beacon(&mut self, pulse: &Pulse) -> Result<(), Refusal> {
        let drawn = Chain::default_chain().verify(self.beacon.round, pulse)?.bytes();
        if self.beacon.chain != CHAIN || self.beacon.randomness != Some(format!("{drawn:x}")) {
            return Err(Refusal::OtherRandomness);
        }
        self.unchecked.retain(|unchecked| *unchecked != Unchecked::Beacon);
        self.checks.push("beacon");
        Ok(())
    }
}

impl HeartwoodVerdict {
    pub(super) fn of(differential: bool, rejected: bool) -> Self {
        match (differential, rejected) {
            (false, true) => Self::EffortDeficit,
            (false, false) => Self::NoEvidenceOfDeficit,
            (true, true) => Self::BUnderperformsA,
            (true, false) => Self::NoEvidenceOfDifference,
        }
    }
}

impl Unchecked {
    pub(super) const ALL: [Self; 4] = [Self::PoolOrigin, Self::Beacon, Self::Plan, Self::Responses];
}

impl Refusal {
    /// The name of the check that failed. `format` means that a file could not be read at all.
    pub fn check(&self) -> &'static str {
        match self {
            Self::TooLong | Self::Malformed(_) | Self::PoolFile { .. } => "format",
            Self::UnknownVersion(_) => "version",
            Self::Rates | Self::Stake => "plan",
            Self::OtherPool => "pool",
            Self::Order { .. } => "order",
            Self::Hash { .. } => "hashes",
            Self::Grade { .. } => "grades",
            Self::Result(_) => "result",
            Self::NoBeacon | Self::Pulse(_) | Self::OtherRandomness => "beacon",
        }
    }
}

impl fmt::Display for HeartwoodVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Unchecked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PoolOrigin => {
                "the pool's origin is unchecked: it may be hand-picked, or made after the round"
            }
            Self::Beacon => "the beacon is unchecked: the auditor may have chosen the randomness",
            Self::Plan => "the plan is unchecked: its rates may have been set after the answers",
            Self::Responses => "the responses are unchecked: nothing ties them to an endpoint",
        })
    }
}
