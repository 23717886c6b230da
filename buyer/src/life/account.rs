//! A deal's sums. The books and a running deal each hold an [`Account`], and post the same entries to it.

use serde::{Deserialize, Serialize};

use crate::audit::Purpose;

/// Where a deal is in its life. It only moves down this list.
// The books store a stage as its place in the list.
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

/// What the buyer holds against the seller. The books store it as its place in this list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(crate) enum Fault {
    #[default]
    None,
    /// A bad receipt or a deficit, to take to a notary.
    Standing,
    /// One that no notary will rule on.
    Dismissed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(crate) struct Account {
    pub(crate) stage: Stage,
    #[serde(rename = "faulted")]
    pub(crate) fault: Fault,
    /// The deposit, as far as the seller knows of it.
    pub(crate) deposit: u64,
    pub(crate) premium: u64,
    /// The highest maximum price that an order has had.
    pub(crate) max_price: u64,
    /// The prices of verified receipts.
    pub(crate) billed: u64,
    /// The part of that which calibration and the screen took.
    pub(crate) overhead: u64,
    /// The running total that the seller may have. Once settled, what the chain paid it.
    pub(crate) released: u64,
    pub(crate) slashed: u64,
    /// Answered calls: the agent's, and the buyer's own.
    pub(crate) requests: u64,
    pub(crate) challenges: u64,
}

/// A change to an account. A stage, a top-up, a release and a settlement can overtake each other and a
/// sale, so none undoes another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    Reached(Stage),
    /// The deposit is now this.
    ToppedUp(u64),
    Sold(Sale),
    /// The seller may have this running total.
    Released(u64),
    Faulted,
    Dismissed,
    /// The chain has paid out.
    Settled {
        paid: u64,
        slashed: u64,
    },
    /// The deal never reached the chain, and now cannot.
    Lapsed,
}

/// A verified receipt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sale {
    pub(crate) purpose: Purpose,
    pub(crate) price: u64,
    pub(crate) max_price: u64,
    pub(crate) is_paid_at_once: bool,
}

impl Account {
    pub(crate) fn post(&mut self, entry: Entry) {
        match entry {
            Entry::Reached(stage) => self.stage = self.stage.max(stage),
            Entry::ToppedUp(deposit) => self.deposit = self.deposit.max(deposit),
            Entry::Sold(Sale { purpose, price, max_price, is_paid_at_once }) => {
                self.billed += price;
                self.max_price = self.max_price.max(max_price);
                match purpose {
                    Purpose::Request => self.requests += 1,
                    _ => self.challenges += 1,
                }
                if matches!(purpose, Purpose::Calibration | Purpose::Screen(_)) {
                    self.overhead += price;
                }
                if is_paid_at_once {
                    self.post(Entry::Released(self.released + price));
                }
            }
            // What the chain paid is the last word.
            Entry::Released(_) if self.is_settled() => {}
            Entry::Released(total) => self.released = self.released.max(total),
            Entry::Faulted => self.fault = Fault::Standing,
            Entry::Dismissed => self.fault = Fault::Dismissed,
            Entry::Settled { paid, slashed } => {
                (self.stage, self.released, self.slashed) = (Stage::Settled, paid, slashed);
            }
            Entry::Lapsed => (self.stage, self.premium) = (Stage::Settled, 0),
        }
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.stage == Stage::Settled
    }

    /// Whether the buyer has found a bad receipt or a deficit.
    pub(crate) fn is_disputed(&self) -> bool {
        self.fault != Fault::None
    }

    /// What counts against the budget. The chain can pay for answers that never reached the buyer.
    pub(crate) fn spent(&self) -> u64 {
        self.premium + self.billed.max(self.released)
    }

    /// Owed, and waiting for evidence of effort.
    pub(crate) fn held(&self) -> u64 {
        if self.is_settled() { 0 } else { self.billed.saturating_sub(self.released) }
    }

    /// Held, and then returned.
    pub(crate) fn refunded(&self) -> u64 {
        if self.is_settled() { self.billed.saturating_sub(self.released) } else { 0 }
    }

    /// Given to the seller, leaving out calibration and the screen.
    pub(crate) fn released_for_work(&self) -> u64 {
        self.released.saturating_sub(self.overhead)
    }
}
