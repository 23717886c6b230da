//! What a request body asks for, as far as price and the seller's account are concerned.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, value::RawValue};

use crate::{
    Api, Verifier,
    apis::embeddings,
    json::{count, list, mend, strict, text},
    v1,
};

/// Generous guesses at what a reply takes for each token: as text, as an event of its own, and for
/// each log probability.
const TOKEN_BYTES: u64 = 16;
const EVENT_BYTES: u64 = 400;
const LOGPROB_BYTES: u64 = 150;

/// A smaller body is not measured again for what its reply repeats of it.
const ECHO_MATTERS_BYTES: usize = 1 << 20;

/// The parts of a request that decide what it costs and what it can reach.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ask {
    /// The API that it is for.
    pub api: Api,
    /// The model.
    pub model: String,
    /// The reasoning settings, as text that is equal when they are.
    pub effort: String,
    /// Whether the reply is to be streamed.
    pub streamed: bool,
    /// Whether the reply will carry usage. A Chat stream does so only when asked.
    pub reports_usage: bool,
    /// The limit on each choice's output tokens.
    pub max_output: Option<u64>,
    /// How many choices the model is to write, or how many texts it is to embed.
    pub choices: u64,
    /// How many log probabilities are to come with each token.
    pub logprobs: u64,
    /// The most bytes that each embedding can take in the reply.
    pub vector_bytes: u64,
    /// How many bytes of the reply will only repeat the request, if that is many.
    pub echoed_bytes: u64,
    /// Whether the input can hold more tokens than the body has bytes, as with an image.
    pub expands: bool,
    /// Whether the provider may summarise the conversation first, in a billed pass of its own.
    pub compacts: bool,
    /// The names of all that is not known to be safe and free, other than the next three.
    pub features: BTreeSet<String>,
    /// The tools that the provider is to run, each with the request's limit on its uses.
    pub hosted_tools: BTreeMap<String, Option<u64>>,
    /// Ways of serving the call that change its rates, such as `priority`, by the field that asks.
    pub modes: BTreeMap<String, String>,
    /// The longer lives that it asks for what it writes to the cache.
    pub cache_lives: BTreeSet<CacheLife>,
    /// Ids of things stored in the seller's account.
    pub stored: BTreeSet<String>,
    /// Whether a later request may name this one's reply.
    pub is_remembered: bool,
}

/// How long a cache keeps what is written to it, beyond the shortest time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CacheLife {
    /// Anthropic's longer life.
    OneHour,
    /// OpenAI's.
    TwelveHours,
}

/// Why a body is not a request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidRequest {
    /// The body does not parse.
    #[error("the body is not valid JSON: {0}")]
    Json(String),
    /// A field is missing or of the wrong type.
    #[error("the body's {0:?} must be {1}")]
    Field(&'static str, &'static str),
    /// A field that some servers would read as another.
    #[error("the body's field {0:?} must be in lower-case ASCII")]
    Spelling(String),
    /// The route's graph cannot start on the body.
    #[error("the route cannot use the body: {0}")]
    Graph(String),
}

impl Ask {
    /// Reads a request to `api`.
    pub fn read(api: Api, body: &[u8]) -> Result<Self, InvalidRequest> {
        Self::read_under(Verifier::default(), api, body)
    }

    /// Reads a request as that version of the rules does.
    pub fn read_under(verifier: Verifier, api: Api, bytes: &[u8]) -> Result<Self, InvalidRequest> {
        let body = strict::parse(bytes).or_else(|error| match verifier {
            Verifier::V1 => Err(error),
            Verifier::V2 => strict::parse(&mend::drop_lone_surrogates(bytes).ok_or(error)?),
        });
        let body = body.map_err(|error| InvalidRequest::Json(error.to_string()))?;
        let mut ask = Self::of_settings(api, &body)?;
        if verifier == Verifier::V1 {
            v1::survey(&mut ask, &body)?;
            return Ok(ask);
        }

        let dialect = api.dialect();
        ask.survey(&body, dialect.request)?;
        ask.is_remembered = (dialect.is_remembered)(&body);
        if let Some(most) = body["max_tool_calls"].as_u64().filter(|&most| most > 0) {
            ask.hosted_tools.values_mut().for_each(|uses| *uses = uses.or(Some(most)));
        }
        if api == Api::Embeddings {
            embeddings::measure(&mut ask, &body);
        }
        // Some vendors limit only the answer, and take a budget for reasoning on top of that.
        let budgets = [&body["thinking_budget"], &body["reasoning"]["max_tokens"]];
        let budget = budgets.into_iter().map(count).max().unwrap_or(0);
        ask.max_output = ask.max_output.map(|limit| limit.saturating_add(budget));
        if dialect.echoes_settings && bytes.len() > ECHO_MATTERS_BYTES {
            let fields: BTreeMap<String, &RawValue> =
                serde_json::from_slice(bytes).unwrap_or_default();
            let conversation = fields.get(dialect.conversation).map_or(0, |raw| raw.get().len());
            // A stream has them in its first two events and in its last.
            ask.echoed_bytes =
                (bytes.len() - conversation) as u64 * if ask.streamed { 3 } else { 1 };
        }
        Ok(ask)
    }

    /// The most bytes that each token of a choice can take in the reply.
    pub fn reply_bytes_per_token(&self) -> u64 {
        let token = if self.streamed { EVENT_BYTES } else { TOKEN_BYTES };
        self.logprobs.saturating_mul(LOGPROB_BYTES).saturating_add(token)
    }

    /// What every version reads alike.
    fn of_settings(api: Api, body: &Value) -> Result<Self, InvalidRequest> {
        let model =
            body["model"].as_str().ok_or(InvalidRequest::Field("model", "a model's name"))?;
        let streamed = optional(body, "stream", "true or false", Value::as_bool)?.unwrap_or(false);
        let whole_number = |field| optional(body, field, "a whole number", Value::as_u64);
        let limits = |api: Api| -> Result<Vec<_>, _> {
            api.limit_fields().iter().copied().map(whole_number).collect()
        };
        Api::ALL.into_iter().try_for_each(|api| limits(api).map(drop))?;
        let effort = [
            &body["reasoning_effort"],
            &body["reasoning"]["effort"],
            &body["thinking"],
            &body["output_config"]["effort"],
        ];
        Ok(Self {
            api,
            model: model.into(),
            effort: effort.map(Value::to_string).join(" "),
            streamed,
            reports_usage: !api.dialect().streams_usage_on_request
                || !streamed
                || body["stream_options"]["include_usage"] == true,
            // Another API's limit would be ignored upstream, and so bounds nothing.
            max_output: bound(&limits(api)?),
            choices: whole_number("n")?.unwrap_or(1).max(1),
            logprobs: logprobs(body, whole_number("top_logprobs")?),
            is_remembered: true,
            ..Self::default()
        })
    }
}

/// The highest of the limits that are given. Some servers read zero as no limit.
fn bound(limits: &[Option<u64>]) -> Option<u64> {
    limits.iter().flatten().copied().max().filter(|_| !limits.contains(&Some(0)))
}

fn logprobs(body: &Value, top: Option<u64>) -> u64 {
    let included = list(&body["include"]).iter().any(|part| text(part).ends_with("logprobs"));
    let each = top.unwrap_or(0).saturating_add(u64::from(included || body["logprobs"] == true));
    // A Responses stream sends them again as its part, its item and the whole end.
    if included && body["stream"] == true { each.saturating_mul(5) } else { each }
}

fn optional<T>(
    body: &Value,
    field: &'static str,
    expected: &'static str,
    read: fn(&Value) -> Option<T>,
) -> Result<Option<T>, InvalidRequest> {
    match &body[field] {
        Value::Null => Ok(None),
        value => read(value).map(Some).ok_or(InvalidRequest::Field(field, expected)),
    }
}
