//! A deal's orders, from the first that has not ended on.

use std::collections::BTreeMap;

#[derive(Debug, Default)]
pub(crate) struct Orders {
    last_number: u64,
    window: BTreeMap<u64, Slot>,
    /// The prices of the ended orders in the window.
    ended_ahead: u64,
    /// The maximum prices of the others.
    reserved: u64,
    in_flight: usize,
}

/// Where an order stands.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Slot {
    /// In flight, at this maximum price.
    InFlight(u64),
    /// Sent at this maximum price, and the seller will not or cannot say what became of it.
    Stalled(u64),
    /// Ended, at this price.
    Ended(u64),
}

impl Orders {
    /// As the books left them. `window` has each order from the first that had not ended on.
    pub(crate) fn restore(last_number: u64, window: impl IntoIterator<Item = (u64, Slot)>) -> Self {
        let mut orders = Self { last_number, ..Self::default() };
        window.into_iter().for_each(|(number, slot)| orders.put(number, slot));
        orders
    }

    /// Takes the next number.
    pub(super) fn begin(&mut self, max_price: u64) -> u64 {
        self.last_number += 1;
        self.put(self.last_number, Slot::InFlight(max_price));
        self.last_number
    }

    /// Marks an order as one that nothing should wait for.
    pub(super) fn stall(&mut self, number: u64) {
        if let Some(&Slot::InFlight(max_price)) = self.window.get(&number) {
            self.in_flight -= 1;
            self.window.insert(number, Slot::Stalled(max_price));
        }
    }

    /// Ends an order, unless it has ended.
    pub(super) fn end(&mut self, number: u64, price: u64) {
        self.stall(number);
        let Some(&Slot::Stalled(max_price)) = self.window.get(&number) else { return };
        self.reserved -= max_price;
        self.put(number, Slot::Ended(price));
        while let Some(first) = self.window.first_entry()
            && let Slot::Ended(price) = *first.get()
        {
            first.remove();
            self.ended_ahead -= price;
        }
    }

    /// Gives up on every order that has not ended.
    pub(super) fn write_off(&mut self) {
        *self = Self::restore(self.last_number, []);
    }

    /// The number up to which every order has ended, and what those cost, out of all that is `billed`.
    pub(super) fn acknowledgement(&self, billed: u64) -> (u64, u64) {
        let through = self.window.keys().next().map_or(self.last_number, |first| first - 1);
        (through, billed - self.ended_ahead)
    }

    pub(super) fn reserved(&self) -> u64 {
        self.reserved
    }

    pub(crate) fn in_flight(&self) -> usize {
        self.in_flight
    }

    pub(crate) fn is_in_flight(&self, number: u64) -> bool {
        matches!(self.window.get(&number), Some(Slot::InFlight(_)))
    }

    pub(super) fn have_all_ended(&self) -> bool {
        self.window.is_empty()
    }

    pub(super) fn have_begun(&self) -> bool {
        self.last_number > 0
    }

    fn put(&mut self, number: u64, slot: Slot) {
        self.window.insert(number, slot);
        match slot {
            Slot::InFlight(max_price) | Slot::Stalled(max_price) => self.reserved += max_price,
            Slot::Ended(price) => self.ended_ahead += price,
        }
        self.in_flight += usize::from(matches!(slot, Slot::InFlight(_)));
    }
}
