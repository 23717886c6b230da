//! An upstream, as a preset's name or an SDK's base URL.

use std::str::FromStr;

use earnest_harness::manifest::Origin;
use earnest_leg::{CertificateDer, CredentialShape, Probe, ProveError};
use earnest_llm::{Api, Provider, headers::KeyHeader, path_after, without_version};
use earnest_proxy::empty_request;

pub const UPSTREAM_HELP: &str = "anthropic, deepinfra, gemini, openai, openrouter, zai, or the \
    https base URL of a server with OpenAI's Chat Completions";

/// As long as many real keys, so that a probe's is not refused for its length alone.
const MADE_UP_KEY_LENGTH: usize = 48;

/// A provider's API.
#[derive(Clone)]
pub struct Upstream {
    /// Its name in a manifest.
    pub name: &'static str,
    /// The preset with this URL.
    pub provider: Option<&'static str>,
    pub url: Origin,
    pub apis: &'static [Api],
    /// As it was given, since a closing `/v1` says where the version goes.
    base_url: String,
}

impl FromStr for Upstream {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = Provider::named(text);
        let (base_url, provider) = (named.map_or(text, |it| it.url), named.or(Provider::at(text)));
        Ok(Self {
            name: named.map_or("custom", |it| it.name),
            provider: provider.map(|it| it.name),
            url: without_version(base_url)
                .parse()
                .map_err(|_| format!("expected {UPSTREAM_HELP}"))?,
            apis: provider.map_or(&[Api::Chat], |it| it.apis),
            base_url: base_url.into(),
        })
    }
}

impl Upstream {
    /// What follows `url` in a call to an API's `path`.
    pub fn path<'a>(&self, path: &'a str) -> &'a str {
        path_after(&self.base_url, path)
    }

    /// Where a key of this length goes.
    pub fn credential(&self, length: usize) -> CredentialShape {
        let KeyHeader { name, prefix } = self.apis[0].key_header();
        CredentialShape { header: name.into(), prefix: prefix.into(), length }
    }

    /// Calls `api` from this machine, with a made-up key.
    pub async fn probe(
        &self,
        api: Api,
        roots: &[CertificateDer<'static>],
    ) -> Result<Probe, ProveError> {
        let credential = Some(self.credential(MADE_UP_KEY_LENGTH));
        let request = empty_request(&self.url, self.path(api.path()), api, credential);
        earnest_leg::probe_with(&request, roots).await
    }
}

/// What a probe's status says against selling this upstream.
pub fn warning(status: u16) -> Option<&'static str> {
    match status {
        403 => Some(
            "a CDN or a rule on regions may block this machine, unless that is how the upstream \
             refuses a made-up key",
        ),
        300..400 | 404 | 405 => {
            Some("the API is not at this path; give the base URL that an SDK takes")
        }
        _ => None,
    }
}
