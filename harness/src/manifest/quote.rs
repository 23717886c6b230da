//! Whether a manifest serves a call, and at what price.

use earnest_leg::MAX_RESPONSE;
use earnest_llm::{Api, Ask, Call, InvalidRequest, Verifier, headers::is_printable};
use earnest_money::{Allowed, NoPrice, Quote};
use earnest_signed::B256;

use super::{Manifest, Route};
use crate::graph::{Allowance, Run};

/// The most that a model is taken to write, when neither the request nor its rates say.
const LONGEST_OUTPUT_TOKENS: u64 = 128_000;

/// The most that the headers of a call may take. With its own, a leg has room for 16,000 bytes.
const MAX_HEADER_BYTES: usize = 14_000;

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
    /// The headers that pass are too long.
    #[error("the headers that go to the upstream are longer than {MAX_HEADER_BYTES} bytes")]
    HeadersTooLarge,
    /// The body is not a request.
    #[error(transparent)]
    Invalid(#[from] InvalidRequest),
    /// The model has no price.
    #[error("the seller does not sell the model {0:?}; it sells {1:?}")]
    Model(String, Vec<String>),
    /// The model's price does not cover the request.
    #[error(transparent)]
    NoPrice(#[from] NoPrice),
    /// The reply could be too long to prove, and what came of it would be free.
    #[error("with this many choices or log probabilities, limit the output to {0} tokens")]
    ReplyTooLong(u64),
    /// The same, for embeddings.
    #[error("the reply could be too long to prove; send at most {0} texts, or ask for base64")]
    TooManyTexts(u64),
    /// The reply could be too long to prove, for all that it would repeat of the request.
    #[error(
        "the reply would repeat {0} bytes of the request's tools and instructions; shorten them"
    )]
    EchoTooLong(u64),
    /// The body names something in the seller's account, on a route that cannot tell whose it is.
    #[error("{0:?} names something stored, which this route does not take")]
    Stored(String),
}

impl Unserved {
    /// The request's features that the manifest neither allows nor prices.
    pub fn features(&self) -> &[String] {
        match self {
            Self::NoPrice(NoPrice::Features(names)) => names,
            _ => &[],
        }
    }
}

impl Manifest {
    /// Prices a call, if the manifest serves it.
    pub fn quote(&self, call: &Call) -> Result<Quote, Unserved> {
        let (quote, route) = self.price(call)?;
        check_reply_fits(&quote)?;
        if call.headers.iter().map(|(name, value)| name.len() + value.len() + 8).sum::<usize>()
            > MAX_HEADER_BYTES
        {
            return Err(Unserved::HeadersTooLarge);
        }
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
        let allowed = route.forward.as_ref().map(|name| &document.upstreams[name].allow);
        let quote = match (route.api(), allowed) {
            (Some(api), Some(allowed)) => self.quote_model(api, &call.body, allowed)?,
            (_, allowed) => {
                allowed.map_or(Ok(()), |allowed| self.check_below_api(call, allowed))?;
                Quote::fixed(route.price.unwrap_or_default())
            }
        };
        Ok((quote, route))
    }

    fn quote_model(&self, api: Api, body: &[u8], allowed: &Allowed) -> Result<Quote, Unserved> {
        let document = self.document();
        let ask = Ask::read_under(document.verifier(), api, body)?;
        let model = document.model(&ask.model).ok_or_else(|| {
            Unserved::Model(
                ask.model.clone(),
                document.models().take(20).map(|(name, _)| name.into()).collect(),
            )
        })?;
        Ok(Quote::of_model(model, ask, body.len() as u64, allowed, document.verifier())?)
    }

    /// A route below an LLM API's, such as the one that counts tokens, takes that API's bodies.
    fn check_below_api(&self, call: &Call, allowed: &Allowed) -> Result<(), Unserved> {
        let document = self.document();
        let Some(api) = Api::above(&call.path).filter(|_| !call.body.is_empty()) else {
            return Ok(());
        };
        let ask = Ask::read_under(document.verifier(), api, &call.body)?;
        if let Some(id) = ask.stored.first() {
            return Err(Unserved::Stored(id.clone()));
        }
        match document.verifier() {
            Verifier::V1 => Ok(()),
            Verifier::V2 => {
                Ok(allowed.check(&ask, document.model(&ask.model).map(|model| &**model))?)
            }
        }
    }
}

/// Choices and logprobs can multiply the size of a reply by thousands, and one API repeats its request.
fn check_reply_fits(quote: &Quote) -> Result<(), Unserved> {
    let Some(ask) = &quote.ask else { return Ok(()) };
    // The upstream may write the same values at greater length.
    if ask.echoed_bytes > MAX_RESPONSE as u64 / 4 {
        return Err(Unserved::EchoTooLong(ask.echoed_bytes));
    }
    if let Some(room) = (MAX_RESPONSE as u64).checked_div(ask.vector_bytes) {
        return if ask.choices > room { Err(Unserved::TooManyTexts(room)) } else { Ok(()) };
    }
    let room = MAX_RESPONSE as u64 / ask.reply_bytes_per_token() / ask.choices;
    let multiplies = ask.choices > 1 || ask.logprobs > 0;
    if multiplies && quote.longest_output().unwrap_or(LONGEST_OUTPUT_TOKENS) > room {
        return Err(Unserved::ReplyTooLong(room));
    }
    Ok(())
}
