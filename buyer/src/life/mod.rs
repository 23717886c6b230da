//! A deal's life, as a state machine.
//!
//! A [`Life`] takes an [`Event`] and the time, and gives the [`Effect`]s that follow. It does no I/O
//! and reads no clock. A deal that is read from the books carries on through the same steps.

mod account;
mod closing;
mod event;
mod orders;
#[cfg(test)]
mod tests;

use earnest_evidence::audit::{Finding, Outcome};
use earnest_money::{Exposure, Overrun, Quote, Usd};
use earnest_signed::Terms;

pub use self::account::Stage;
pub(crate) use self::{
    account::{Account, Entry, Fault, Sale},
    event::{ChainView, Chore, Effect, Event},
    orders::{Orders, Slot},
};
use crate::{
    audit::{Auditor, Purpose, Wanted},
    budget::Share,
    error::Stop,
};

/// How long an order has to start, and so how long before its expiry a deal takes its last.
pub(crate) const ORDER_SECONDS: u64 = 120;

pub(crate) struct Life {
    terms: Terms,
    account: Account,
    orders: Orders,
    auditor: Auditor,
    /// The highest release that has been earned. The account has it once the books do.
    release_earned: u64,
    /// The highest that the seller is known to have.
    release_delivered: u64,
    /// Whether the buyer has been there while the deal was closing, to ask about its orders.
    attended_closing: bool,
}

/// Whether a deal can take one more order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Room {
    Free,
    /// Perhaps, once an order has ended or a release is booked.
    Busy,
    /// Only after a top-up.
    NoDeposit,
    /// Never, since too much is held.
    Full,
    /// Never, since it is closing or has run out of time or of challenges.
    Over,
}

/// Room for one order, which must now be ended.
#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub(crate) struct Ticket {
    pub(crate) number: u64,
    pub(crate) purpose: Purpose,
    pub(crate) max_price: u64,
    /// The number up to which every order has ended, and what those orders cost.
    pub(crate) acknowledgement: (u64, u64),
}

impl Life {
    pub(crate) fn new(terms: Terms, account: Account, orders: Orders, auditor: Auditor) -> Self {
        let (release_earned, release_delivered, attended_closing) = Default::default();
        Self {
            terms,
            account,
            orders,
            auditor,
            release_earned,
            release_delivered,
            attended_closing,
        }
    }

    /// Moves on by one event, at the Unix time `now`.
    pub(crate) fn handle(&mut self, event: Event, now: u64) -> Vec<Effect> {
        let mut effects = Vec::new();
        let out = &mut effects;
        match event {
            Event::Resumed if self.account.is_disputed() => self.reach(Stage::Closing, out),
            Event::Resumed => self.act_on_deficit(out),
            Event::Opened if self.auditor.screens() => self.reach(Stage::Screening, out),
            Event::Opened | Event::Screened => self.reach(Stage::Active, out),
            Event::BeaconCame(pulse, randomness) => self.auditor.begin(pulse, &randomness),
            Event::Booked(entry) => self.account.post(entry),

            Event::Answered { number, sale, grade } => {
                self.account.post(Entry::Sold(sale));
                self.orders.end(number, sale.price);
                grade.into_iter().for_each(|grade| self.weigh(sale.purpose, grade, out));
            }
            Event::Unanswered { number, purpose } => {
                self.orders.end(number, 0);
                self.weigh(purpose, Outcome::Missing, out);
            }
            // It counts as missing now, so that a seller cannot hold up the audit by saying nothing.
            Event::Stalled { number, purpose } => {
                self.orders.stall(number);
                self.weigh(purpose, Outcome::Missing, out);
            }
            Event::ChallengedBefore(shape) => {
                self.auditor.compare_shape(shape, self.account.requests)
            }
            Event::ReleaseDelivered(total) => {
                self.release_delivered = self.release_delivered.max(total)
            }

            Event::Retired => self.reach(Stage::Closing, out),
            // With little held, it is only that the agent's requests have grown.
            Event::Filled
                if self.account.held() <= self.terms.trancheCap / 2
                    || !self.auditor.challenges_at_all() =>
            {
                self.reach(Stage::Closing, out);
            }
            Event::Filled => self.cut_short(format!("{} was held", Usd(self.account.held())), out),
            Event::CutShort(reason) => self.cut_short(reason, out),
            Event::Misbehaved(stop) => {
                out.push(Effect::Stop(stop));
                self.reach(Stage::Closing, out);
            }
            Event::Defrauded(stop) => self.accuse(stop, out),

            Event::Tick => self.tick(now, out),
            Event::ChainSeen(view) => self.follow_chain(view, out),
            Event::DisputeUnheard(view) => self.wait_for_notary(view, out),
            Event::DisputeLost => {
                self.book(Entry::Dismissed, out);
                out.push(Effect::Do(Chore::ReadChain));
            }
            Event::Withdrawn(chain) => self.settle(&chain, out),
        }
        effects
    }

    /// Applies the seller's own rule, to sums that are never below the seller's.
    pub(crate) fn room(&self, max_price: u64, now: u64) -> Room {
        if !self.takes_orders(now) || self.auditor.is_used_up() {
            return Room::Over;
        }
        let may_ease = self.orders.in_flight() > 0 || self.release_earned > self.account.released;
        match self.exposure().admits(max_price, self.terms.trancheCap, self.account.deposit) {
            Ok(()) => Room::Free,
            Err(Overrun::Deposit) => Room::NoDeposit,
            Err(Overrun::TrancheCap) if may_ease => Room::Busy,
            Err(Overrun::TrancheCap) => Room::Full,
        }
    }

    /// Begins an order for which there is [`room`](Self::room).
    pub(crate) fn begin(&mut self, wanted: Wanted, max_price: u64) -> Ticket {
        let acknowledgement = self.orders.acknowledgement(self.account.billed);
        let (number, purpose) = (self.orders.begin(max_price), self.auditor.draw(wanted));
        Ticket { number, purpose, max_price, acknowledgement }
    }

    /// The maximum price for the next order that `quote`'s request brings.
    pub(crate) fn max_price(&mut self, quote: &Quote, ceiling: Usd) -> u64 {
        self.auditor.max_price(quote, ceiling.0.min(self.terms.trancheCap))
    }

    /// How the books are to take an order's verified receipt.
    pub(crate) fn sale(&self, purpose: Purpose, price: u64, max_price: u64) -> Sale {
        Sale { purpose, price, max_price, is_paid_at_once: self.auditor.pays_at_once(purpose) }
    }

    pub(crate) fn takes_orders(&self, now: u64) -> bool {
        self.account.stage < Stage::Closing && now + ORDER_SECONDS / 2 < self.terms.expiry
    }

    /// Whether it is time to prepare the next deal: with a tenth of the time left, or a worn pool.
    pub(crate) fn nears_its_end(&self, now: u64) -> bool {
        let Terms { openBy: start, expiry, .. } = self.terms;
        let is_late = now > expiry - expiry.saturating_sub(start) / 10;
        self.account.stage == Stage::Active && (is_late || self.auditor.wears_out())
    }

    /// The running total to release, unless the seller is known to have it.
    pub(crate) fn undelivered_release(&self) -> Option<u64> {
        Some(self.account.released).filter(|&total| !self.has_delivered(total))
    }

    pub(crate) fn has_delivered(&self, release: u64) -> bool {
        release <= self.release_delivered
    }

    pub(crate) fn exposure(&self) -> Exposure {
        let Account { billed, released, .. } = self.account;
        Exposure { billed, reserved: self.orders.reserved(), released }
    }

    /// What the deal takes of the budget.
    pub(crate) fn share(&self) -> Share {
        let (reserved, in_flight) = (self.orders.reserved(), self.orders.in_flight());
        Share { spent: self.account.spent(), reserved, in_flight }
    }

    pub(crate) fn account(&self) -> &Account {
        &self.account
    }

    pub(crate) fn orders(&self) -> &Orders {
        &self.orders
    }

    pub(crate) fn auditor(&self) -> &Auditor {
        &self.auditor
    }

    /// Adds an outcome to the evidence, in the step that ends its order, so that no close comes between.
    fn weigh(&mut self, purpose: Purpose, outcome: Outcome, out: &mut Vec<Effect>) {
        match self.auditor.record(purpose, outcome) {
            Finding::Release if self.account.fault != Fault::Standing => {
                self.release_earned = self.account.billed;
                out.extend([Effect::Release(self.release_earned), Effect::ClearStrikes]);
            }
            Finding::Deficit => self.act_on_deficit(out),
            Finding::Release | Finding::Nothing => {}
        }
    }

    fn act_on_deficit(&mut self, out: &mut Vec<Effect>) {
        if let Some(challenges) = self.auditor.deficit() {
            let detail = format!(
                "after {challenges} challenges, the pass rate is below what the seller promised"
            );
            self.accuse(Stop::effort(detail), out);
        }
    }

    fn accuse(&mut self, stop: Stop, out: &mut Vec<Effect>) {
        out.push(Effect::Stop(stop));
        self.book(Entry::Faulted, out);
        self.reach(Stage::Closing, out);
    }

    fn cut_short(&mut self, reason: String, out: &mut Vec<Effect>) {
        if self.account.stage < Stage::Closing && self.auditor.awaits_first_release() {
            out.push(Effect::Strike(reason));
        }
        self.reach(Stage::Closing, out);
    }

    fn reach(&mut self, stage: Stage, out: &mut Vec<Effect>) {
        if self.account.stage < stage {
            self.book(Entry::Reached(stage), out);
        }
    }

    fn book(&mut self, entry: Entry, out: &mut Vec<Effect>) {
        self.account.post(entry);
        out.push(Effect::Book(entry));
    }
}
