//! The headers that pass between an SDK and a provider, and those that never do.

use http::{HeaderMap, HeaderName};

use crate::Verifier;

/// How an API takes its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyHeader {
    /// The header's name, in lower case.
    pub name: &'static str,
    /// What comes before the key in its value.
    pub prefix: &'static str,
}

/// The response header that tells the official SDKs whether to try again.
pub const SHOULD_RETRY: &str = "x-should-retry";

/// The `content-type` of a stream of events.
pub const EVENT_STREAM: &str = "text/event-stream";

/// Every header in which some provider takes a key.
pub const CREDENTIALS: [&str; 3] = ["authorization", "x-api-key", "api-key"];

/// The response headers that SDKs read. With the limit on each, they stay under 2 KB together.
const RETURNED: [&str; 6] =
    ["content-type", "request-id", "x-request-id", "retry-after", "retry-after-ms", "openai-model"];
const MAX_RETURNED_BYTES: usize = 256;

/// Besides the [`CREDENTIALS`], names that hold the agent's own secrets, tell which client it is, or belong to one hop.
const WITHHELD: [&str; 16] = [
    "accept-encoding",
    "anthropic-user-profile-id",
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
];
const WITHHELD_PREFIXES: [&str; 5] =
    ["earnest-", "payment-", "x-claude-code-", "x-codex-", "x-stainless-"];

/// Whether an LLM API needs the header. These pass whatever the manifest says, so that no seller can
/// quietly drop one. Others of the providers' can pick a workspace or a profile in the seller's account.
pub fn belongs_to_an_api(name: &str) -> bool {
    ["anthropic-version", "anthropic-beta", "openai-beta"].contains(&name)
}

/// Like [`belongs_to_an_api`], as that version of the rules has it.
pub fn always_passes(verifier: Verifier, name: &str) -> bool {
    let passed_once =
        verifier == Verifier::V1 && name.starts_with("anthropic-") && may_be_listed(name);
    passed_once || belongs_to_an_api(name)
}

/// Whether a `content-type` is that of a stream of events.
pub fn is_event_stream(content_type: &str) -> bool {
    content_type.starts_with(EVENT_STREAM)
}

/// Whether a manifest may have a request header of this name passed on to its upstream.
pub fn may_be_listed(name: &str) -> bool {
    HeaderName::from_lowercase(name.as_bytes()).is_ok()
        && !CREDENTIALS.contains(&name)
        && !WITHHELD.contains(&name)
        && !WITHHELD_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Whether a header's value is printable ASCII.
pub fn is_printable(value: &str) -> bool {
    value.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

/// Those of an upstream's response headers that reach a client.
pub fn returned(headers: &[(String, String)]) -> HeaderMap {
    let returned = |name| {
        let fits =
            |(given, value): &&(String, String)| given == name && value.len() <= MAX_RETURNED_BYTES;
        let (_, value) = headers.iter().find(fits)?;
        Some((HeaderName::from_static(name), value.parse().ok()?))
    };
    RETURNED.into_iter().filter_map(returned).collect()
}

/// Which try of a call this is, from zero. The official SDKs send no idempotency key, but they do
/// number their retries.
pub fn retry_count(request: &HeaderMap) -> u32 {
    let count = request.get("x-stainless-retry-count");
    count.and_then(|count| count.to_str().ok()?.parse().ok()).unwrap_or(0)
}

/// Whether the official SDKs try again after this status, unless [`SHOULD_RETRY`] tells them.
pub fn sdks_retry(status: u16) -> bool {
    matches!(status, 408 | 409 | 429 | 500..)
}

impl KeyHeader {
    /// The key that a request presents in this header.
    pub fn read(self, request: &HeaderMap) -> Option<&[u8]> {
        request.get(self.name)?.as_bytes().strip_prefix(self.prefix.as_bytes())
    }
}
