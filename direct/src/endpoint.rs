//! Calling an LLM API directly, with no seller and no notary.

use std::{
    error::Error,
    fmt,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use earnest_evidence::direct::RecordedReply;
use earnest_llm::{
    Api, Call, Completion, MAX_BODY_BYTES, Reader, headers::KeyHeader, path_after, without_version,
};
use earnest_service::Backoff;
use http_body_util::{BodyExt, Limited};
use reqwest::{Certificate, Client, StatusCode, header};
use rustls_pki_types::CertificateDer;
use url::Url;

use crate::{client, is_private};

/// How often a call is repeated after a transient error. An error says nothing about the model.
const RETRIES: u32 = 3;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// How much of an error's body is shown.
const QUOTED_CHARS: usize = 300;

/// Local servers are given placeholders such as `none`, which any reply might happen to hold.
const MIN_SECRET_BYTES: usize = 12;

/// An LLM API at a URL.
pub struct Endpoint {
    http: Client,
    url: Url,
    key: Key,
    input_tokens: AtomicU64,
    output_tokens: AtomicU64,
}

/// An endpoint's API key.
pub struct Key {
    /// Where the user sets it, which errors name.
    pub name: String,
    /// The key itself. An empty one is not sent.
    pub secret: String,
}

/// The tokens that an endpoint has counted. Its prices are not known.
#[derive(Clone, Copy, Debug)]
pub struct Tokens {
    /// In requests, cached or not.
    pub input: u64,
    /// In replies.
    pub output: u64,
}

/// Why an endpoint cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum InvalidEndpoint {
    /// The URL is written to files that are meant to be shared. This has the key's name.
    #[error("an endpoint's URL may hold no password or query; put its key in {0}")]
    SecretInUrl(String),
    /// The named key would cross a network in plain HTTP.
    #[error("{0} would get {1} in the clear; use https")]
    KeyInTheClear(Url, String),
    /// The URL has another scheme.
    #[error("{0} is not an http or https URL")]
    Scheme(Url),
    /// The roots or the system's TLS settings cannot be used.
    #[error(transparent)]
    Client(#[from] reqwest::Error),
}

/// A call that got no complete reply.
#[derive(Debug, thiserror::Error)]
#[error("{url} gave no reply")]
pub struct NoReply {
    url: String,
    /// What became of the last try.
    #[source]
    pub cause: CallError,
}

/// Why one try of a call failed.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The call's path is no LLM API's.
    #[error("the request is not for a model")]
    NotForModel,
    /// The named key was refused or echoed. The body is left out, since it may quote the key.
    #[error("{0}; check the key in {1}")]
    Key(StatusCode, String),
    /// Any other error status, with the start of its body on one line.
    #[error("{0}: {1}")]
    Status(StatusCode, String),
    /// The exchange broke off, or its body is not a whole reply.
    #[error(transparent)]
    Exchange(Box<dyn Error + Send + Sync>),
}

impl Endpoint {
    /// The endpoint at `url`. `roots` count besides the public ones.
    pub fn new(url: &Url, key: Key, roots: &[CertificateDer]) -> Result<Self, InvalidEndpoint> {
        let has_login = !url.username().is_empty() || url.password().is_some();
        if has_login || url.query().is_some() || url.fragment().is_some() {
            return Err(InvalidEndpoint::SecretInUrl(key.name));
        }
        let roots = roots.iter().map(|root| Certificate::from_der(root));
        let builder = match url.scheme() {
            "https" => client(url).tls_certs_merge(roots.collect::<Result<Vec<_>, _>>()?),
            "http" if key.secret.is_empty() || is_private(url) => client(url),
            "http" => return Err(InvalidEndpoint::KeyInTheClear(url.clone(), key.name)),
            _ => return Err(InvalidEndpoint::Scheme(url.clone())),
        };
        Ok(Self {
            http: builder.connect_timeout(CONNECT_TIMEOUT).build()?,
            url: url.clone(),
            key,
            input_tokens: AtomicU64::default(),
            output_tokens: AtomicU64::default(),
        })
    }

    /// The URL, without a closing `/v1`.
    pub fn base(&self) -> &str {
        without_version(self.url.as_str())
    }

    /// A complete reply to `call`, as it came and as it reads.
    pub async fn ask(&self, call: &Call) -> Result<(RecordedReply, Completion), NoReply> {
        let mut backoff = Backoff::between(Duration::from_secs(1), Duration::from_secs(8));
        let mut retries = 0;
        loop {
            match self.ask_once(call).await {
                Err(cause) if cause.is_transient() && retries < RETRIES => retries += 1,
                answer => {
                    return answer.map_err(|cause| NoReply { url: self.base().into(), cause });
                }
            }
            backoff.wait().await;
        }
    }

    /// What the endpoint has counted so far.
    pub fn tokens(&self) -> Tokens {
        let [input, output] =
            [&self.input_tokens, &self.output_tokens].map(|sum| sum.load(Ordering::Relaxed));
        Tokens { input, output }
    }

    async fn ask_once(&self, call: &Call) -> Result<(RecordedReply, Completion), CallError> {
        let api = call.api().ok_or(CallError::NotForModel)?;
        let (status, reply) = self.send(api, call).await.map_err(CallError::Exchange)?;
        let Key { name, secret } = &self.key;
        let echoes_key = secret.len() >= MIN_SECRET_BYTES && reply.body.contains(secret);
        if echoes_key || status == StatusCode::UNAUTHORIZED {
            return Err(CallError::Key(status, name.clone()));
        }
        if !status.is_success() {
            let quoted: String = reply.body.chars().take(QUOTED_CHARS).collect();
            return Err(CallError::Status(status, quoted.replace(char::is_control, " ")));
        }
        let completion = reply.read(api).map_err(|error| CallError::Exchange(error.into()))?;
        let usage = completion.usage.unwrap_or_default();
        self.input_tokens.fetch_add(usage.all_input(), Ordering::Relaxed);
        self.output_tokens.fetch_add(usage.output, Ordering::Relaxed);
        Ok((reply, completion))
    }

    async fn send(
        &self,
        api: Api,
        call: &Call,
    ) -> Result<(StatusCode, RecordedReply), Box<dyn Error + Send + Sync>> {
        let path = path_after(self.url.as_str(), &call.path);
        let request = self.http.post(format!("{}{path}", self.base()));
        let request = call.headers.iter().fold(request, |it, (name, value)| it.header(name, value));
        let KeyHeader { name, prefix } = api.key_header();
        let mut key = header::HeaderValue::try_from(format!("{prefix}{}", self.key.secret))?;
        key.set_sensitive(true);
        let request = if self.key.secret.is_empty() { request } else { request.header(name, key) };
        let request = request.header(header::CONTENT_TYPE, "application/json");
        let response = request.body(call.body.clone()).send().await?;

        let status = response.status();
        let body = Limited::new(reqwest::Body::from(response), MAX_BODY_BYTES).collect().await;
        let body = body?.to_bytes();
        let streamed = Reader::looks_streamed(&body) == Some(true);
        Ok((status, RecordedReply { streamed, body: String::from_utf8_lossy(&body).into() }))
    }
}

impl CallError {
    /// Whether another try might succeed.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::NotForModel | Self::Key(..) => false,
            Self::Status(status, _) => {
                status.is_server_error() || *status == StatusCode::TOO_MANY_REQUESTS
            }
            Self::Exchange(_) => true,
        }
    }
}

impl fmt::Display for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} tokens in and {} out", self.input, self.output)
    }
}
