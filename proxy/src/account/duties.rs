//! What the seller must do about a deal, given its account, the chain and the time.

use earnest_escrow::{DealState, Phase};
use earnest_signed::{Order, Release, Signed, Terms};

use super::Account;

/// The Unix time, by each of the two clocks that matter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Now {
    /// The seller's own.
    pub(crate) local: u64,
    /// The latest block's, by which the contract ends a window.
    pub(crate) chain: u64,
}

/// One step towards being paid. Each is safe to repeat, and to take on every replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Duty<'a> {
    Redeem(&'a Signed<Release>),
    Withdraw,
    RequestClose,
    /// Prove a total by the buyer's own acknowledgement.
    Acknowledge(&'a Signed<Order>),
    /// Have a notary rule on the later sales, and file the ruling if it is for more than `proved`.
    ClaimByRuling {
        proved: u64,
    },
    Settle,
    /// Book the settlement, and delete the deal's prompts.
    Archive,
}

/// What to do about signed terms whose time to be opened and registered is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OfferDuty {
    RequestClose,
    Wait,
    Settle,
    /// It reserves none of the bond, or has an account that sees to that.
    Forget,
}

impl Account {
    /// The steps to take, in order. If one fails, the later ones must not be taken: the contract
    /// takes a claim until it settles, so the seller never settles ahead of its own.
    pub(crate) fn duties(
        &self,
        terms: &Terms,
        chain: &DealState,
        now: Now,
        any_running: bool,
    ) -> Vec<Duty<'_>> {
        let (mut duties, is_all_billed) = (Vec::new(), self.reserved == 0);
        match chain.phase {
            Phase::Unopened => {}
            Phase::Open => {
                // A release is safe in the books until the deal closes, so a small one is not worth the gas.
                if let Some(release) = self.release_adding_over(terms.trancheCap / 4, chain) {
                    duties.extend([Duty::Redeem(release), Duty::Withdraw]);
                }
                if now.local > terms.expiry && is_all_billed {
                    duties.push(Duty::RequestClose);
                }
            }
            Phase::Closing => {
                duties.extend(self.release_adding_over(0, chain).map(Duty::Redeem));
                if !chain.faulted {
                    duties.extend(self.claims(chain));
                }
                if now.chain >= chain.window_ends && is_all_billed {
                    duties.push(Duty::Settle);
                }
            }
            Phase::Settled if !any_running => duties.extend([Duty::Withdraw, Duty::Archive]),
            // An order that is still running, even a free one, would store its prompt after the deletion.
            Phase::Settled => {}
        }
        duties
    }

    /// The release, if redeeming it would bring more than `least`.
    fn release_adding_over(&self, least: u64, chain: &DealState) -> Option<&Signed<Release>> {
        let adds = self.released().min(chain.deposit).saturating_sub(chain.redeemed);
        self.release.as_ref().filter(|_| adds > least)
    }

    /// Proves what is billed and not released: by the buyer's word, and past that by a ruling.
    fn claims(&self, chain: &DealState) -> impl Iterator<Item = Duty<'_>> {
        let proved = chain.owed.max(chain.redeemed).max(self.released());
        let acknowledgement =
            self.acknowledgement.as_ref().filter(|_| self.settled_total() > proved);
        let proved = proved.max(self.settled_total());
        let ruling = (self.billed > proved).then_some(Duty::ClaimByRuling { proved });
        acknowledgement.map(Duty::Acknowledge).into_iter().chain(ruling)
    }
}

impl OfferDuty {
    /// Terms are due if their `openBy` is before this. A buyer has two dispute windows after its
    /// last moment to open in which to register.
    pub(crate) fn cutoff(chain_time: u64, dispute_window: u64) -> u64 {
        chain_time.saturating_sub(2 * dispute_window)
    }

    pub(crate) fn of(is_registered: bool, chain: &DealState, chain_time: u64) -> Self {
        match chain.phase {
            _ if is_registered => Self::Forget,
            Phase::Open => Self::RequestClose,
            Phase::Closing if chain_time >= chain.window_ends => Self::Settle,
            Phase::Closing => Self::Wait,
            Phase::Unopened | Phase::Settled => Self::Forget,
        }
    }
}
