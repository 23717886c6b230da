//! The budget, shared by every deal.

use earnest_money::Usd;
use parking_lot::Mutex;

use crate::Error;

/// What is spent and what is set aside never add up to more than the budget.
pub(crate) struct Purse {
    budget: u64,
    sums: Mutex<Sums>,
}

struct Sums {
    spent: u64,
    /// The maximum prices of orders that are not settled.
    reserved: u64,
    /// Whether the last thing asked for could not be afforded.
    exhausted: bool,
}

impl Purse {
    pub(crate) fn new(budget: u64, spent: u64) -> Self {
        Self { budget, sums: Mutex::new(Sums { spent, reserved: 0, exhausted: false }) }
    }

    /// Sets `amount` aside, if it fits beside what already is.
    pub(crate) fn reserve(&self, amount: u64) -> Result<(), Error> {
        let mut sums = self.sums.lock();
        let left = self.budget.saturating_sub(sums.spent + sums.reserved);
        if amount > left {
            return Err(Error::Budget { left: Usd(left), needed: Usd(amount) });
        }
        sums.reserved += amount;
        Ok(())
    }

    /// Whether [`reserve`](Self::reserve) would fail now.
    pub(crate) fn is_short_of(&self, amount: u64) -> bool {
        let sums = self.sums.lock();
        amount > self.budget.saturating_sub(sums.spent + sums.reserved)
    }

    /// Sets aside what an order from before a restart may still cost, whatever the budget is now.
    pub(crate) fn restore(&self, amount: u64) {
        self.sums.lock().reserved += amount;
    }

    /// Frees `reserved`, of which `price` was spent.
    pub(crate) fn settle(&self, reserved: u64, price: u64) {
        let mut sums = self.sums.lock();
        sums.reserved -= reserved;
        sums.spent += price;
    }

    /// Takes back a premium that was counted and never paid.
    pub(crate) fn refund(&self, amount: u64) {
        self.sums.lock().spent -= amount;
    }

    /// What is not spent yet, if that covers `needed`.
    pub(crate) fn afford(&self, needed: u64) -> Result<u64, Error> {
        let mut sums = self.sums.lock();
        let left = self.budget.saturating_sub(sums.spent);
        sums.exhausted = needed > left;
        if sums.exhausted {
            Err(Error::Budget { left: Usd(left), needed: Usd(needed) })
        } else {
            Ok(left)
        }
    }

    pub(crate) fn is_exhausted(&self) -> bool {
        self.sums.lock().exhausted
    }
}
