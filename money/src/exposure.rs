//! The rule by which a deal takes one more order. Buyer and seller each apply it to their own sums.

/// What a deal's orders have come to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Exposure {
    /// The prices of those that were answered.
    pub billed: u64,
    /// The maximum prices of those that have not ended.
    pub reserved: u64,
    /// The running total that the buyer has let the seller have.
    pub released: u64,
}

/// The limit that one more order would pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Overrun {
    /// Too much would be unreleased.
    #[error("the order does not fit under the tranche cap")]
    TrancheCap,
    /// More could be owed than the escrow holds.
    #[error("the order does not fit in the deposit")]
    Deposit,
}

impl Exposure {
    /// The most that the seller can come to be owed for the orders so far.
    pub fn most_owed(self) -> u64 {
        self.billed.saturating_add(self.reserved)
    }

    /// Checks that an order of up to `max_price` fits beside the others.
    pub fn admits(self, max_price: u64, tranche_cap: u64, deposit: u64) -> Result<(), Overrun> {
        let most_owed = self.most_owed().saturating_add(max_price);
        if most_owed.saturating_sub(self.released) > tranche_cap {
            Err(Overrun::TrancheCap)
        } else if most_owed > deposit {
            Err(Overrun::Deposit)
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_frees_room_under_the_cap_and_none_in_the_deposit() {
        let exposure = Exposure { billed: 50, reserved: 10, released: 40 };
        for (max_price, cap, deposit, fit) in [
            (10, 30, 70, Ok(())),
            (11, 30, 100, Err(Overrun::TrancheCap)),
            (11, 100, 70, Err(Overrun::Deposit)),
            (u64::MAX, u64::MAX, u64::MAX - 1, Err(Overrun::Deposit)),
        ] {
            assert_eq!(exposure.admits(max_price, cap, deposit), fit, "{max_price}");
        }
    }
}
