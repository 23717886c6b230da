//! The seller's side of a deal, as a state machine with no I/O and no clock.
//!
//! An [`Account`] is a deal's row in the books. Each event is a method that changes the account and
//! returns what the caller must do. A refused event changes nothing. No state is kept anywhere else,
//! so a proxy that has just started, or another replica, carries on with the same code.

mod duties;
#[cfg(test)]
mod tests;

use earnest_escrow::{
    DealState, Phase,
    method::{Code, Payment, Refusal},
};
use earnest_money::{Exposure, Usd};
use earnest_signed::{Order, Release, Signed};
use serde::{Deserialize, Serialize};

pub(crate) use self::duties::{Duty, Now, OfferDuty};

/// The least time that an order must leave to connect. A call that began late would be made and never paid.
const TIME_TO_START_SECONDS: u64 = 30;

/// What a deal has earned, and the buyer's signatures that prove it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Account {
    pub(crate) stage: Stage,
    pub(crate) deposit: u64,
    /// The prices of its sold orders.
    pub(crate) billed: u64,
    /// The maximum prices of its running orders.
    pub(crate) reserved: u64,
    /// The order that carried the buyer's highest acknowledgement.
    pub(crate) acknowledgement: Option<Signed<Order>>,
    /// The buyer's highest release.
    pub(crate) release: Option<Signed<Release>>,
}

/// Where a deal is in the seller's books. It only moves down this list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stage {
    #[default]
    Open,
    /// It takes no orders.
    Closing,
    Settled,
}

/// What has become of an order's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OrderState {
    Running,
    Sold,
    /// It cost nothing, and the same order may run again.
    Failed,
    /// No order with this number will ever run.
    Void,
}

/// What the deal's earlier orders say about a new one.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub(crate) struct History {
    /// The state of an earlier copy of this very order.
    pub(crate) earlier_copy: Option<OrderState>,
    /// Whether any order has its number or its nonce.
    pub(crate) spent: bool,
    /// The prices of the orders that it is the first to acknowledge.
    pub(crate) newly_settled: u64,
    /// Whether any of those is still running.
    pub(crate) acknowledges_running: bool,
}

/// What to do with a call that is paid for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Admission {
    /// Its price is reserved, and the caller must run it.
    Run,
    /// A copy of it is running.
    Running,
    /// A copy of it has been sold.
    Sold,
}

impl Account {
    /// An order arrives. If it is to run, this reserves its maximum price and keeps its
    /// acknowledgement and release.
    pub(crate) fn admit(
        &mut self,
        payment: &Payment,
        history: History,
        tranche_cap: u64,
        now: u64,
    ) -> Result<Admission, Refusal> {
        let order = &payment.order.message;
        match history.earlier_copy {
            Some(OrderState::Sold) => return Ok(Admission::Sold),
            Some(OrderState::Running) => return Ok(Admission::Running),
            Some(OrderState::Void) | None if history.spent => {
                return Err(Code::Conflict.because("the order's number or nonce is spent"));
            }
            _ => {}
        }
        if self.stage != Stage::Open {
            return Err(Code::DealClosed.because("the deal is closing"));
        }
        if order.deadline < now + TIME_TO_START_SECONDS {
            let detail = "the order's deadline has passed, or is too near";
            return Err(Code::PaymentExpired.because(detail));
        }
        self.check_acknowledgement(order, history)?;
        let released = self.released().max(total(&payment.release));
        Exposure { billed: self.billed, reserved: self.reserved, released }
            .admits(order.maxPrice, tranche_cap, self.deposit)
            .map_err(|overrun| Code::PaymentInsufficient.because(overrun))?;

        self.reserved += order.maxPrice;
        if order.settledThrough > self.settled_through() {
            self.acknowledgement = Some(payment.order.clone());
        }
        if let Some(release) = &payment.release {
            self.take_release(release);
        }
        Ok(Admission::Run)
    }

    /// A running order ends, and its price takes the place of its reservation. A failure's is zero.
    pub(crate) fn end_order(&mut self, max_price: u64, price: u64) {
        self.reserved = self.reserved.saturating_sub(max_price);
        self.billed = self.billed.saturating_add(price);
    }

    /// A release arrives. They overtake each other, so only the highest is kept.
    pub(crate) fn take_release(&mut self, release: &Signed<Release>) {
        if release.message.total > self.released() {
            self.release = Some(release.clone());
        }
    }

    /// The chain shows a top-up or a close. A node that lags cannot undo either.
    pub(crate) fn follow_chain(&mut self, chain: &DealState) {
        if chain.phase >= Phase::Closing {
            self.stop_orders();
        } else {
            self.deposit = self.deposit.max(chain.deposit);
        }
    }

    /// The buyer asks to close for `total`. A free order reserves nothing, so the account cannot
    /// tell whether one is running.
    pub(crate) fn agree_close(&mut self, total: u64, any_running: bool) -> Result<(), Refusal> {
        if any_running {
            return Err(Code::Running.because("the deal still has an order running"));
        }
        if total != self.billed {
            let detail = format!("the seller has billed {}", Usd(self.billed));
            return Err(Code::Conflict.because(detail));
        }
        self.stop_orders();
        Ok(())
    }

    /// The seller has collected all that it will.
    pub(crate) fn archive(&mut self) {
        self.stage = Stage::Settled;
    }

    /// The highest order number that the buyer has acknowledged.
    pub(crate) fn settled_through(&self) -> u64 {
        self.acknowledgement.as_ref().map_or(0, |order| order.message.settledThrough)
    }

    /// What the buyer has acknowledged that the orders up to that number cost.
    pub(crate) fn settled_total(&self) -> u64 {
        self.acknowledgement.as_ref().map_or(0, |order| order.message.settledTotal)
    }

    pub(crate) fn released(&self) -> u64 {
        total(&self.release)
    }

    fn check_acknowledgement(&self, order: &Order, history: History) -> Result<(), Refusal> {
        if order.number <= self.settled_through() {
            let detail = "the order's number has been acknowledged as settled";
            return Err(Code::Conflict.because(detail));
        }
        // Orders overtake each other, so an older acknowledgement is no error. It is just not kept.
        let is_older = order.settledThrough < self.settled_through();
        let is_true = order.settledTotal == self.settled_total() + history.newly_settled
            && !history.acknowledges_running;
        if !is_older && !is_true {
            let detail = "the acknowledgement does not match the seller's books";
            return Err(Code::Conflict.because(detail));
        }
        Ok(())
    }

    fn stop_orders(&mut self) {
        self.stage = self.stage.max(Stage::Closing);
    }
}

impl OrderState {
    /// The buyer asks about a number, which the seller may never have seen. Unless it is running or
    /// sold it becomes void, so that the buyer can count it as free.
    pub(crate) fn after_inquiry(known: Option<Self>) -> Result<Self, Refusal> {
        match known {
            Some(Self::Running) => Err(Code::Running.because("the order is still running")),
            Some(Self::Sold) => Ok(Self::Sold),
            Some(Self::Failed | Self::Void) | None => Ok(Self::Void),
        }
    }
}

fn total(release: &Option<Signed<Release>>) -> u64 {
    release.as_ref().map_or(0, |release| release.message.total)
}
