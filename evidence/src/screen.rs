//! The screen: before the seller warrants a pool, the pool must show that it can be passed.

use earnest_signed::Audit;
use serde::Serialize;

use crate::audit::{self, InvalidAudit, MILLION, ONE};

/// The most items that a screen may take, so that it stays within a bundle's limit on purchases.
pub const MAX_ITEMS: u32 = 2_000;

/// The screen gives up when its wealth falls this low.
const FLOOR: u128 = ONE / 1000;

/// A bet that the pool's pass rate exceeds the promised one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Screen {
    p0: u128,
    line: u128,
    limit: u32,
    items: u32,
    wealth: u128,
}

/// Where a screen stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Screening {
    /// More items are needed.
    Undecided,
    /// The rate exceeds the promise, and the seller's warranty begins. This is final.
    Passed,
    /// The bet is lost, or its items ran out. This is final.
    Failed,
}

impl Screen {
    /// The screen before its first item.
    pub fn new(audit: &Audit) -> Result<Self, InvalidAudit> {
        audit::validate(audit)?;
        Ok(Self {
            p0: audit.p0.into(),
            line: ONE * u128::from(audit.invAlpha),
            // The audit needs at least one item of its own.
            limit: MAX_ITEMS.min(audit.poolSize - 1),
            items: 0,
            wealth: ONE,
        })
    }

    /// Settles the next item; one with no complete receipt has not passed. Once the screen is
    /// decided, nothing more is recorded.
    pub fn record(&mut self, passed: bool) -> Screening {
        if self.state() == Screening::Undecided {
            self.items += 1;
            let gain = if passed { u128::from(MILLION) + self.p0 } else { self.p0 };
            self.wealth = self.wealth * gain / (2 * self.p0);
        }
        self.state()
    }

    /// Where the screen stands.
    pub fn state(&self) -> Screening {
        if self.wealth >= self.line {
            Screening::Passed
        } else if self.wealth <= FLOOR || self.items == self.limit {
            Screening::Failed
        } else {
            Screening::Undecided
        }
    }

    /// The number of items recorded.
    pub fn items(&self) -> u32 {
        self.items
    }

    /// The fewest further passes that could succeed, and so how many items can go out at once with
    /// none sent past a success. It is zero once decided, and never more than the items left.
    pub fn passes_needed(&self) -> u32 {
        let mut best = self.clone();
        while best.record(true) == Screening::Undecided {}
        best.items - self.items
    }

    /// How far the screen is toward success, from 0 to 100, on a log scale. For display.
    pub fn percent(&self) -> u8 {
        audit::percent(self.wealth, self.line)
    }
}
