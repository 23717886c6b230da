//! What has been bought, and how the evidence came to stand where it does.

use earnest_evidence::{
    audit::{Bets, Finding, Outcome},
    trust::Trust,
};
use earnest_signed::B256;
use serde::Serialize;

use crate::{Buyer, Error, order::Purpose};

/// How many of its latest challenges a trail shows.
const TRAIL: usize = 200;

/// A verified receipt, in brief.
#[derive(Debug, Serialize)]
pub(crate) struct Bought {
    pub(crate) id: String,
    /// What to list from, to see older ones.
    pub(crate) cursor: u64,
    pub(crate) purpose: String,
    pub(crate) placed: u64,
    pub(crate) price: u64,
    pub(crate) outcome: Option<String>,
}

/// An audit's bets after each challenge. Rates are in millionths.
#[derive(Debug, Serialize)]
pub(crate) struct Trail {
    p0: u32,
    p1: u32,
    steps: Vec<Step>,
}

#[derive(Debug, Serialize)]
struct Step {
    t: u32,
    passed: bool,
    released: bool,
    toward_release: u8,
    toward_deficit: u8,
}

impl Buyer {
    /// What it pins, and so what its receipts and bundles are checked against.
    pub fn trust(&self) -> &Trust {
        &self.inputs.trust
    }

    /// Replays an audited deal's bets from the books, so a settled deal has a trail too.
    pub(crate) async fn trail(&self, deal: B256) -> Result<Option<Trail>, Error> {
        let Some(audit) = self.books.audit_terms(deal).await? else { return Ok(None) };
        let Ok(mut bets) = Bets::new(&audit) else { return Ok(None) };
        let mut steps = Vec::new();
        for (purpose, outcome) in self.books.outcomes(deal).await? {
            let Purpose::Audit(t) = purpose else { continue };
            let Some(outcome) = outcome else { break };
            // An item that was drawn and never sent has no row.
            while bets.t() < t && !bets.in_deficit() {
                let outcome = if bets.t() + 1 == t { outcome } else { Outcome::Missing };
                let released = bets.record(outcome) == Finding::Release;
                steps.push(Step {
                    t: bets.t(),
                    passed: outcome == Outcome::Pass,
                    released,
                    toward_release: if released { 100 } else { bets.release_percent() },
                    toward_deficit: bets.deficit_percent(),
                });
            }
        }
        let steps = steps.split_off(steps.len().saturating_sub(TRAIL));
        Ok(Some(Trail { p0: audit.p0, p1: audit.p1, steps }))
    }
}
