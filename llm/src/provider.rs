//! The providers that have a name, and how an API's path joins a base URL.

use crate::Api;

/// A hosted provider.
#[derive(Clone, Copy, Debug)]
pub struct Provider {
    /// Its name, in lower case. LiteLLM's price file uses the same one.
    pub name: &'static str,
    /// Its base URL, which [`path_after`] continues.
    pub url: &'static str,
    /// The APIs in which its models write. All take the same key.
    pub apis: &'static [Api],
}

const PROVIDERS: [Provider; 6] = [
    Provider { name: "anthropic", url: "https://api.anthropic.com", apis: &[Api::Messages] },
    Provider { name: "deepinfra", url: "https://api.deepinfra.com/v1/openai", apis: &[Api::Chat] },
    Provider {
        name: "gemini",
        url: "https://generativelanguage.googleapis.com/v1beta/openai",
        apis: &[Api::Chat],
    },
    Provider { name: "openai", url: "https://api.openai.com", apis: &[Api::Chat, Api::Responses] },
    Provider { name: "openrouter", url: "https://openrouter.ai/api", apis: &[Api::Chat] },
    Provider { name: "zai", url: "https://api.z.ai/api/paas/v4", apis: &[Api::Chat] },
];

impl Provider {
    /// The provider of that name.
    pub fn named(name: &str) -> Option<Self> {
        PROVIDERS.into_iter().find(|provider| provider.name == name)
    }

    /// The provider with that base URL.
    pub fn at(base_url: &str) -> Option<Self> {
        PROVIDERS.into_iter().find(|provider| provider.url == without_version(base_url))
    }
}

/// An SDK's base URL without the `/v1` that it often ends in, and that every API's path has already.
pub fn without_version(url: &str) -> &str {
    let url = url.trim_end_matches('/');
    url.strip_suffix("/v1").filter(|rest| !rest.ends_with('/')).unwrap_or(url)
}

/// Whether a base URL holds a version of its own, as `/api/paas/v4` and `/v1beta/openai` do.
///
/// A closing `/v1` is not one, since [`without_version`] removes it.
fn holds_version(base_url: &str) -> bool {
    let is_version = |segment: &str| {
        let number = segment.strip_prefix('v').unwrap_or_default();
        let stage = number.trim_start_matches(|it: char| it.is_ascii_digit() || it == '.');
        stage.len() < number.len()
            && ["", "alpha", "beta"].contains(&stage.trim_end_matches(char::is_numeric))
    };
    // After the scheme, the empty segment and the host.
    let path: Vec<_> = base_url.trim_end_matches('/').split('/').skip(3).collect();
    path.last() != Some(&"v1") && path.into_iter().any(is_version)
}

/// What follows `without_version(base_url)` in a call to an API's `path`.
pub fn path_after<'a>(base_url: &str, path: &'a str) -> &'a str {
    // Anthropic's SDKs add the version to any base URL, and OpenAI's to none.
    let is_anthropic = path.starts_with(Api::Messages.path());
    path.strip_prefix("/v1").filter(|_| !is_anthropic && holds_version(base_url)).unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn joined(base: &str, api: Api) -> String {
        format!("{}{}", without_version(base), path_after(base, api.path()))
    }

    #[test]
    fn a_call_has_one_version_whichever_base_url_is_given() {
        for (base, before_path) in [
            ("https://host", "https://host/v1"),
            ("https://host/v1/", "https://host/v1"),
            ("http://v1", "http://v1/v1"),
            ("https://v2.example/vllm", "https://v2.example/vllm/v1"),
            ("https://host/v100-pool", "https://host/v100-pool/v1"),
            ("https://host/api/paas/v4/", "https://host/api/paas/v4"),
            ("https://host/v1beta/openai", "https://host/v1beta/openai"),
            ("https://host/v1/openai", "https://host/v1/openai"),
            ("https://host/v2/team/v1", "https://host/v2/team/v1"),
        ] {
            assert_eq!(joined(base, Api::Chat), format!("{before_path}/chat/completions"));
        }
        let gateway = "https://host/v1/team/anthropic";
        assert_eq!(joined(gateway, Api::Messages), format!("{gateway}/v1/messages"));
    }
}
