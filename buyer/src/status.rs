//! What the buyer can show of itself.

use earnest_evidence::dispute::Bundle;
use earnest_harness::ReceiptFile;
use earnest_signed::B256;
use serde::{Deserialize, Serialize};

use crate::{Buyer, Error, ReceiptId, Stop, deal::Deal, error::unauditable};

/// The buyer's state and sums, over the life of its books. Money is in millionths of a dollar.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status {
    /// Whether calls are being bought.
    pub state: State,
    /// What the buyer is waiting for, or why it has stopped.
    pub detail: Option<String>,
    /// The check that the seller failed, if that is why.
    pub failed_check: Option<String>,
    /// The agent's requests that were answered.
    pub requests: u64,
    /// Answered questions of the buyer's own: calibration, screens and audits.
    pub challenges: u64,
    /// The budget.
    pub budget: u64,
    /// Everything: requests, challenges and premiums.
    pub spent: u64,
    /// Owed for verified receipts, and waiting for evidence of effort.
    pub held: u64,
    /// Given to the seller, leaving out calibration, screens and premiums.
    pub released: u64,
    /// Held, and then returned to the buyer.
    pub refunded: u64,
    /// Paid to the buyer from the seller's bond.
    pub slashed: u64,
    /// The latest deals, newest first.
    pub deals: Vec<DealStatus>,
}

/// Whether calls are being bought.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// Calls wait while a deal is calibrated, opened or screened.
    Screening,
    /// Calls are bought.
    #[default]
    Buying,
    /// The seller failed a check, or the budget is spent.
    Stopped,
}

/// Where a deal is in its life. It only moves down this list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// Its terms are signed.
    #[default]
    Opening,
    /// It is on chain, and the seller is being screened.
    Screening,
    /// It takes the agent's requests.
    Active,
    /// It takes no more orders.
    Closing,
    /// Its money is back in the parties' accounts.
    Settled,
}

/// One deal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DealStatus {
    /// The digest of its terms.
    pub id: B256,
    /// The model.
    pub model: String,
    /// Where it is in its life.
    pub stage: Stage,
    /// Whether it has a pool.
    pub audited: bool,
    /// Whether the buyer holds a bad receipt or a deficit against the seller.
    pub disputed: bool,
    /// The deposit, with its top-ups.
    pub deposit: u64,
    /// The premium.
    pub premium: u64,
    /// The prices of its verified receipts.
    pub billed: u64,
    /// How much of that the seller has been given, the screen included.
    pub paid: u64,
    /// Where the bets stand, while it is unsettled.
    pub evidence: Option<Evidence>,
}

/// Where an audited deal's bets stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    /// The items that the screen has taken.
    pub screened: u32,
    /// The audit's challenges so far.
    pub audited: u32,
    /// The releases that they have earned.
    pub releases: u32,
    /// How far the evidence is toward the next release, from 0 to 100.
    pub toward_release: u8,
    /// How far it is toward a deficit, from 0 to 100.
    pub toward_deficit: u8,
}

impl Buyer {
    /// The state and the sums.
    pub async fn status(&self) -> Result<Status, Error> {
        let stop = self.stop.lock().clone();
        let (state, detail) = match (&stop, self.lanes.awaited(), self.lanes.last_failure()) {
            (Some(Stop { detail, .. }), ..) => (State::Stopped, Some(detail.clone())),
            (_, Some(progress), _) => (State::Screening, Some(progress)),
            _ if self.purse.is_exhausted() => (State::Stopped, Some("the budget is spent".into())),
            (_, _, Some(error @ Error::Unauditable(_))) => {
                (State::Stopped, Some(error.to_string()))
            }
            (_, _, failure) => (State::Buying, failure.map(|error| error.to_string())),
        };
        let mut deals = self.books.latest_deals().await?;
        for status in &mut deals {
            status.evidence = self.lanes.deal(status.id).as_ref().and_then(evidence);
        }
        let (failed_check, budget) = (stop.map(|stop| stop.check), self.config.budget.0);
        Ok(Status { state, detail, failed_check, budget, deals, ..self.books.totals().await? })
    }

    /// A verified purchase, in the form that `earnest verify` reads.
    pub async fn receipt(&self, id: ReceiptId) -> Result<Option<ReceiptFile>, Error> {
        let stored = self.books.purchase(id, self.escrow.domain()).await?;
        Ok(stored.map(|(manifest, purchase)| ReceiptFile::new(&manifest, purchase)))
    }

    /// A deal's dispute if it has one, and otherwise its evidence of effort so far.
    pub async fn bundle(&self, id: B256) -> Result<Option<Bundle>, Error> {
        if let Some(bundle) = self.books.dispute(id).await? {
            return Ok(Some(bundle));
        }
        let Some(deal) = self.load(id).await? else { return Ok(None) };
        let Some(dossier) = self.dossier(&deal) else { return Ok(None) };
        let bundle = dossier.effort(self.books.challenges(id, true).await?);
        bundle.map(Some).map_err(unauditable)
    }
}

fn evidence(deal: &Deal) -> Option<Evidence> {
    deal.ledger().scores.as_ref().map(|scores| Evidence {
        screened: scores.screen.items(),
        audited: scores.bets.t(),
        releases: scores.releases,
        toward_release: scores.bets.release_percent(),
        toward_deficit: scores.bets.deficit_percent(),
    })
}
