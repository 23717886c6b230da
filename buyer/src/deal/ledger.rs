//! A deal's running sums. They follow the books: nothing is entered here before it is on disk.

use std::collections::BTreeMap;

use earnest_signed::{Release, Signed};

use super::trial::Scores;
use crate::Stage;

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    pub(crate) stage: Stage,
    /// The deposit, as far as the seller knows of it.
    pub(crate) deposit: u64,
    /// The prices of verified receipts.
    pub(crate) billed: u64,
    pub(crate) released: u64,
    /// The highest release that the seller is known to have.
    pub(crate) release_delivered: u64,
    /// The signature over `released`, kept so that it is made once.
    pub(crate) release: Option<Signed<Release>>,
    /// The maximum price of every order in an audited deal.
    pub(crate) max_price: u64,
    pub(crate) requests: u64,
    pub(crate) shape_misses: u32,
    /// Whether the pool no longer looks like the agent's requests.
    pub(crate) outdated: bool,
    /// Whether there is a bad receipt or a deficit to take to the notary.
    pub(crate) faulted: bool,
    pub(crate) scores: Option<Scores>,
    last_number: u64,
    /// Orders from the first that is not settled on.
    window: BTreeMap<u64, Slot>,
    /// The prices of the settled orders in the window.
    settled_ahead: u64,
    /// The maximum prices of the others.
    reserved: u64,
    live: usize,
}

#[derive(Clone, Copy, Debug)]
enum Slot {
    /// In flight, at this maximum price.
    Live(u64),
    /// Sent, and the seller will not or cannot say what became of it.
    Stalled(u64),
    /// Ended, at this price.
    Settled(u64),
}

/// Whether a deal can take one more order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Room {
    Free,
    /// Perhaps, once an order in flight has ended.
    Busy,
    /// Only after a top-up.
    NoDeposit,
    /// Never: too much is held.
    Full,
}

impl Ledger {
    pub(crate) fn new(deposit: u64, max_price: u64) -> Self {
        Self { deposit, max_price, ..Self::default() }
    }

    /// A ledger as the books left it. `window` has each order from the first unsettled one on: its
    /// number, and `Ok` with its price or `Err` with its maximum.
    pub(crate) fn restore(
        self,
        last_number: u64,
        window: impl IntoIterator<Item = (u64, Result<u64, u64>)>,
    ) -> Self {
        let mut ledger = Self { last_number, ..self };
        for (number, state) in window {
            ledger.window.insert(number, state.map_or_else(Slot::Live, Slot::Settled));
            ledger.settled_ahead += state.unwrap_or(0);
            ledger.reserved += state.err().unwrap_or(0);
            ledger.live += usize::from(state.is_err());
        }
        ledger
    }

    /// Applies the seller's own rule, to sums that are never below the seller's.
    pub(crate) fn room(&self, max_price: u64, tranche_cap: u64) -> Room {
        let exposure = self.exposure() + max_price;
        if exposure.saturating_sub(self.released) > tranche_cap {
            if self.live > 0 { Room::Busy } else { Room::Full }
        } else if exposure > self.deposit {
            Room::NoDeposit
        } else {
            Room::Free
        }
    }

    /// Takes the next number.
    pub(crate) fn begin(&mut self, max_price: u64) -> u64 {
        self.last_number += 1;
        self.window.insert(self.last_number, Slot::Live(max_price));
        self.reserved += max_price;
        self.live += 1;
        self.last_number
    }

    /// The number up to which every order is settled, and what those orders cost.
    pub(crate) fn acknowledgement(&self) -> (u64, u64) {
        let through = self.window.keys().next().map_or(self.last_number, |first| first - 1);
        (through, self.billed - self.settled_ahead)
    }

    /// Ends an order, and returns what was reserved for it, unless it had already ended.
    pub(crate) fn settle(&mut self, number: u64, price: u64) -> Option<u64> {
        self.stall(number);
        let slot = self.window.get_mut(&number)?;
        let Slot::Stalled(max_price) = *slot else { return None };
        *slot = Slot::Settled(price);
        self.reserved -= max_price;
        self.billed += price;
        self.settled_ahead += price;
        while let Some(first) = self.window.first_entry()
            && let Slot::Settled(price) = *first.get()
        {
            first.remove();
            self.settled_ahead -= price;
        }
        Some(max_price)
    }

    /// Marks an order as one that nothing should wait for.
    pub(crate) fn stall(&mut self, number: u64) {
        if let Some(slot) = self.window.get_mut(&number)
            && let Slot::Live(max_price) = *slot
        {
            *slot = Slot::Stalled(max_price);
            self.live -= 1;
        }
    }

    /// Gives up on every unsettled order, and returns what was reserved for them.
    pub(crate) fn write_off(&mut self) -> u64 {
        self.window.clear();
        (self.settled_ahead, self.live) = (0, 0);
        std::mem::take(&mut self.reserved)
    }

    pub(crate) fn is_live(&self, number: u64) -> bool {
        matches!(self.window.get(&number), Some(Slot::Live(_)))
    }

    pub(crate) fn has_live_orders(&self) -> bool {
        self.live > 0
    }

    pub(crate) fn has_had_orders(&self) -> bool {
        self.last_number > 0
    }

    pub(crate) fn is_all_settled(&self) -> bool {
        self.window.is_empty()
    }

    /// The most that the seller can come to be owed for the orders so far.
    pub(crate) fn exposure(&self) -> u64 {
        self.billed + self.reserved
    }

    pub(crate) fn note_delivered(&mut self, release: u64) {
        self.release_delivered = self.release_delivered.max(release);
    }

    pub(crate) fn held(&self) -> u64 {
        self.billed.saturating_sub(self.released)
    }

    /// How many items the screen took.
    pub(crate) fn screened(&self) -> u32 {
        self.scores.as_ref().map_or(0, |scores| scores.screen.items())
    }

    /// How many items neither the screen nor the audit has drawn.
    pub(crate) fn items_left(&self) -> Option<u32> {
        self.scores.as_ref().map(Scores::items_left)
    }

    pub(crate) fn has_released_on_evidence(&self) -> bool {
        self.scores.as_ref().is_some_and(|scores| scores.releases > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ledger(deposit: u64) -> Ledger {
        Ledger::new(deposit, 0)
    }

    #[test]
    fn only_an_unbroken_run_of_settled_orders_is_acknowledged() {
        let mut ledger = ledger(100);
        let [first, second, third] = [10, 10, 10].map(|max_price| ledger.begin(max_price));
        ledger.settle(third, 3);
        ledger.settle(first, 1);
        assert_eq!(ledger.acknowledgement(), (first, 1));
        assert_eq!(ledger.settle(second, 2), Some(10));
        assert_eq!(ledger.settle(second, 2), None);
        assert_eq!(ledger.acknowledgement(), (third, 6));
    }

    #[test]
    fn a_restored_ledger_acknowledges_what_it_did_before() {
        let ledger = Ledger { billed: 6, ..ledger(100) }.restore(5, [(3, Err(10)), (5, Ok(4))]);
        assert_eq!(ledger.acknowledgement(), (2, 2));
    }

    #[test]
    fn room_counts_what_is_held_and_what_is_in_flight() {
        let mut ledger = ledger(30);
        let first = ledger.begin(10);
        assert_eq!(ledger.room(10, 20), Room::Free);
        assert_eq!(ledger.room(11, 20), Room::Busy);
        ledger.stall(first);
        assert_eq!(ledger.room(11, 20), Room::Full);
        ledger.settle(first, 10);
        ledger.released = 10;
        assert_eq!(ledger.room(20, 25), Room::Free);
        assert_eq!(ledger.room(21, 25), Room::NoDeposit);
    }
}
