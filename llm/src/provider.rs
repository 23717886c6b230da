//! The providers that have a name.

use crate::Api;

/// A hosted provider.
#[derive(Clone, Copy, Debug)]
pub struct Provider {
    /// Its name, in lower case.
    pub name: &'static str,
    /// Its URL, up to the APIs' paths.
    pub url: &'static str,
    /// The APIs that it serves. All take the same key.
    pub apis: &'static [Api],
}

const PROVIDERS: [Provider; 3] = [
    Provider { name: "anthropic", url: "https://api.anthropic.com", apis: &[Api::Messages] },
    Provider { name: "openai", url: "https://api.openai.com", apis: &[Api::Chat, Api::Responses] },
    Provider { name: "openrouter", url: "https://openrouter.ai/api", apis: &[Api::Chat] },
];

impl Provider {
    /// The provider of that name.
    pub fn named(name: &str) -> Option<Self> {
        PROVIDERS.into_iter().find(|provider| provider.name == name)
    }
}

/// An SDK's base URL without the `/v1` that it often ends in, and that every API's path has already.
pub fn without_version(url: &str) -> &str {
    url.trim_end_matches('/').trim_end_matches("/v1")
}
