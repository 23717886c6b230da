//! Calling an LLM API directly, with no seller and no notary.

use std::{
    path::PathBuf,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use anyhow::{Context, anyhow, bail, ensure};
use earnest_direct::is_private;
use earnest_evidence::direct::RecordedReply;
use earnest_harness::manifest::read_roots;
use earnest_llm::{Api, Call, Completion, MAX_BODY_BYTES, headers::KeyHeader, without_version};
use http_body_util::{BodyExt, Limited};
use reqwest::{Certificate, Client, StatusCode, header, redirect};
use url::Url;

use crate::{commands::terminal::one_line, files};

/// The environment variable that holds an endpoint's API key.
pub const KEY_VARIABLE: &str = "UPSTREAM_API_KEY";

/// The environment variable that holds the key of the endpoint to compare with.
pub const REFERENCE_KEY_VARIABLE: &str = "REFERENCE_API_KEY";

/// How often a call that met a passing error is repeated. An error says nothing about the model.
const RETRIES: u32 = 3;

/// How long a response may be silent. The official SDKs give up after as long.
const SILENCE: Duration = Duration::from_secs(600);

/// How much of an error's body is shown.
const QUOTED_CHARS: usize = 300;

/// Local servers are given placeholders such as `none`, which any reply might happen to hold.
const MIN_SECRET_BYTES: usize = 12;

#[derive(clap::Args)]
pub struct Connection {
    /// Root certificates in PEM, besides the public ones
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// How many questions to ask at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=256))]
    pub parallel: u16,
}

pub struct Endpoint {
    http: Client,
    /// The URL without `/v1`.
    pub base: String,
    key_variable: &'static str,
    key: String,
    input_tokens: AtomicU64,
    output_tokens: AtomicU64,
}

/// Why a call gave no reply, and whether another try might.
struct Unanswered {
    cause: anyhow::Error,
    may_pass: bool,
}

impl Connection {
    /// The endpoint at `url`. It is sent the key in `key_variable`, if that is set.
    pub fn to(&self, url: &Url, key_variable: &'static str) -> anyhow::Result<Endpoint> {
        // The URL is written to files that are meant to be shared.
        let is_bare = url.username().is_empty() && url.password().is_none();
        ensure!(
            is_bare && url.query().is_none() && url.fragment().is_none(),
            "an endpoint's URL may hold no password or query; put its key in {key_variable}"
        );
        let key = std::env::var(key_variable).unwrap_or_default().trim().to_owned();
        let builder = Client::builder().redirect(redirect::Policy::none());
        let builder = match url.scheme() {
            "https" => builder.tls_certs_merge(self.roots()?),
            "http" if key.is_empty() || is_private(url) => builder.no_proxy().tls_certs_only([]),
            "http" => bail!("{url} would get {key_variable} in the clear; use https"),
            _ => bail!("{url} is not an http or https URL"),
        };
        Ok(Endpoint {
            http: builder.connect_timeout(Duration::from_secs(10)).read_timeout(SILENCE).build()?,
            base: without_version(url.as_str()).into(),
            key_variable,
            key,
            input_tokens: AtomicU64::default(),
            output_tokens: AtomicU64::default(),
        })
    }

    fn roots(&self) -> anyhow::Result<Vec<Certificate>> {
        let Some(file) = &self.ca else { return Ok(Vec::new()) };
        let roots = read_roots(&files::roots(file)?)?;
        roots.iter().map(|root| Ok(Certificate::from_der(root)?)).collect()
    }
}

impl Endpoint {
    /// A complete reply to `call`, as it came and as it reads.
    pub async fn ask(&self, call: &Call) -> anyhow::Result<(RecordedReply, Completion)> {
        let api = call.api().context("the request is not for a model")?;
        let mut retries = 0;
        loop {
            match self.try_asking(api, call).await {
                Ok(answer) => return Ok(answer),
                Err(Unanswered { may_pass: true, .. }) if retries < RETRIES => retries += 1,
                Err(Unanswered { cause, .. }) => {
                    return Err(cause.context(format!("{} gave no reply", self.base)));
                }
            }
            tokio::time::sleep(Duration::from_millis(125 << (2 * retries))).await;
        }
    }

    /// What the endpoint has counted so far. Its prices are not known.
    pub fn cost(&self) -> String {
        let [input, output] =
            [&self.input_tokens, &self.output_tokens].map(|sum| sum.load(Ordering::Relaxed));
        format!("{input} tokens in and {output} out")
    }

    async fn try_asking(
        &self,
        api: Api,
        call: &Call,
    ) -> Result<(RecordedReply, Completion), Unanswered> {
        let passing = |cause| Unanswered { cause, may_pass: true };
        let (status, reply) = self.send(api, call).await.map_err(passing)?;
        if self.key.len() >= MIN_SECRET_BYTES && reply.body.contains(&self.key)
            || status == StatusCode::UNAUTHORIZED
        {
            // A 401 may quote a part of the key.
            let cause = anyhow!("{status}; check the key in {}", self.key_variable);
            return Err(Unanswered { cause, may_pass: false });
        }
        if !status.is_success() {
            let quoted: String = reply.body.chars().take(QUOTED_CHARS).collect();
            let cause = anyhow!("{status}: {}", one_line(&quoted));
            let may_pass = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
            return Err(Unanswered { cause, may_pass });
        }
        let completion = reply.read(api).map_err(|error| passing(error.into()))?;
        let usage = completion.usage.unwrap_or_default();
        let input = [usage.input, usage.cache_read, usage.cache_write, usage.cache_write_1h];
        let input = input.into_iter().fold(0, u64::saturating_add);
        self.input_tokens.fetch_add(input, Ordering::Relaxed);
        self.output_tokens.fetch_add(usage.output, Ordering::Relaxed);
        Ok((reply, completion))
    }

    async fn send(&self, api: Api, call: &Call) -> anyhow::Result<(StatusCode, RecordedReply)> {
        let request = self.http.post(format!("{}{}", self.base, call.path));
        let request = call.headers.iter().fold(request, |it, (name, value)| it.header(name, value));
        let KeyHeader { name, prefix } = api.key_header();
        let mut key = header::HeaderValue::try_from(format!("{prefix}{}", self.key))?;
        key.set_sensitive(true);
        let request = if self.key.is_empty() { request } else { request.header(name, key) };
        let request = request.header(header::CONTENT_TYPE, "application/json");
        let response = request.body(call.body.clone()).send().await?;

        let (status, kind) = (response.status(), response.headers().get(header::CONTENT_TYPE));
        let streamed = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        let body = Limited::new(reqwest::Body::from(response), MAX_BODY_BYTES).collect().await;
        let body = body.map_err(|error| anyhow!(error))?.to_bytes();
        Ok((status, RecordedReply { streamed, body: String::from_utf8_lossy(&body).into() }))
    }
}
