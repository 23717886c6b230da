//! What can happen to a deal, and what it can call for.

use earnest_escrow::DealState;
use earnest_evidence::{
    audit::Outcome,
    beacon::{Pulse, Randomness},
};

use super::{Entry, Sale};
use crate::{
    audit::{Purpose, Shape},
    error::Stop,
};

/// Something that has happened to a deal.
#[derive(Clone, Debug)]
pub(crate) enum Event {
    /// It has been read from the books, after a restart.
    Resumed,
    /// It is on chain, and the seller has seen that.
    Opened,
    /// The beacon's round has come, and is in the books.
    BeaconCame(Pulse, Randomness),
    /// The seller has passed the screen.
    Screened,
    /// The books have an entry that could not take effect sooner: a top-up, or a release.
    Booked(Entry),

    /// The books have an order's verified receipt, and its grade if it is a challenge.
    Answered { number: u64, sale: Sale, grade: Option<Outcome> },
    /// An order has ended with no answer and no price.
    Unanswered { number: u64, purpose: Purpose },
    /// The seller has not said what became of an order, and nothing is to wait for it.
    Stalled { number: u64, purpose: Purpose },
    /// A challenge went ahead of a request of this shape.
    ChallengedBefore(Shape),
    /// The seller has this release.
    ReleaseDelivered(u64),

    /// The buyer wants no more of it.
    Retired,
    /// An order does not fit under the tranche cap, and nothing is on its way to make room.
    Filled,
    /// The seller has made it useless, in this way.
    CutShort(String),
    /// The seller did wrong, though not in a way that a notary could rule on.
    Misbehaved(Stop),
    /// The seller signed a receipt that fails.
    Defrauded(Stop),

    /// Some time has passed.
    Tick,
    /// The chain was read.
    ChainSeen(ChainView),
    /// No notary could be reached, after this reading of the chain.
    DisputeUnheard(ChainView),
    /// Every notary refused the evidence, or there is none to show.
    DisputeLost,
    /// The chain has settled it, and the buyer's money is back in its account.
    Withdrawn(DealState),
}

/// A deal on chain, read after the chain's clock showed `time`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ChainView {
    pub(crate) deal: DealState,
    pub(crate) time: u64,
}

/// What an event calls for. Its writes are made together, and its chores in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Write down an entry that has taken effect. Books that cannot be written then hold up nothing.
    Book(Entry),
    /// Write down a release of this running total, which takes effect once it is [`Event::Booked`].
    Release(u64),
    /// Stop buying from the seller.
    Stop(Stop),
    /// Count against the seller a deal that ended, for this reason, before it showed any effort.
    Strike(String),
    ClearStrikes,
    Do(Chore),
}

/// Work with the chain, a notary or the seller. One that fails is asked for again at a later tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Chore {
    ReadChain,
    /// Get a ruling on the fault, and file it.
    Dispute(ChainView),
    DeliverRelease,
    /// Close at once if the seller agrees to this total, and otherwise start the dispute window.
    Close {
        total: Option<u64>,
    },
    Settle,
    Withdraw(DealState),
}
