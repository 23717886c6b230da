//! What a call costs: at worst before it runs, and exactly once its usage is attested.

use std::collections::BTreeMap;

use alloy_primitives::B256;
use earnest_leg::MAX_RESPONSE;
use serde::Deserialize;

use crate::{
    Call, Manifest, Usd,
    api::{Api, Ask, InvalidRequest, Usage},
    call::is_printable,
    graph::{Allowance, Run},
    manifest::Route,
};

/// Input tokens that an upstream may add to the body's own, for its template and tool instructions.
const HIDDEN_INPUT_TOKENS: u64 = 2048;

/// Generous guesses at what a reply takes for each token: as text, as an event of its own, and for
/// each log probability.
const TOKEN_BYTES: u64 = 16;
const EVENT_BYTES: u64 = 400;
const LOGPROB_BYTES: u64 = 150;

/// The most that a model is taken to write, when neither the request nor its rates say.
const LONGEST_OUTPUT_TOKENS: u64 = 128_000;

/// A model's price: flat, or by usage.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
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

/// A call that the manifest serves, and its price.
#[derive(Clone, Debug)]
pub struct Quote {
    /// What the body asks of a model, on an LLM API's route.
    pub ask: Option<Ask>,
    /// The most that the call can cost.
    pub worst_case: u64,
    fixed: u64,
    rates: Option<Rates>,
}

/// Why a manifest does not serve a call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unserved {
    /// No route has this method and path.
    #[error("the seller has no route for {0} {1}")]
    Route(String, String),
    /// The call has a header that its route does not pass.
    #[error("the header {0:?} does not pass on this route, or is not plain ASCII")]
    Header(String),
    /// The body is over the manifest's limit.
    #[error("the body is larger than the seller's limit of {0} bytes")]
    TooLarge(usize),
    /// The body is not a request.
    #[error(transparent)]
    Invalid(#[from] InvalidRequest),
    /// The model has no price.
    #[error("the seller does not sell the model {0:?}; it sells {1:?}")]
    Model(String, Vec<String>),
    /// A feature that the upstream bills for has no price.
    #[error("the seller has no price for {0:?}")]
    Extra(String),
    /// The price depends on usage, and the reply would have none.
    #[error("this stream would carry no usage: set stream_options.include_usage")]
    NoUsage,
    /// The reply could be too long to prove, and what came of it would be free.
    #[error("with this many choices or log probabilities, limit the output to {0} tokens")]
    ReplyTooLong(u64),
    /// The body names something in the seller's account, on a route that cannot tell whose it is.
    #[error("{0:?} names something stored, which this route does not take")]
    Stored(String),
}

impl Manifest {
    /// Prices a call, if the manifest serves it.
    pub fn quote(&self, call: &Call) -> Result<Quote, Unserved> {
        let (quote, route) = self.price(call)?;
        quote.check_reply_fits()?;
        // A request that the graph's first nodes cannot use is refused before it is ordered.
        if let Some(graph) = route.graph() {
            Run::start(self, graph, call, B256::ZERO, Allowance::default())
                .map_err(|failure| InvalidRequest::Graph(failure.to_string()))?;
        }
        Ok(quote)
    }

    pub(crate) fn price(&self, call: &Call) -> Result<(Quote, &Route), Unserved> {
        let document = self.document();
        let route = document
            .route(&call.method, &call.path)
            .ok_or_else(|| Unserved::Route(call.method.clone(), call.path.clone()))?;
        if let Some((name, _)) =
            call.headers.iter().find(|(name, value)| !route.passes(name) || !is_printable(value))
        {
            return Err(Unserved::Header(name.clone()));
        }
        if call.body.len() > document.limits.request_bytes {
            return Err(Unserved::TooLarge(document.limits.request_bytes));
        }
        let quote = match route.api() {
            Some(api) => self.quote_model(api, &call.body)?,
            None => {
                if route.forward.is_some() {
                    check_nothing_stored(call)?;
                }
                let Usd(fixed) = route.price.unwrap_or_default();
                Quote { ask: None, worst_case: fixed, fixed, rates: None }
            }
        };
        Ok((quote, route))
    }

    fn quote_model(&self, api: Api, body: &[u8]) -> Result<Quote, Unserved> {
        let ask = Ask::read(api, body)?;
        let model = self.document().model(&ask.model).ok_or_else(|| {
            Unserved::Model(
                ask.model.clone(),
                self.document().models().take(20).map(|(name, _)| name.into()).collect(),
            )
        })?;
        let mut fixed = model.flat.unwrap_or_default().0.saturating_mul(ask.choices);
        for extra in &ask.extras {
            let surcharge =
                model.extras.get(extra).ok_or_else(|| Unserved::Extra(extra.clone()))?;
            fixed = fixed.saturating_add(surcharge.0);
        }
        let by_usage = match &model.rates {
            Some(_) if !ask.reports_usage => return Err(Unserved::NoUsage),
            Some(rates) => rates.worst_case(&ask, body.len() as u64),
            None => 0,
        };
        Ok(Quote {
            ask: Some(ask),
            worst_case: fixed.saturating_add(by_usage),
            fixed,
            rates: model.rates,
        })
    }
}

impl Quote {
    /// The model asked for. Empty on a route that is not an LLM API's.
    pub fn model(&self) -> &str {
        self.ask.as_ref().map_or("", |ask| &ask.model)
    }

    /// Whether every answer to the call costs the same.
    pub fn is_flat(&self) -> bool {
        self.rates.is_none()
    }

    /// Choices and logprobs can multiply the size of a reply by thousands.
    fn check_reply_fits(&self) -> Result<(), Unserved> {
        let Some(ask) = self.ask.as_ref().filter(|ask| ask.choices > 1 || ask.logprobs > 0) else {
            return Ok(());
        };
        let token = if ask.streamed { EVENT_BYTES } else { TOKEN_BYTES };
        let token = ask.logprobs.saturating_mul(LOGPROB_BYTES).saturating_add(token);
        let room = MAX_RESPONSE as u64 / token / ask.choices;
        let limits = ask.max_output.into_iter().chain(self.rates.map(|it| it.max_output_tokens));
        match limits.min().unwrap_or(LONGEST_OUTPUT_TOKENS) {
            longest if longest > room => Err(Unserved::ReplyTooLong(room)),
            _ => Ok(()),
        }
    }

    /// The price of an answer, or `None` if that depends on usage and there is none.
    pub fn price(&self, usage: Option<Usage>) -> Option<u64> {
        match &self.rates {
            Some(rates) => Some(self.fixed.saturating_add(rates.price_rounded_up(usage?))),
            None => Some(self.fixed),
        }
    }
}

impl Model {
    pub(crate) fn check(&self) -> Result<(), &'static str> {
        if self.flat.is_some() == self.rates.is_some() {
            return Err("a model needs either `flat` or `rates`, and not both");
        }
        Ok(())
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

/// A path below an LLM API's, such as the one that counts tokens, takes that API's bodies.
fn check_nothing_stored(call: &Call) -> Result<(), Unserved> {
    let is_below =
        |api: &Api| call.path.strip_prefix(api.path()).is_some_and(|rest| rest.starts_with('/'));
    let Some(api) = Api::ALL.into_iter().find(is_below).filter(|_| !call.body.is_empty()) else {
        return Ok(());
    };
    Ask::read(api, &call.body)?.stored.pop_first().map_or(Ok(()), |id| Err(Unserved::Stored(id)))
}

fn cost_rounded_up(tokens_at_rates: impl IntoIterator<Item = (u64, Usd)>) -> u64 {
    let products = tokens_at_rates
        .into_iter()
        .map(|(tokens, Usd(rate))| u128::from(tokens) * u128::from(rate));
    products.fold(0, u128::saturating_add).div_ceil(1_000_000).try_into().unwrap_or(u64::MAX)
}
