//! What a bundle was found to show.

use alloy_primitives::U256;
use earnest_harness::Failure;
use earnest_signed::{B256, Ruling};
use serde::Serialize;

use crate::{audit::Outcome, screen::Screening};

/// A bundle that has passed its checks. Only [`Bundle::check`](super::Bundle::check) makes one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The deal's id, or zero on a stock rail.
    pub deal: B256,
    /// The checks that passed, under the names that [`Refusal::check`](super::Refusal::check) uses.
    pub checks: Vec<&'static str>,
    /// How many purchases went through `verify`.
    pub purchases: usize,
    /// What the evidence shows.
    pub finding: Finding,
}

/// What the evidence shows. Money is in millionths of a dollar.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Finding {
    /// The receipt is true.
    ValidReceipt {
        /// The receipt's digest.
        receipt: B256,
        /// What it charges.
        price: u64,
    },
    /// The seller signed a receipt that is not true.
    BadReceipt {
        /// The receipt's digest.
        receipt: B256,
        /// What it charges.
        price: u64,
        /// The check that it fails.
        failure: Failure,
    },
    /// The pool passed its screen, and the pass rate then fell below the promise.
    Deficit {
        /// The pool's root.
        pool: B256,
        /// The screen.
        screen: Tally,
        /// The audit up to the deficit. Its passes are not shown, so they count as missing.
        audit: Tally,
    },
    /// Where the screen and the audit stand.
    Effort {
        /// How the screen stands.
        screening: Screening,
        /// The screen.
        screen: Tally,
        /// The audit.
        audit: Tally,
        /// The challenges that earned a release.
        releases: Vec<u32>,
        /// Whether the last challenge shows a deficit.
        deficit: bool,
    },
    /// What the seller has earned.
    Owed {
        /// The total that the buyer acknowledged, or that an earlier ruling found.
        earlier: u64,
        /// That, and the later purchases.
        total: u64,
        /// The orders that the total covers.
        reach: Reach,
    },
}

/// The orders that a total covers. It is its ruling's subject, so that another can carry on from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Reach {
    /// The buyer acknowledged those up to this number.
    pub acknowledged: u64,
    /// None above this number is counted.
    pub counted: u64,
}

impl Reach {
    /// As a 256-bit number: `acknowledged` times 2^64, plus `counted`.
    pub fn subject(self) -> B256 {
        U256::from_limbs([self.counted, self.acknowledged, 0, 0]).into()
    }

    pub(super) fn from_subject(subject: B256) -> Self {
        let [counted, acknowledged, ..] = U256::from_be_bytes(subject.0).into_limbs();
        Self { acknowledged, counted }
    }
}

/// How the items of a screen or an audit ended, up to the last one shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    /// All of them.
    pub items: u32,
    /// Those shown with a right answer.
    pub passed: u32,
    /// Those shown with a wrong answer.
    pub failed: u32,
    /// Those not shown.
    pub missing: u32,
}

/// A ruling's `verdict`, as the contracts number it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum RulingKind {
    /// The receipt is true.
    ValidReceipt = 1,
    /// The seller signed a receipt that is not true.
    BadReceipt = 2,
    /// The pass rate fell below the promise.
    Deficit = 3,
    /// The seller has earned the amount.
    Owed = 4,
}

impl Report {
    pub(super) fn new(deal: B256, purchases: usize, finding: Finding) -> Self {
        let terms = (!deal.is_zero()).then_some("terms");
        let of_claim: &[&str] = match finding {
            Finding::ValidReceipt { .. } | Finding::BadReceipt { .. } => &["complaint"],
            Finding::Deficit { .. } | Finding::Effort { .. } => &["beacon", "screen", "audit"],
            Finding::Owed { .. } => &["acknowledgement", "orders"],
        };
        let checks =
            ["format", "manifest"].into_iter().chain(terms).chain(of_claim.iter().copied());
        Self { deal, checks: checks.collect(), purchases, finding }
    }

    /// The ruling that follows. Evidence of effort has none.
    pub fn ruling(&self) -> Option<Ruling> {
        let (verdict, subject, amount) = match self.finding {
            Finding::ValidReceipt { receipt, price } => (RulingKind::ValidReceipt, receipt, price),
            Finding::BadReceipt { receipt, price, .. } => (RulingKind::BadReceipt, receipt, price),
            Finding::Deficit { pool, .. } => (RulingKind::Deficit, pool, 0),
            Finding::Owed { total, reach, .. } => (RulingKind::Owed, reach.subject(), total),
            Finding::Effort { .. } => return None,
        };
        Some(Ruling { deal: self.deal, verdict: verdict as u8, subject, amount })
    }
}

impl Tally {
    pub(super) fn add(&mut self, outcome: Outcome) {
        self.items += 1;
        match outcome {
            Outcome::Pass => self.passed += 1,
            Outcome::Fail => self.failed += 1,
            Outcome::Missing => self.missing += 1,
        }
    }
}
