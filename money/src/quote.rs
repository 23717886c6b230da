//! What a call costs: at worst before it runs, and exactly once its usage is attested.

use std::{collections::BTreeSet, sync::Arc};

use earnest_llm::{Api, Ask, Completion, Verifier};

use crate::{Allowed, ModelPrice, Multiplier, NoPrice, Rates, Usd, rates::Cost};

/// Input tokens that an upstream may add to the body's own, for its template and tool instructions.
const HIDDEN_INPUT_TOKENS: u64 = 2048;

/// The most uses of a tool that are billed, when neither the request nor the manifest says.
const MAX_USES: u64 = 20;

/// The price of one call.
#[derive(Clone, Debug)]
pub struct Quote {
    /// What the body asks of a model, on an LLM API's route.
    pub ask: Option<Ask>,
    /// The most that the call can cost.
    pub worst_case: u64,
    fixed: u64,
    model: Option<Arc<ModelPrice>>,
    verifier: Verifier,
}

impl Quote {
    /// For a call that asks no model.
    pub fn fixed(Usd(price): Usd) -> Self {
        Self {
            ask: None,
            worst_case: price,
            fixed: price,
            model: None,
            verifier: Verifier::default(),
        }
    }

    /// For a request to `model` whose body has `body_bytes`, if the price covers it.
    pub fn of_model(
        model: &Arc<ModelPrice>,
        ask: Ask,
        body_bytes: u64,
        allowed: &Allowed,
        verifier: Verifier,
    ) -> Result<Self, NoPrice> {
        model.check_covers(&ask, body_bytes, allowed)?;
        let features: BTreeSet<_> =
            ask.features.iter().chain(ask.hosted_tools.keys()).chain(ask.modes.values()).collect();
        let surcharges = features.into_iter().filter_map(|name| model.extras.get(name));
        let flat = model.flat.unwrap_or_default().0.saturating_mul(ask.choices);
        let fixed = surcharges.fold(flat, |sum, Usd(more)| sum.saturating_add(*more));
        let by_usage = model.rates.map_or(0, |rates| worst_usage(model, &rates, &ask, body_bytes));
        let worst_case = fixed.saturating_add(by_usage);
        Ok(Self { ask: Some(ask), worst_case, fixed, model: Some(model.clone()), verifier })
    }

    /// The model asked for. Empty on a route that is not an LLM API's.
    pub fn model(&self) -> &str {
        self.ask.as_ref().map_or("", |ask| &ask.model)
    }

    /// Whether every answer to the call costs the same.
    pub fn is_flat(&self) -> bool {
        self.rates().is_none()
    }

    /// The most tokens that each choice can have, if the request or the manifest says.
    pub fn longest_output(&self) -> Option<u64> {
        let asked = self.ask.as_ref().and_then(|ask| ask.max_output);
        let stated = self
            .model
            .as_ref()
            .and_then(|model| model.max_output_tokens.or(model.rates?.max_output_tokens));
        asked.into_iter().chain(stated).min()
    }

    /// Whether a reply that gives its model this name is an answer to the call.
    pub fn is_answered_by(&self, name: &str) -> bool {
        self.verifier == Verifier::V1
            || self.model.as_ref().is_none_or(|model| model.is_named(self.model(), name))
    }

    /// The price of an answer, or `None` if that depends on usage and there is none.
    pub fn price(&self, reply: Option<&Completion>) -> Option<u64> {
        let Some(((model, ask), rates)) =
            self.model.as_ref().zip(self.ask.as_ref()).zip(self.rates())
        else {
            return Some(self.fixed);
        };
        let reply = reply.filter(|reply| !reply.passes.is_empty())?;
        let passes = reply.passes.iter().map(|usage| rates.cost(&model.tiers, usage));
        let tokens =
            rounded_up(passes.fold(0, Cost::saturating_add), multipliers(model, ask, reply));
        let uses = cost_of_uses(model, ask, |tool| reply.uses_of(tool));
        let price = self.fixed.saturating_add(tokens).saturating_add(uses);
        Some(if self.verifier == Verifier::V1 { price } else { price.min(self.worst_case) })
    }

    fn rates(&self) -> Option<&Rates> {
        self.model.as_ref()?.rates.as_ref()
    }
}

fn worst_usage(model: &ModelPrice, rates: &Rates, ask: &Ask, body_bytes: u64) -> u64 {
    let texts = if ask.api == Api::Embeddings { ask.choices } else { 1 };
    let context = rates.max_input_tokens.saturating_mul(texts);
    // A token of text takes at least a byte.
    let sent = (body_bytes + HIDDEN_INPUT_TOKENS).min(context);
    // The provider bills the prompt again after each use of one of its tools.
    let uses = ask.hosted_tools.values().map(|&most| most_uses(model, most));
    let again = sent.saturating_mul(uses.fold(0, u64::saturating_add));
    let input = if ask.expands { context.saturating_add(again) } else { sent };
    let longest = rates.max_output_tokens.unwrap_or(0);
    let asked = ask.max_output.filter(|_| !model.ignores_output_limit);
    let output = asked.map_or(longest, |asked| asked.min(longest)).saturating_mul(ask.choices);
    let summary = if ask.compacts { rates.worst_cost(&model.tiers, input, longest) } else { 0 };
    let cost = rates.worst_cost(&model.tiers, input, output).saturating_add(summary);
    // The provider may serve a discounted call at its usual rates.
    let dearer = ask
        .modes
        .values()
        .filter_map(|mode| model.multipliers.get(mode))
        .map(|it| Multiplier::ONE.max(*it));
    rounded_up(cost, dearer).saturating_add(cost_of_uses(model, ask, |_| u64::MAX))
}

/// A call is billed as the provider says that it was served, but never in a dearer mode than it asked for.
fn multipliers<'a>(
    model: &'a ModelPrice,
    ask: &'a Ask,
    reply: &'a Completion,
) -> impl Iterator<Item = Multiplier> + 'a {
    let of = |mode: Option<&String>| {
        mode.and_then(|mode| model.multipliers.get(mode)).copied().unwrap_or(Multiplier::ONE)
    };
    let fields: BTreeSet<_> = ask.modes.keys().chain(reply.modes.keys()).collect();
    fields.into_iter().map(move |field| {
        let asked = ask.modes.get(field);
        // OpenAI's reply gives `fast` its older name.
        let is_renamed =
            |served: &&String| *served == "priority" && asked.is_some_and(|it| it == "fast");
        of(reply.modes.get(field).filter(|served| !is_renamed(served)).or(asked))
            .min(of(asked).max(Multiplier::ONE))
    })
}

/// Each tool is billed for what it was `used`, up to the request's limit on that.
fn cost_of_uses(model: &ModelPrice, ask: &Ask, used: impl Fn(&str) -> u64) -> u64 {
    let each = ask.hosted_tools.iter().filter_map(|(tool, most)| {
        Some(model.uses.get(tool)?.0.saturating_mul(used(tool).min(most_uses(model, *most))))
    });
    each.fold(0, u64::saturating_add)
}

fn most_uses(model: &ModelPrice, asked: Option<u64>) -> u64 {
    asked.or(model.max_uses).unwrap_or(MAX_USES)
}

fn rounded_up(cost: Cost, multipliers: impl Iterator<Item = Multiplier>) -> u64 {
    const MILLION: Cost = 1_000_000;
    let cost = multipliers
        .fold(cost, |cost, Multiplier(by)| cost.saturating_mul(by.into()).div_ceil(MILLION));
    cost.div_ceil(MILLION).try_into().unwrap_or(u64::MAX)
}
