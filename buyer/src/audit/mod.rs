//! What evidence a deal's money waits for.
//!
//! An [`Auditor`] draws a deal's challenges, grades them, and says when to release. Nothing outside
//! this module knows which kind of evidence a deal has. Nothing in it does I/O or reads a clock.

mod draft;
mod private_pool;
mod sizing;
mod trial;

use std::sync::Arc;

use earnest_evidence::{
    audit::{Finding, Outcome},
    beacon::{Pulse, Randomness},
    item::Item,
    pool::Pool,
};
use earnest_llm::Completion;
use earnest_money::Quote;
use earnest_signed::{Audit, B256};
use rand::Rng;

use self::private_pool::PrivatePool;
pub use self::trial::Evidence;
pub(crate) use self::{
    draft::{Draft, Plan, Questions, identity},
    sizing::Sums,
    trial::ScreenProgress,
};
use crate::config::Ratio;

/// Why an order is placed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Purpose {
    Request,
    Calibration,
    /// The item at this position from the front of the schedule.
    Screen(u32),
    /// The item at this position from the back.
    Audit(u32),
}

/// What an order is wanted for. An item is drawn only once it has room, so that none is skipped.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Wanted {
    Request,
    Calibration,
    Screen,
    Audit,
}

/// An item, and the nonce that gives the buyer only one try at it.
#[derive(Clone)]
pub(crate) struct Challenge {
    pub(crate) item: Item,
    pub(crate) nonce: B256,
}

/// A digest of what generated questions copy from a request.
pub(crate) type Shape = [u8; 32];

/// A deal's evidence of effort. With no pool, a verified receipt is all the evidence there is.
#[derive(Default)]
pub(crate) struct Auditor {
    pool: Option<PrivatePool>,
}

impl Auditor {
    /// For a pool of the buyer's own making. Every order has `max_price`, until a request needs more.
    pub(crate) fn of_private_pool(
        terms: Audit,
        pool: Pool,
        shape: Option<Shape>,
        max_price: u64,
        challenge_rate: Ratio,
    ) -> Self {
        Self { pool: Some(PrivatePool::new(terms, pool, shape, max_price, challenge_rate)) }
    }

    /// Whether the seller must pass a screen before it gets the agent's requests.
    pub(crate) fn screens(&self) -> bool {
        self.pool.is_some()
    }

    /// The beacon's round, until its pulse has ordered the pool.
    pub(crate) fn awaited_round(&self) -> Option<u64> {
        self.pool.as_ref()?.awaited_round()
    }

    /// Orders the pool by the round's verified `randomness`, and starts the bets.
    pub(crate) fn begin(&mut self, pulse: Pulse, randomness: &Randomness) {
        if let Some(pool) = &mut self.pool {
            pool.begin(pulse, randomness);
        }
    }

    /// Where the screen stands, once it has begun, and the maximum price of its orders.
    pub(crate) fn screen(&self) -> Option<(ScreenProgress, u64)> {
        let pool = self.pool.as_ref()?;
        Some((pool.trial.as_ref()?.screen_progress(), pool.max_price))
    }

    /// Whether challenges must not be told from requests, so that both are retried alike.
    pub(crate) fn hides_challenges(&self) -> bool {
        self.pool.is_some()
    }

    /// The maximum price for the next order, be it this request or a challenge that goes ahead of
    /// it. Where challenges are hidden it covers every item and every request so far, up to `limit`.
    pub(crate) fn max_price(&mut self, quote: &Quote, limit: u64) -> u64 {
        self.pool.as_mut().map_or(quote.worst_case, |pool| pool.raise_max_price(quote, limit))
    }

    /// Tosses a fresh coin for whether a challenge goes ahead of the waiting request.
    pub(crate) fn challenges_first(&self, rng: &mut impl Rng) -> bool {
        self.pool.as_ref().is_some_and(|pool| pool.challenges_first(rng))
    }

    /// Whether any challenges go out among the agent's requests.
    pub(crate) fn challenges_at_all(&self) -> bool {
        self.pool.as_ref().is_some_and(|pool| pool.challenge_rate > Ratio(0))
    }

    /// Says what an order is for, which for a challenge takes the next item.
    pub(crate) fn draw(&mut self, wanted: Wanted) -> Purpose {
        match (wanted, self.trial_mut()) {
            (Wanted::Request, _) => Purpose::Request,
            (Wanted::Calibration, _) => Purpose::Calibration,
            (Wanted::Screen, Some(trial)) => trial.draw_for_screen(),
            (Wanted::Audit, Some(trial)) => trial.draw_for_audit(),
            (_, None) => unreachable!("items are wanted only once the beacon has ordered them"),
        }
    }

    /// What an order for `purpose` asks, if it is a challenge.
    pub(crate) fn challenge(&self, purpose: Purpose) -> Option<Challenge> {
        self.pool.as_ref()?.challenge(purpose)
    }

    /// Takes a challenge's outcome, in any order, and says what the evidence now shows.
    pub(crate) fn record(&mut self, purpose: Purpose, outcome: Outcome) -> Finding {
        self.trial_mut().map_or(Finding::Nothing, |trial| trial.record(purpose, outcome))
    }

    /// Takes note of an item that the books show as drawn.
    pub(crate) fn restore(&mut self, purpose: Purpose, outcome: Option<Outcome>) {
        if let Some(trial) = self.trial_mut() {
            trial.restore(purpose, outcome);
        }
    }

    /// Whether a verified order for `purpose` is released with no further evidence.
    pub(crate) fn pays_at_once(&self, purpose: Purpose) -> bool {
        self.pool.is_none() || matches!(purpose, Purpose::Screen(_))
    }

    /// The number of challenges that showed a deficit, once they have.
    pub(crate) fn deficit(&self) -> Option<u32> {
        self.trial()?.deficit()
    }

    /// Whether the deal's premium has bought no evidence of effort yet.
    pub(crate) fn awaits_first_release(&self) -> bool {
        self.pool.is_some() && self.evidence().is_none_or(|evidence| evidence.releases == 0)
    }

    /// Whether no challenge is left, so that no order may be placed.
    pub(crate) fn is_used_up(&self) -> bool {
        self.trial().is_some_and(|trial| trial.items_left() == 0)
    }

    /// Whether the next deal should be prepared, since this one's challenges run low or look wrong.
    pub(crate) fn wears_out(&self) -> bool {
        self.pool.as_ref().is_some_and(PrivatePool::wears_out)
    }

    /// The shape that its challenges imitate, if they are generated.
    pub(crate) fn shape(&self) -> Option<Shape> {
        self.pool.as_ref()?.shape
    }

    /// Notes the shape of a request that a challenge went ahead of, after `requests` were answered.
    pub(crate) fn compare_shape(&mut self, shape: Shape, requests: u64) {
        if let Some(pool) = &mut self.pool {
            pool.compare_shape(shape, requests);
        }
    }

    /// Where the bets stand, once they have begun.
    pub(crate) fn evidence(&self) -> Option<Evidence> {
        self.trial().map(trial::Trial::evidence)
    }

    /// What a bundle about the challenges is made from, besides their purchases.
    pub(crate) fn exhibits(&self) -> Option<(Arc<Pool>, Pulse)> {
        Some((self.pool.as_ref()?.items.clone(), self.trial()?.pulse.clone()))
    }

    fn trial(&self) -> Option<&trial::Trial> {
        self.pool.as_ref()?.trial.as_ref()
    }

    fn trial_mut(&mut self) -> Option<&mut trial::Trial> {
        self.pool.as_mut()?.trial.as_mut()
    }
}

impl Purpose {
    /// Whether it is an item of the deal's pool, and so gets a grade.
    pub(crate) fn is_challenge(self) -> bool {
        matches!(self, Self::Screen(_) | Self::Audit(_))
    }
}

impl Challenge {
    /// The grade of a verified answer, which has no reply if it was cut off.
    pub(crate) fn grade(&self, reply: Option<&Completion>) -> Outcome {
        reply.map_or(Outcome::Missing, |reply| self.item.grade(reply))
    }
}
