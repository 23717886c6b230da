//! Which request headers can reach an upstream.

/// Names that hold the agent's own secrets, tell which client it is, or belong to one hop.
const WITHHELD: [&str; 19] = [
    "accept-encoding",
    "anthropic-user-profile-id",
    "api-key",
    "authorization",
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "cookie",
    "host",
    "openai-organization",
    "openai-project",
    "originator",
    "proxy-authorization",
    "session_id",
    "te",
    "transfer-encoding",
    "user-agent",
    "x-api-key",
];
const WITHHELD_PREFIXES: [&str; 5] =
    ["earnest-", "payment-", "x-claude-code-", "x-codex-", "x-stainless-"];

/// Whether an LLM API defines the header. These pass whatever the manifest says, so that no seller can quietly drop one.
pub fn belongs_to_an_api(name: &str) -> bool {
    (name.starts_with("anthropic-") || name == "openai-beta") && may_be_listed(name)
}

pub(crate) fn may_be_listed(name: &str) -> bool {
    http::HeaderName::from_lowercase(name.as_bytes()).is_ok()
        && !WITHHELD.contains(&name)
        && !WITHHELD_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
