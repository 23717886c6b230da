//! The budget, shared by every deal.

use earnest_money::Usd;
use parking_lot::Mutex;
use tokio::sync::{Notify, futures::Notified};

use crate::error::Error;

/// What is spent and what is set aside never add up to more than the limit.
pub(crate) struct Budget {
    limit: u64,
    sums: Mutex<Sums>,
    revised: Notify,
}

struct Sums {
    taken: Share,
    /// Whether the last thing asked for could not be afforded.
    exhausted: bool,
}

/// The part of the budget that a deal takes, or that they all do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Share {
    pub(crate) spent: u64,
    /// The maximum prices of orders that have not ended.
    pub(crate) reserved: u64,
    /// How many of those are worth waiting for.
    pub(crate) in_flight: usize,
}

impl Share {
    pub(crate) fn spent(spent: u64) -> Self {
        Self { spent, ..Self::default() }
    }
}

impl Budget {
    pub(crate) fn new(Usd(limit): Usd, spent: u64) -> Self {
        let sums = Sums { taken: Share::spent(spent), exhausted: false };
        Self { limit, sums: Mutex::new(sums), revised: Notify::new() }
    }

    /// What is not spent yet.
    pub(crate) fn left(&self) -> u64 {
        self.limit.saturating_sub(self.sums.lock().taken.spent)
    }

    /// What is not spent yet, if that covers `needed`.
    pub(crate) fn afford(&self, needed: u64) -> Result<u64, Error> {
        let mut sums = self.sums.lock();
        let left = self.limit.saturating_sub(sums.taken.spent);
        sums.exhausted = needed > left;
        if sums.exhausted { Err(short(left, needed)) } else { Ok(left) }
    }

    pub(crate) fn is_exhausted(&self) -> bool {
        self.sums.lock().exhausted
    }

    /// Counts `amount` as spent, if it fits beside what is set aside.
    pub(crate) fn spend(&self, amount: u64) -> Result<(), Error> {
        let taken = &mut self.sums.lock().taken;
        self.check_fits(taken, amount)?;
        taken.spent += amount;
        Ok(())
    }

    /// Sets `max_price` aside for one more order. False if that must wait for another to end.
    pub(crate) fn reserve(&self, max_price: u64) -> Result<bool, Error> {
        let taken = &mut self.sums.lock().taken;
        match self.check_fits(taken, max_price) {
            Ok(()) => {
                (taken.reserved, taken.in_flight) =
                    (taken.reserved + max_price, taken.in_flight + 1)
            }
            Err(_) if taken.in_flight > 0 => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    /// Whether [`reserve`](Self::reserve) would have an order wait.
    pub(crate) fn would_wait(&self, max_price: u64) -> bool {
        let taken = &self.sums.lock().taken;
        taken.in_flight > 0 && self.check_fits(taken, max_price).is_err()
    }

    /// Replaces a deal's share with what it has become, whatever the limit.
    pub(crate) fn revise(&self, before: Share, after: Share) {
        if before == after {
            return;
        }
        {
            let taken = &mut self.sums.lock().taken;
            taken.spent = taken.spent + after.spent - before.spent;
            taken.reserved = taken.reserved + after.reserved - before.reserved;
            taken.in_flight = taken.in_flight + after.in_flight - before.in_flight;
        }
        self.revised.notify_waiters();
    }

    /// Completes at the next [revision](Self::revise).
    pub(crate) fn revised(&self) -> Notified<'_> {
        self.revised.notified()
    }

    fn check_fits(&self, taken: &Share, amount: u64) -> Result<(), Error> {
        let free = self.limit.saturating_sub(taken.spent + taken.reserved);
        if amount > free { Err(short(free, amount)) } else { Ok(()) }
    }
}

fn short(left: u64, needed: u64) -> Error {
    Error::Budget { left: Usd(left), needed: Usd(needed) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_order_that_does_not_fit_waits_only_while_another_may_end() {
        let budget = Budget::new(Usd(100), 30);
        let in_flight = Share { spent: 0, reserved: 50, in_flight: 1 };
        assert!(budget.reserve(50).unwrap());
        assert!(!budget.reserve(21).unwrap() && budget.would_wait(21) && !budget.would_wait(20));
        assert!(matches!(budget.spend(21), Err(Error::Budget { left: Usd(20), .. })));

        let stalled = Share { in_flight: 0, ..in_flight };
        budget.revise(in_flight, stalled);
        assert!(matches!(budget.reserve(21), Err(Error::Budget { left: Usd(20), .. })));

        budget.revise(stalled, Share::spent(10));
        assert_eq!(budget.left(), 60);
        assert!(budget.reserve(60).unwrap());
    }
}
