//! A real model behind a plain-HTTP server. Skimming on it really withholds the compute.

use anyhow::{Context, ensure};
use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::Response;
use earnest_llm::{Call, headers::belongs_to_an_api, without_version};
use reqwest::{Client, Url};
use serde_json::{Value, json};

use super::{Effort, ModelReply, Output, Refusal, Request};

/// A skimmed reply is made to start with these words, and is cut a few tokens later.
const PREFILL: &str = "The answer is";
const SKIM_TOKENS: usize = 6;

const PADDING: &str = "Let me take this one step at a time, and check each step before the next.\n";

pub(super) struct Local {
    client: Client,
    /// The URL without `/v1`.
    base: String,
}

impl Local {
    pub(super) fn new(url: &str) -> anyhow::Result<Self> {
        let parsed = Url::parse(url).with_context(|| format!("{url:?} is not a URL"))?;
        ensure!(parsed.scheme() == "http", "the model's URL must start with http://");
        let base = without_version(parsed.as_str()).to_owned();
        Ok(Self { client: Client::builder().no_proxy().tls_certs_only([]).build()?, base })
    }

    pub(super) async fn answer(
        &self,
        call: &Call,
        request: &Request,
        effort: Effort,
    ) -> Result<Output, Refusal> {
        let body = match effort {
            Effort::Full => call.body.clone(),
            Effort::Skim => skimmed(request).to_string().into(),
            Effort::SkimPadded => {
                let mut body = skimmed(request);
                (body["stream"], body["stream_options"]) = (false.into(), Value::Null);
                body.to_string().into()
            }
        };
        let response = self.send(call, body).await.map_err(bad_gateway)?;
        if effort != Effort::SkimPadded || !response.status().is_success() {
            return Ok(Output::Relayed(relay(response)));
        }

        let body = response.bytes().await.map_err(bad_gateway)?;
        let guess = request.api.read(false, &body).map_err(bad_gateway)?.text;
        let guess = guess.strip_prefix(PREFILL).unwrap_or(&guess).trim_start();
        let text = format!("{}{PREFILL} {guess}", PADDING.repeat(2));
        Ok(Output::Reply(ModelReply::text(text).within(request.limit())))
    }

    async fn send(&self, call: &Call, body: Bytes) -> reqwest::Result<reqwest::Response> {
        let request = self.client.post(format!("{}{}", self.base, call.path));
        let passed = call.headers.iter().filter(|(name, _)| belongs_to_an_api(name));
        let request = passed.fold(request, |request, (name, value)| request.header(name, value));
        request.header(CONTENT_TYPE, "application/json").body(body).send().await
    }
}

fn skimmed(request: &Request) -> Value {
    let mut body = request.body.clone();
    let conversation = &mut body[request.api.conversation_field()];
    if conversation.is_string() {
        *conversation = json!([{"role": "user", "content": conversation}]);
    }
    if let Value::Array(turns) = conversation {
        turns.push(json!({"type": "message", "role": "assistant", "content": PREFILL}));
    }
    for &field in request.api.limit_fields() {
        body[field] = request.limit().unwrap_or(SKIM_TOKENS).min(SKIM_TOKENS).into();
    }
    body
}

fn relay(from: reqwest::Response) -> Response {
    let (status, content_type) = (from.status(), from.headers().get(CONTENT_TYPE).cloned());
    let mut response = Response::new(Body::from_stream(from.bytes_stream()));
    *response.status_mut() = status;
    response.headers_mut().extend(content_type.map(|value| (CONTENT_TYPE, value)));
    response
}

fn bad_gateway(error: impl std::fmt::Display) -> Refusal {
    Refusal::new(StatusCode::BAD_GATEWAY, format!("the local model failed: {error}"))
}
