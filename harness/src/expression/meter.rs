//! The one budget of steps and memory that all of an order's expressions share.

/// An order's fuel. A byte that is made or scanned takes one unit.
const FUEL: u64 = 128 << 20;

/// The fuel for one step, which also pays for the one value that a step can make.
const STEP: u64 = 64;

/// Counts fuel. Costs only add up, so the order in which nodes run never changes a verdict.
#[derive(Clone, Copy, Debug)]
pub struct Meter {
    spent: u64,
    limit: u64,
}

/// Why an expression has no value. No message quotes data, which may not have been paid for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// The meter is empty.
    #[error("the order's budget of steps and memory is spent")]
    OutOfFuel,
    /// A value is of the wrong type.
    #[error("expected {0}, and found {1}")]
    Type(&'static str, &'static str),
    /// A map lacks a field that the expression names.
    #[error("there is no field {0:?}")]
    Field(String),
    /// Text is not JSON.
    #[error("the text is not JSON, or repeats a key, or is nested too deeply")]
    NotJson,
    /// Any other broken rule.
    #[error("{0}")]
    Rule(&'static str),
}

impl Meter {
    /// The budget of one order.
    pub fn for_order() -> Self {
        Self { spent: 0, limit: FUEL }
    }

    /// No budget, for a user's own expressions on their own files.
    pub fn unlimited() -> Self {
        Self { spent: 0, limit: u64::MAX }
    }

    pub(crate) fn steps(&mut self, count: usize) -> Result<(), Fault> {
        self.spend((count as u64).saturating_mul(STEP))
    }

    pub(crate) fn bytes(&mut self, count: usize) -> Result<(), Fault> {
        self.spend(count as u64)
    }

    fn spend(&mut self, fuel: u64) -> Result<(), Fault> {
        self.spent = self.spent.saturating_add(fuel);
        if self.spent > self.limit { Err(Fault::OutOfFuel) } else { Ok(()) }
    }
}
