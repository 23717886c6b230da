//! What answers behind the sandbox's provider: a simulated model, or a real one on this machine.

mod local;
mod reply;
mod request;
mod script;
mod simulated;
mod solve;

use axum::http::StatusCode;
use axum::response::Response;
use earnest_evidence::item::Item;
use earnest_llm::Call;

use self::local::Local;
pub(crate) use self::reply::ModelReply;
pub(crate) use self::request::Request;
use self::simulated::Simulated;

/// The name under which the provider lists the simulated model. It answers to any name.
pub const SIMULATED: &str = "simulated-1";

/// How hard the model works on one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// As hard as the request allows.
    Full,
    /// A short guess, with no working.
    Skim,
    /// A guess that is as long as an honest reply, and billed like one.
    SkimPadded,
}

/// A source of replies.
pub struct Model(Source);

enum Source {
    Simulated(Simulated),
    Local(Local),
}

impl Model {
    /// The simulated model. It solves generated puzzles from their text, and knows the answers to
    /// `pool`. Its occasional mistakes are drawn from `seed`.
    ///
    /// A user's turn that starts with a line such as `simulate bytes=4096 events=64` scripts the
    /// reply:
    ///
    /// | Setting | Effect |
    /// |---|---|
    /// | `bytes` | The text's length, within the request's token limit, at four bytes a token |
    /// | `events` | How many events carry the text |
    /// | `delay_ms` | The wait before the response starts |
    /// | `pause_ms` | The wait between events |
    /// | `cut_after` | Ends the stream after this many events |
    /// | `status` | Fails with this HTTP status |
    pub fn simulated(pool: &[Item], seed: u64) -> Self {
        Self(Source::Simulated(Simulated::new(pool, seed)))
    }

    /// A plain-HTTP server that speaks the same APIs, such as `http://127.0.0.1:8080`.
    pub fn local(url: &str) -> anyhow::Result<Self> {
        Ok(Self(Source::Local(Local::new(url)?)))
    }

    pub(crate) fn name(&self) -> &'static str {
        match self.0 {
            Source::Simulated(_) => SIMULATED,
            Source::Local(_) => "local",
        }
    }

    pub(crate) async fn answer(
        &self,
        call: &Call,
        request: &Request,
        effort: Effort,
    ) -> Result<Output, Refusal> {
        match &self.0 {
            Source::Simulated(model) => model.answer(request, effort).await.map(Output::Reply),
            Source::Local(model) => model.answer(call, request, effort).await,
        }
    }
}

pub(crate) enum Output {
    /// A reply for the provider to put in the API's shape.
    Reply(ModelReply),
    /// Another server's response, as it arrives.
    Relayed(Response),
}

/// Why a request gets no reply.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub(crate) status: StatusCode,
    pub(crate) message: String,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }
}

pub(crate) fn invalid(message: impl Into<String>) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, message)
}
