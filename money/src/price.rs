//! What a call costs: at worst before it runs, and exactly once its usage is attested.

use std::collections::BTreeMap;

use earnest_llm::{Ask, Usage};
use serde::Deserialize;

use crate::Usd;

/// Input tokens that an upstream may add to the body's own, for its template and tool instructions.
const HIDDEN_INPUT_TOKENS: u64 = 2048;

/// A model's price: flat, or by usage.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelPrice {
    /// The price of any one call.
    pub flat: Option<Usd>,
    /// The price by usage.
    pub rates: Option<Rates>,
    /// A surcharge on each call that switches on a feature billed apart from tokens, by its name.
    #[serde(default)]
    pub extras: BTreeMap<String, Usd>,
}

/// Dollars for a million tokens, and the model's own limits, which bound a call's price.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rates {
    /// Input.
    pub input: Usd,
    /// Output, reasoning included.
    pub output: Usd,
    /// Input read from a cache. The input rate by default.
    pub cache_read: Option<Usd>,
    /// Input written to a short-lived cache. The input rate by default.
    pub cache_write: Option<Usd>,
    /// Input written to a one-hour cache. The short-lived cache's rate by default.
    pub cache_write_1h: Option<Usd>,
    /// The most input that the model takes.
    pub max_input_tokens: u64,
    /// The most output that the model writes.
    pub max_output_tokens: u64,
}

/// The price of one call.
#[derive(Clone, Debug)]
pub struct Quote {
    /// What the body asks of a model, on an LLM API's route.
    pub ask: Option<Ask>,
    /// The most that the call can cost.
    pub worst_case: u64,
    fixed: u64,
    rates: Option<Rates>,
}

/// Why a model's price does not cover a request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoPrice {
    /// A feature that the upstream bills for has no price.
    #[error("the seller has no price for {0:?}")]
    Extra(String),
    /// The price depends on usage, and the reply would have none.
    #[error("this stream would carry no usage: set stream_options.include_usage")]
    NoUsage,
}

impl ModelPrice {
    /// Checks what its type cannot.
    pub fn check(&self) -> Result<(), &'static str> {
        if self.flat.is_some() == self.rates.is_some() {
            return Err("a model needs either `flat` or `rates`, and not both");
        }
        Ok(())
    }

    /// Prices a request whose body has `body_bytes`.
    pub fn quote(&self, ask: Ask, body_bytes: u64) -> Result<Quote, NoPrice> {
        let mut fixed = self.flat.unwrap_or_default().0.saturating_mul(ask.choices);
        for extra in &ask.extras {
            let surcharge = self.extras.get(extra).ok_or_else(|| NoPrice::Extra(extra.clone()))?;
            fixed = fixed.saturating_add(surcharge.0);
        }
        let by_usage = match &self.rates {
            Some(_) if !ask.reports_usage => return Err(NoPrice::NoUsage),
            Some(rates) => rates.worst_case(&ask, body_bytes),
            None => 0,
        };
        let worst_case = fixed.saturating_add(by_usage);
        Ok(Quote { ask: Some(ask), worst_case, fixed, rates: self.rates })
    }
}

impl Quote {
    /// For a call that asks no model.
    pub fn fixed(Usd(price): Usd) -> Self {
        Self { ask: None, worst_case: price, fixed: price, rates: None }
    }

    /// The model asked for. Empty on a route that is not an LLM API's.
    pub fn model(&self) -> &str {
        self.ask.as_ref().map_or("", |ask| &ask.model)
    }

    /// Whether every answer to the call costs the same.
    pub fn is_flat(&self) -> bool {
        self.rates.is_none()
    }

    /// The most tokens that each choice can have, if the request or the rates say.
    pub fn longest_output(&self) -> Option<u64> {
        let asked = self.ask.as_ref().and_then(|ask| ask.max_output);
        asked.into_iter().chain(self.rates.map(|rates| rates.max_output_tokens)).min()
    }

    /// The price of an answer, or `None` if that depends on usage and there is none.
    pub fn price(&self, usage: Option<Usage>) -> Option<u64> {
        match &self.rates {
            Some(rates) => Some(self.fixed.saturating_add(rates.price_rounded_up(usage?))),
            None => Some(self.fixed),
        }
    }
}

impl Rates {
    /// Plain input, cache reads, short cache writes, long cache writes.
    fn input_rates(&self) -> [Usd; 4] {
        let write = self.cache_write.unwrap_or(self.input);
        [
            self.input,
            self.cache_read.unwrap_or(self.input),
            write,
            self.cache_write_1h.unwrap_or(write),
        ]
    }

    fn price_rounded_up(&self, usage: Usage) -> u64 {
        let input = [usage.input, usage.cache_read, usage.cache_write, usage.cache_write_1h];
        cost_rounded_up(
            input.into_iter().zip(self.input_rates()).chain([(usage.output, self.output)]),
        )
    }

    /// A token of text takes at least a byte.
    fn worst_case(&self, ask: &Ask, body_bytes: u64) -> u64 {
        let input = if ask.expands { u64::MAX } else { body_bytes + HIDDEN_INPUT_TOKENS };
        let dearest = self.input_rates().into_iter().fold(self.input, Usd::max);
        let output = ask.max_output.unwrap_or(u64::MAX).min(self.max_output_tokens);
        cost_rounded_up([
            (input.min(self.max_input_tokens), dearest),
            (output.saturating_mul(ask.choices), self.output),
        ])
    }
}

fn cost_rounded_up(tokens_at_rates: impl IntoIterator<Item = (u64, Usd)>) -> u64 {
    let products = tokens_at_rates
        .into_iter()
        .map(|(tokens, Usd(rate))| u128::from(tokens) * u128::from(rate));
    products.fold(0, u128::saturating_add).div_ceil(1_000_000).try_into().unwrap_or(u64::MAX)
}
