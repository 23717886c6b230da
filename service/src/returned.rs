//! Which of an upstream's response headers reach a client.

use axum::http::{HeaderMap, HeaderName};

const RETURNED: [&str; 6] =
    ["content-type", "request-id", "x-request-id", "retry-after", "retry-after-ms", "openai-model"];
const MAX_VALUE_BYTES: usize = 256;

/// The few headers that SDKs read, which together stay under 2 KB.
pub fn returned_headers(headers: &[(String, String)]) -> HeaderMap {
    let returned = |name| {
        let fits =
            |(given, value): &&(String, String)| given == name && value.len() <= MAX_VALUE_BYTES;
        let (_, value) = headers.iter().find(fits)?;
        Some((HeaderName::from_static(name), value.parse().ok()?))
    };
    RETURNED.into_iter().filter_map(returned).collect()
}
