//! What the contract holds. Money is in millionths of a dollar, and times are in seconds.

use std::fmt;

use earnest_signed::{B256, Terms};
use serde::{Deserialize, Serialize};

use crate::abi;

/// As in `Escrow.sol`.
const CLAIM_MULTIPLE: u64 = 10;

/// What an escrow fixes for good when it is deployed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// The drand chain's hash.
    pub beacon: B256,
    /// Unix time of the beacon's round 1.
    pub beacon_genesis: u64,
    /// The time between rounds.
    pub beacon_period: u32,
    /// The least time from a deal's opening to its beacon round. At least 1.
    pub beacon_margin: u32,
    /// How long a closing deal waits for disputes. At least 1.
    pub dispute_window: u32,
    /// How long a bond takes to leave. Longer than the dispute window.
    pub unbond_delay: u32,
}

/// Where a deal is in its life. It only moves down this list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// The contract has never seen it.
    #[default]
    Unopened,
    /// It holds a deposit and takes orders.
    Open,
    /// Its dispute window has started.
    Closing,
    /// Its money has been credited to the parties.
    Settled,
}

/// A deal as the contract sees it. It stays readable after settlement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DealState {
    /// Where it is in its life.
    pub phase: Phase,
    /// The deposit with its top-ups, leaving out the premium.
    pub deposit: u64,
    /// Credited to the seller out of the deposit so far. Settlement raises it to `paid`.
    pub redeemed: u64,
    /// The highest running total that the seller has proved.
    pub owed: u64,
    /// Unix time from which it can be settled, and no fault can be filed. Zero until a window starts.
    pub window_ends: u64,
    /// Whether a ruling stands against the seller.
    pub faulted: bool,
    /// The seller's part of the deposit in all. Zero until settled.
    pub paid: u64,
    /// The buyer's part of the deposit. Zero until settled.
    pub refunded: u64,
    /// Paid to the buyer from the seller's bond. Zero until settled.
    pub slashed: u64,
}

/// A seller's bond. `reserved` and `unbonding` are separate parts of `total`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bond {
    /// All of it.
    pub total: u64,
    /// The penalties of the seller's unsettled deals.
    pub reserved: u64,
    /// What the seller has asked to take out.
    pub unbonding: u64,
    /// Unix time from which `unbonding` can be taken out.
    pub unbond_at: u64,
}

impl Bond {
    /// What a claim for a bad receipt on a stock rail would pay, for an order with this maximum price.
    pub fn claimable(&self, max_price: u64) -> u64 {
        max_price.saturating_mul(CLAIM_MULTIPLE).min(self.total.saturating_sub(self.reserved))
    }

    /// What a new deal can reserve.
    pub fn free(&self) -> u64 {
        self.total.saturating_sub(self.reserved).saturating_sub(self.unbonding)
    }
}

impl DealState {
    /// The state that `settle` would leave this deal in.
    pub fn once_settled(self, terms: &Terms) -> Self {
        let proved = self.owed.min(self.deposit).saturating_sub(self.redeemed);
        let (paid, slashed) = match self.faulted {
            true => (self.redeemed, terms.penalty),
            false => (self.redeemed + proved.min(terms.trancheCap), 0),
        };
        let refunded = self.deposit - paid;
        Self { phase: Phase::Settled, redeemed: paid, paid, refunded, slashed, ..self }
    }

    /// `None` if `deal` is not something that the contract could have returned.
    pub(crate) fn decode(deal: abi::Escrow::Deal) -> Option<Self> {
        let phase = *[Phase::Unopened, Phase::Open, Phase::Closing, Phase::Settled]
            .get(usize::from(deal.phase))?;
        let rest = deal.deposit.checked_sub(deal.redeemed)?;
        let (paid, refunded) = if phase == Phase::Settled { (deal.redeemed, rest) } else { (0, 0) };
        Some(Self {
            phase,
            deposit: deal.deposit,
            redeemed: deal.redeemed,
            owed: deal.owed,
            window_ends: deal.windowEnds.to(),
            faulted: deal.faulted,
            paid,
            refunded,
            slashed: deal.slashed,
        })
    }
}

impl From<abi::Escrow::Bond> for Bond {
    fn from(bond: abi::Escrow::Bond) -> Self {
        Self {
            total: bond.total,
            reserved: bond.reserved,
            unbonding: bond.unbonding,
            unbond_at: bond.unbondAt,
        }
    }
}

impl From<abi::Escrow::Params> for Params {
    fn from(params: abi::Escrow::Params) -> Self {
        Self {
            beacon: params.beacon,
            beacon_genesis: params.beaconGenesis,
            beacon_period: params.beaconPeriod,
            beacon_margin: params.beaconMargin,
            dispute_window: params.disputeWindow,
            unbond_delay: params.unbondDelay,
        }
    }
}

impl From<Params> for abi::Escrow::Params {
    fn from(params: Params) -> Self {
        Self {
            beacon: params.beacon,
            beaconGenesis: params.beacon_genesis,
            beaconPeriod: params.beacon_period,
            beaconMargin: params.beacon_margin,
            disputeWindow: params.dispute_window,
            unbondDelay: params.unbond_delay,
        }
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Unopened => "unopened",
            Self::Open => "open",
            Self::Closing => "closing",
            Self::Settled => "settled",
        })
    }
}
