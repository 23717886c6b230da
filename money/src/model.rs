//! A model on sale: its price, and which requests that price covers.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use earnest_llm::{Api, Ask, CacheLife, Completion, Verifier};
use serde::Deserialize;

use crate::{Rates, Tier, Usd, millionths};

/// The one mode that is served with no multiplier, since it never costs the seller more.
const DISCOUNTED_MODE: &str = "flex";

/// A model's price: flat, or by usage.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelPrice {
    /// The price of any one call.
    pub flat: Option<Usd>,
    /// The most input that a flat price covers.
    pub max_input_tokens: Option<u64>,
    /// The most output that it covers, for each choice.
    pub max_output_tokens: Option<u64>,
    /// Whether those two are the model's own limits, so that no request can pass them.
    #[serde(default)]
    pub enforced_upstream: bool,
    /// The price by usage.
    pub rates: Option<Rates>,
    /// Whether the upstream may write, and bill, more tokens than a request limits it to.
    #[serde(default)]
    pub ignores_output_limit: bool,
    /// Other rates, for long inputs.
    #[serde(default)]
    pub tiers: Vec<Tier>,
    /// What the rates are multiplied by in each mode, such as `priority`.
    #[serde(default)]
    pub multipliers: BTreeMap<String, Multiplier>,
    /// The price of each use of a tool that the provider runs.
    #[serde(default)]
    pub uses: BTreeMap<String, Usd>,
    /// The most uses of a tool that are billed when the request sets no limit.
    pub max_uses: Option<u64>,
    /// A surcharge on each call that has a feature, by its name.
    #[serde(default)]
    pub extras: BTreeMap<String, Usd>,
    /// Other names that a reply may give this model. `*` is any.
    #[serde(default)]
    pub answers_as: Vec<String>,
}

/// A factor in millionths, written as a decimal in quotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Multiplier(pub u64);

/// The features that an upstream takes at no charge, beyond those that are known to be safe. `*` is all.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Allowed(BTreeSet<String>);

/// Why a model's price does not cover a request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoPrice {
    /// The request has features that could cost the seller money, or reach into its account.
    #[error(
        "the seller's manifest neither allows nor prices {}; leave that out of the request, or ask the seller to add it",
        quoted(.0)
    )]
    Features(Vec<String>),
    /// The price depends on usage, and the reply would have none.
    #[error("this stream would carry no usage: set stream_options.include_usage")]
    NoUsage,
    /// The request could take more input than a flat price covers.
    #[error(
        "the flat price covers {0} tokens of input, so the body may have at most that many bytes, and no image, \
         file, hosted tool or stored state"
    )]
    InputOverFlat(u64),
    /// It could take more output.
    #[error("the flat price covers {0} tokens of output; limit the output to at most that")]
    OutputOverFlat(u64),
    /// The model has no price for output.
    #[error("this model is sold only for embeddings")]
    OnlyEmbeddings,
}

impl ModelPrice {
    /// Checks what its type cannot.
    pub fn check(&self, verifier: Verifier) -> Result<(), String> {
        let limits = [self.max_input_tokens, self.max_output_tokens];
        let has_flat_settings = limits != [None; 2] || self.enforced_upstream;
        let has_rate_settings =
            !(self.tiers.is_empty() && self.multipliers.is_empty() && self.uses.is_empty())
                || self.max_uses.is_some()
                || self.ignores_output_limit;
        let has_newer_rates =
            self.rates.is_some_and(|it| it.output.is_none() || it.cache_write_12h.is_some());
        let is_newer = has_flat_settings
            || has_rate_settings
            || has_newer_rates
            || !self.answers_as.is_empty();
        let problem = match (self.flat, &self.rates) {
            (Some(_), Some(_)) | (None, None) => {
                "a model needs either `flat` or `rates`, and not both"
            }
            _ if verifier == Verifier::V1 && is_newer => {
                "this model has settings that need `verifier = 2`"
            }
            (Some(_), _) if verifier != Verifier::V1 && limits.contains(&None) => {
                "a flat price needs `max_input_tokens` and `max_output_tokens`, or one call could cost you any amount"
            }
            (Some(_), _) if has_rate_settings => {
                "`tiers`, `multipliers`, `uses` and `ignores_output_limit` go with `rates`; a flat price has `extras`"
            }
            (_, Some(_)) if has_flat_settings => "a model with `rates` has its limits among them",
            (_, Some(rates)) if rates.output.is_some() != rates.max_output_tokens.is_some() => {
                "`rates` need both `output` and `max_output_tokens`, or for embeddings neither"
            }
            (_, Some(rates)) if !self.tiers.iter().all(|tier| rates.is_matched_by(tier)) => {
                "a tier must state exactly the rates that `rates` states"
            }
            _ => match self
                .uses
                .keys()
                .find(|tool| !Completion::COUNTED_TOOLS.contains(&tool.as_str()))
            {
                Some(tool) => {
                    return Err(format!(
                        "no reply counts the uses of {tool:?}, so price it in `extras`"
                    ));
                }
                None => return Ok(()),
            },
        };
        Err(problem.into())
    }

    /// Whether a reply that names the model `given` is from this one, which is sold as `sold`.
    /// A name counts for its dated snapshots too.
    pub fn is_named(&self, sold: &str, given: &str) -> bool {
        let is_date = |suffix: &str| {
            let shape = suffix.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
            ["", "-00000000", "-0000-00-00"].iter().any(|date| date.bytes().eq(shape.clone()))
        };
        let mut names = self.answers_as.iter().map(String::as_str).chain([sold]);
        names.any(|name| name == "*" || given.strip_prefix(name).is_some_and(is_date))
    }

    /// Checks that the price covers all that `ask` could use.
    pub(crate) fn check_covers(
        &self,
        ask: &Ask,
        body_bytes: u64,
        allowed: &Allowed,
    ) -> Result<(), NoPrice> {
        allowed.check(ask, Some(self))?;
        match (&self.rates, self.max_input_tokens.zip(self.max_output_tokens)) {
            (Some(rates), _) if rates.output.is_none() && ask.api != Api::Embeddings => {
                Err(NoPrice::OnlyEmbeddings)
            }
            (Some(_), _) if !ask.reports_usage => Err(NoPrice::NoUsage),
            (_, Some(_)) if self.enforced_upstream => Ok(()),
            // A token of text takes at least a byte.
            (_, Some((input, _))) if ask.expands || body_bytes > input => {
                Err(NoPrice::InputOverFlat(input))
            }
            (_, Some((_, output)))
                if ask.api != Api::Embeddings
                    && ask.max_output.is_none_or(|asked| asked > output) =>
            {
                Err(NoPrice::OutputOverFlat(output))
            }
            _ => Ok(()),
        }
    }
}

impl Allowed {
    /// Whether it names nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Checks that each of a request's features is allowed here, or has a price for its `model`.
    pub fn check(&self, ask: &Ask, model: Option<&ModelPrice>) -> Result<(), NoPrice> {
        let has = |priced: fn(&ModelPrice, &str) -> bool, name: &str| {
            model.is_some_and(|model| priced(model, name))
        };
        let tools = ask
            .hosted_tools
            .keys()
            .filter(|tool| !has(|model, tool| model.uses.contains_key(tool), tool));
        let modes = ask.modes.values().filter(|&mode| {
            mode != DISCOUNTED_MODE
                && !has(|model, mode| model.multipliers.contains_key(mode), mode)
        });
        let rates = model.and_then(|model| model.rates);
        let lives =
            ask.cache_lives.iter().filter(|&&life| rates.is_some_and(|rates| !rates.covers(life)));
        let lives = lives.map(|life| match life {
            CacheLife::OneHour => "cache_write_1h",
            CacheLife::TwelveHours => "cache_write_12h",
        });

        let wanted = ask.features.iter().chain(tools).chain(modes).map(String::as_str);
        let wanted = wanted
            .filter(|name| !has(|model, name| model.extras.contains_key(name), name))
            .chain(lives);
        let refused: BTreeSet<_> =
            wanted.filter(|&name| !self.0.contains(name) && !self.0.contains("*")).collect();
        if refused.is_empty() {
            Ok(())
        } else {
            Err(NoPrice::Features(refused.into_iter().map(Into::into).collect()))
        }
    }
}

impl Multiplier {
    pub(crate) const ONE: Self = Self(1_000_000);
}

impl fmt::Display for Multiplier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimal = format!("{}.{:06}", self.0 / Self::ONE.0, self.0 % Self::ONE.0);
        f.write_str(decimal.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl TryFrom<String> for Multiplier {
    type Error = crate::InvalidDecimal;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        millionths(&text).map(Self)
    }
}

fn quoted(names: &[String]) -> String {
    names.iter().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", ")
}
