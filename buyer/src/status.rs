//! What the buyer can show of itself.

use earnest_signed::B256;
use serde::{Deserialize, Serialize};

use crate::{
    audit::Evidence,
    buyer::Buyer,
    error::{Error, Stop},
    life::{Account, Stage},
};

/// How many deals a status lists.
const LATEST_DEALS: u64 = 50;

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

impl Buyer {
    /// The state and the sums.
    pub async fn status(&self) -> Result<Status, Error> {
        let (context, seller) = (&self.context, self.seller());
        let stop = seller.record().stop();
        let (state, detail) = match (&stop, seller.lanes.awaited(), seller.lanes.last_failure()) {
            (Some(Stop { detail, .. }), ..) => (State::Stopped, Some(detail.clone())),
            (_, Some(progress), _) => (State::Screening, Some(progress)),
            _ if context.budget.is_exhausted() => {
                (State::Stopped, Some("the budget is spent".into()))
            }
            (_, _, Some(error @ Error::Unauditable(_))) => {
                (State::Stopped, Some(error.to_string()))
            }
            (_, _, failure) => (State::Buying, failure.map(|error| error.to_string())),
        };
        let deals = context.books.latest_deals(LATEST_DEALS).await?;
        let deals = deals.into_iter().map(|(id, signed, account)| DealStatus {
            id,
            model: signed.terms.model,
            stage: account.stage,
            audited: signed.terms.audit.poolSize > 0,
            disputed: account.is_disputed(),
            deposit: account.deposit,
            premium: account.premium,
            billed: account.billed,
            paid: account.released,
            evidence: self.deal(id).and_then(|deal| deal.read(|life| life.auditor().evidence())),
        });
        let accounts = context.books.accounts().await?;
        let sum = |part: fn(&Account) -> u64| accounts.iter().map(part).sum();
        Ok(Status {
            state,
            detail,
            failed_check: stop.map(|stop| stop.check),
            requests: sum(|account| account.requests),
            challenges: sum(|account| account.challenges),
            budget: context.config.budget.0,
            spent: sum(Account::spent),
            held: sum(Account::held),
            released: sum(Account::released_for_work),
            refunded: sum(Account::refunded),
            slashed: sum(|account| account.slashed),
            deals: deals.collect(),
        })
    }
}
