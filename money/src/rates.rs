//! What tokens cost.

use earnest_llm::{CacheLife, Usage};
use serde::Deserialize;

use crate::Usd;

/// Dollars for a million tokens, and the model's own limits, which bound a call's price.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rates {
    /// Input.
    pub input: Usd,
    /// Output, reasoning included. A model for embeddings has none.
    pub output: Option<Usd>,
    /// Input read from a cache. The input rate by default.
    pub cache_read: Option<Usd>,
    /// Input written to a short-lived cache. The input rate by default.
    pub cache_write: Option<Usd>,
    /// Input written to a one-hour cache.
    pub cache_write_1h: Option<Usd>,
    /// Input written to a twelve-hour cache.
    pub cache_write_12h: Option<Usd>,
    /// The most input that the model takes.
    pub max_input_tokens: u64,
    /// The most output that the model writes.
    pub max_output_tokens: Option<u64>,
}

/// The rates for all of a pass whose input is long. It states those that the model's [`Rates`] state.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tier {
    above_input_tokens: u64,
    input: Usd,
    output: Option<Usd>,
    cache_read: Option<Usd>,
    cache_write: Option<Usd>,
    cache_write_1h: Option<Usd>,
    cache_write_12h: Option<Usd>,
}

/// Tokens times their rates: millionths of a millionth of a dollar.
pub(crate) type Cost = u128;

impl Rates {
    /// Whether a request may ask for this life. A seller that prices cache writes must price it too.
    pub(crate) fn covers(&self, life: CacheLife) -> bool {
        let rate = match life {
            CacheLife::OneHour => self.cache_write_1h,
            CacheLife::TwelveHours => self.cache_write_12h,
        };
        rate.is_some() || self.cache_write.is_none()
    }

    /// What one pass costs, at the highest of `tiers` that its input reaches.
    pub(crate) fn cost(&self, tiers: &[Tier], usage: &Usage) -> Cost {
        let reached = tiers.iter().filter(|tier| usage.all_input() > tier.above_input_tokens);
        let rates =
            reached.max_by_key(|tier| tier.above_input_tokens).map_or(*self, |tier| self.at(tier));
        let input = [
            usage.input,
            usage.cache_read,
            usage.cache_write,
            usage.cache_write_1h,
            usage.cache_write_12h,
        ];
        cost(
            input
                .into_iter()
                .zip(rates.of_input())
                .chain([(usage.output, rates.output.unwrap_or_default())]),
        )
    }

    /// The most that a pass of up to so many tokens can cost.
    pub(crate) fn worst_cost(&self, tiers: &[Tier], input: u64, output: u64) -> Cost {
        let reached = tiers.iter().filter(|tier| input > tier.above_input_tokens);
        let at_worst = |rates: Self| {
            let dearest = rates.of_input().into_iter().fold(rates.input, Usd::max);
            cost([(input, dearest), (output, rates.output.unwrap_or_default())])
        };
        reached.map(|tier| at_worst(self.at(tier))).fold(at_worst(*self), Cost::max)
    }

    /// Whether `tier` leaves out none of these rates, and adds none.
    pub(crate) fn is_matched_by(&self, tier: &Tier) -> bool {
        let stated = |it: &Self| {
            [it.output, it.cache_read, it.cache_write, it.cache_write_1h, it.cache_write_12h]
                .map(|rate| rate.is_some())
        };
        stated(self) == stated(&self.at(tier))
    }

    fn at(&self, tier: &Tier) -> Self {
        let Tier {
            input, output, cache_read, cache_write, cache_write_1h, cache_write_12h, ..
        } = *tier;
        Self { input, output, cache_read, cache_write, cache_write_1h, cache_write_12h, ..*self }
    }

    /// Plain input, cache reads, and cache writes of each life.
    fn of_input(&self) -> [Usd; 5] {
        let write = self.cache_write.unwrap_or(self.input);
        let [hour, half_day] =
            [self.cache_write_1h, self.cache_write_12h].map(|rate| rate.unwrap_or(write));
        [self.input, self.cache_read.unwrap_or(self.input), write, hour, half_day]
    }
}

fn cost(tokens_at_rates: impl IntoIterator<Item = (u64, Usd)>) -> Cost {
    let products = tokens_at_rates
        .into_iter()
        .map(|(tokens, Usd(rate))| Cost::from(tokens) * Cost::from(rate));
    products.fold(0, Cost::saturating_add)
}
