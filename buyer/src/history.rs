//! What has been bought, and how the evidence came to stand where it does.

use earnest_evidence::{
    audit::{Bets, Finding, Outcome},
    dispute::Bundle,
};
use earnest_harness::ReceiptFile;
use earnest_signed::B256;
use serde::Serialize;

use crate::{audit::Purpose, buyer::Buyer, context::Context, error::Error, reply::ReceiptId};

/// How many of its latest challenges a trail shows.
const TRAIL: usize = 200;

/// An audit's bets after each challenge. Rates are in millionths.
#[derive(Debug, Serialize)]
pub(crate) struct Trail {
    p0: u32,
    p1: u32,
    steps: Vec<TrailPoint>,
}

#[derive(Debug, Serialize)]
struct TrailPoint {
    t: u32,
    passed: bool,
    released: bool,
    toward_release: u8,
    toward_deficit: u8,
}

impl Buyer {
    /// A verified purchase, in the form that `earnest verify` reads.
    pub async fn receipt(&self, id: ReceiptId) -> Result<Option<ReceiptFile>, Error> {
        self.context.receipt(id).await
    }

    /// A deal's dispute if it has one, and otherwise its evidence of effort so far.
    pub async fn bundle(&self, id: B256) -> Result<Option<Bundle>, Error> {
        let Context { books, escrow, inputs, .. } = &*self.context;
        if let Some(bundle) = books.dispute(id).await? {
            return Ok(Some(bundle));
        }
        let deal = books.deal(id, &escrow.domain()).await?;
        let Some(dossier) = deal.as_ref().and_then(|deal| deal.dossier(&inputs.trust.beacon))
        else {
            return Ok(None);
        };
        dossier.effort(books.challenges(id, true).await?).map(Some).map_err(Error::unauditable)
    }

    /// Replays an audited deal's bets from the books, so a settled deal has a trail too.
    pub(crate) async fn trail(&self, deal: B256) -> Result<Option<Trail>, Error> {
        let Some(audit) = self.context.books.audit_terms(deal).await? else { return Ok(None) };
        let Ok(mut bets) = Bets::new(&audit) else { return Ok(None) };
        let mut steps = Vec::new();
        for (purpose, outcome) in self.context.books.outcomes(deal).await? {
            let Purpose::Audit(t) = purpose else { continue };
            let Some(outcome) = outcome else { break };
            // An item that was drawn and never sent has no row.
            while bets.t() < t && !bets.in_deficit() {
                let outcome = if bets.t() + 1 == t { outcome } else { Outcome::Missing };
                let released = bets.record(outcome) == Finding::Release;
                steps.push(TrailPoint {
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
