//! A pool that the buyer made, whose items hide among the agent's requests.

use std::sync::Arc;

use earnest_evidence::{
    audit::MILLION,
    beacon::{Pulse, Randomness},
    pool::{self, Pool},
};
use earnest_money::Quote;
use earnest_signed::Audit;
use rand::{Rng, RngExt};

use super::{Challenge, Purpose, Shape, sizing, trial::Trial};
use crate::config::Ratio;

/// How many challenges in a row may stand beside requests of another shape before the pool is made anew.
const SHAPE_MISSES: u32 = 8;

/// How many requests a deal serves for each item of its screen before a new shape ends it. An agent
/// whose every request differs would otherwise pay for screens and little else.
const REQUESTS_PER_SCREENED: u64 = 20;

pub(super) struct PrivatePool {
    terms: Audit,
    pub(super) items: Arc<Pool>,
    pub(super) shape: Option<Shape>,
    /// The maximum price of every order.
    pub(super) max_price: u64,
    pub(super) challenge_rate: Ratio,
    pub(super) trial: Option<Trial>,
    shape_misses: u32,
    /// Whether the items no longer look like the agent's requests.
    outdated: bool,
}

impl PrivatePool {
    pub(super) fn new(
        terms: Audit,
        items: Pool,
        shape: Option<Shape>,
        max_price: u64,
        challenge_rate: Ratio,
    ) -> Self {
        let (items, trial) = (items.into(), None);
        Self {
            terms,
            items,
            shape,
            max_price,
            challenge_rate,
            trial,
            shape_misses: 0,
            outdated: false,
        }
    }

    pub(super) fn awaited_round(&self) -> Option<u64> {
        self.trial.is_none().then_some(self.terms.round)
    }

    pub(super) fn begin(&mut self, pulse: Pulse, randomness: &Randomness) {
        self.trial.get_or_insert_with(|| {
            Trial::new(&self.terms, pulse, randomness)
                .expect("the terms were checked before they were signed")
        });
    }

    pub(super) fn raise_max_price(&mut self, quote: &Quote, limit: u64) -> u64 {
        if quote.worst_case > self.max_price {
            self.max_price = sizing::round_up(quote, limit);
        }
        self.max_price
    }

    /// Every order is a challenge with the same chance, whenever it comes and whatever came before.
    pub(super) fn challenges_first(&self, rng: &mut impl Rng) -> bool {
        let Ratio(rate) = self.challenge_rate;
        self.trial.is_some() && rng.random_ratio(rate, rate + MILLION)
    }

    pub(super) fn challenge(&self, purpose: Purpose) -> Option<Challenge> {
        let index = self.trial.as_ref()?.index(purpose)?;
        let item = self.items.item(index)?;
        Some(Challenge { nonce: pool::nonce(item, index), item: item.clone() })
    }

    pub(super) fn wears_out(&self) -> bool {
        let runs_low = |trial: &Trial| trial.items_left() < self.terms.poolSize / 10;
        self.outdated || self.trial.as_ref().is_some_and(runs_low)
    }

    pub(super) fn compare_shape(&mut self, shape: Shape, requests: u64) {
        self.shape_misses = if self.shape == Some(shape) { 0 } else { self.shape_misses + 1 };
        let screened = self.trial.as_ref().map_or(0, |trial| trial.evidence().screened);
        self.outdated |= self.shape_misses >= SHAPE_MISSES
            && requests > REQUESTS_PER_SCREENED * u64::from(screened);
    }
}
