//! Trying a seller's connections and keys without starting it.

use earnest_harness::{Manifest, graph::leg_request, manifest::Origin};
use earnest_leg::{
    Credential, CredentialShape, ProveError, Prover, ProverConfig, Request, UpstreamReply,
};
use earnest_llm::{Api, Call};

use crate::{
    error::StartError,
    runner::{Runner, prover_config},
    secrets::Secrets,
};

/// What an upstream made of the seller's key, where nothing is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyStanding {
    /// It refuses a made-up key, and not this one.
    Accepted,
    /// It does not refuse a made-up key either, or it has no LLM API to try.
    Untested,
}

/// Why calls to an upstream would fail. None holds the upstream's words, which may quote the key.
#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    /// The key is wrong or revoked.
    #[error("it rejects the key, with status {0}")]
    KeyRejected(u16),
    /// The key is known, and not allowed.
    #[error("it answers 403 to this key alone, which may lack a permission")]
    KeyForbidden,
    /// Any key gets a 403.
    #[error("it answers 403 to any key: a CDN may block the notary's address, or the key is wrong")]
    Blocked,
    /// The account cannot pay.
    #[error("it answers 402: the key's account is out of credit")]
    NoCredit,
    /// The manifest's URL or path is wrong.
    #[error("it answers {0} at {1}, so the API is not there")]
    WrongPath(u16, String),
    /// It is overloaded or down.
    #[error("it answers {0}; try again later")]
    Unavailable(u16),
    /// The call did not complete.
    #[error(transparent)]
    Call(#[from] ProveError),
}

/// A call to `api` at `path` as a sale would make it, with no model or prompt that could be billed.
pub fn empty_request(
    url: &Origin,
    path: &str,
    api: Api,
    credential: Option<CredentialShape>,
) -> Request {
    let call = Call { path: path.into(), ..api.call("{}") };
    leg_request(url, credential, &call, "probe".into())
}

impl Secrets {
    /// Checks, as a start would, that each key fits `manifest` and that each upstream can be
    /// attested through its notary. No key is sent to an upstream.
    pub async fn try_upstreams(&self, manifest: &Manifest) -> Result<(), StartError> {
        manifest.document().check_current()?;
        let (token, keys) = (self.notary_token.clone(), self.upstream_keys.clone());
        Runner::start(manifest, token, keys).await.map(drop)
    }

    /// Sends the upstream `name` an empty request on each of its LLM APIs' routes, with its key.
    pub async fn try_key(&self, manifest: &Manifest, name: &str) -> Result<KeyStanding, Unusable> {
        let upstream = &manifest.upstreams()[name];
        let config =
            ProverConfig { max_warm: 0, ..prover_config(manifest, self.notary_token.clone()) };
        let key = self.upstream_keys.get(name).cloned().map(Credential::new).transpose();
        let key = key.map_err(ProveError::from)?;
        let trial = Trial { prover: Prover::new(config)?, key };

        let mut standing = KeyStanding::Untested;
        for route in manifest.document().routes() {
            let Some(api) = route.api().filter(|_| route.forward.as_deref() == Some(name)) else {
                continue;
            };
            let path = route.upstream_path(&route.path);
            let request = empty_request(&upstream.url, &path, api, upstream.credential.clone());
            if trial.on_route(&request).await? == KeyStanding::Accepted {
                standing = KeyStanding::Accepted;
            } else if standing == KeyStanding::Untested {
                standing = trial.on_model_list(request, api).await?;
            }
        }
        Ok(standing)
    }
}

struct Trial {
    prover: Prover,
    key: Option<Credential>,
}

struct Answer {
    status: u16,
    /// In lower case.
    text: String,
}

impl Trial {
    async fn on_route(&self, request: &Request) -> Result<KeyStanding, Unusable> {
        let (real, made_up) = self.ask_with_both_keys(request).await?;
        match real.status {
            403 if made_up.status == 403 => Err(Unusable::Blocked),
            403 => Err(Unusable::KeyForbidden),
            status if real.refuses_key() => Err(Unusable::KeyRejected(status)),
            402 => Err(Unusable::NoCredit),
            // Some servers answer 404 for the model that the request does not name.
            status @ (300..400 | 404 | 405) if !real.text.contains("model") => {
                Err(Unusable::WrongPath(status, request.path.clone()))
            }
            status @ (429 | 500..) => Err(Unusable::Unavailable(status)),
            _ if made_up.refuses_key() => Ok(KeyStanding::Accepted),
            _ => Ok(KeyStanding::Untested),
        }
    }

    /// For an upstream that reads the body before the key. It comes second, since many lists are public.
    async fn on_model_list(&self, call: Request, api: Api) -> Result<KeyStanding, Unusable> {
        let base = call.path.strip_suffix(api.unversioned_path()).unwrap_or_default();
        let (method, path) = (axum::http::Method::GET, format!("{base}/models"));
        let request = Request { method, path, body: Default::default(), ..call };
        let (real, made_up) = self.ask_with_both_keys(&request).await?;
        match real.status {
            200..300 if made_up.refuses_key() => Ok(KeyStanding::Accepted),
            // A key may be allowed to call models, and not to list them.
            status if status != 403 && real.refuses_key() => Err(Unusable::KeyRejected(status)),
            _ => Ok(KeyStanding::Untested),
        }
    }

    async fn ask_with_both_keys(&self, request: &Request) -> Result<(Answer, Answer), ProveError> {
        let made_up = request.credential.as_ref().map(Credential::made_up).transpose()?;
        let real = self.ask(request, self.key.as_ref()).await?;
        Ok((real, self.ask(request, made_up.as_ref()).await?))
    }

    async fn ask(&self, request: &Request, key: Option<&Credential>) -> Result<Answer, ProveError> {
        Ok(match self.prover.call(request, key).await? {
            UpstreamReply::Attested(_) => Answer { status: 200, text: String::new() },
            UpstreamReply::Unattested { status, body, .. } => {
                Answer { status, text: String::from_utf8_lossy(&body).to_lowercase() }
            }
        })
    }
}

impl Answer {
    /// Google refuses a key with a 400.
    fn refuses_key(&self) -> bool {
        let names_key = ["api key", "api_key"].iter().any(|words| self.text.contains(words));
        matches!(self.status, 401 | 403) || self.status == 400 && names_key
    }
}
