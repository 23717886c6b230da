//! A buyer's readiness and metrics.

use earnest_service::{Check, Observed, Reading};
use futures_util::future::BoxFuture;

use crate::{
    buyer::Buyer,
    life::Stage,
    status::{State, Status},
};

impl Observed for Buyer {
    fn checks(&self) -> Vec<Check<'_>> {
        let buying = async {
            match self.status().await {
                Ok(Status { state: State::Buying, .. }) => Ok(()),
                Ok(Status { detail, .. }) => Err(detail.unwrap_or_default()),
                Err(error) => Err(error.to_string()),
            }
        };
        vec![
            Check::new("buying", buying),
            Check::new("chain", self.context.escrow.now()),
            Check::new("offer", self.seller().manifest()),
        ]
    }

    fn readings(&self) -> BoxFuture<'_, Vec<Reading>> {
        Box::pin(async { self.status().await.map(readings).unwrap_or_default() })
    }
}

fn readings(status: Status) -> Vec<Reading> {
    let Status { requests, challenges, budget, spent, held, released, refunded, slashed, .. } =
        status;
    let stopped = (status.state == State::Stopped).into();
    let deals = status.deals.iter().filter(|deal| deal.stage < Stage::Settled).count() as u64;
    let evidence = status.deals.iter().filter_map(|deal| deal.evidence);
    let deficit = evidence.map(|evidence| evidence.toward_deficit).max().unwrap_or(0).into();
    [
        ("earnest_buyer_stopped", "1 if the seller failed a check or the budget is spent", stopped),
        ("earnest_buyer_deals", "Deals that are not settled", deals),
        ("earnest_buyer_deficit_percent", "How far the worst deal is toward a deficit", deficit),
        ("earnest_buyer_requests_total", "Agents' requests answered", requests),
        ("earnest_buyer_challenges_total", "The buyer's own questions answered", challenges),
        ("earnest_buyer_budget_dollars", "The budget", budget),
        ("earnest_buyer_spent_dollars", "Requests, challenges and premiums", spent),
        ("earnest_buyer_held_dollars", "Owed, and waiting for evidence of effort", held),
        ("earnest_buyer_released_dollars", "Given to the seller", released),
        ("earnest_buyer_refunded_dollars", "Held, and then returned", refunded),
        ("earnest_buyer_slashed_dollars", "Received from the seller's bond", slashed),
    ]
    .map(|(name, help, value)| Reading::new(name, help, value))
    .into()
}
