//! How an order ends when it has no answer.

use bytes::Bytes;
use earnest_llm::{
    Api,
    headers::{SHOULD_RETRY, sdks_retry},
};
use serde::{Deserialize, Serialize};
use serde_with::{base64::Base64, serde_as};

/// An error, on the seller's word alone.
#[serde_as]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unpriced {
    /// The upstream's status, or the seller's own.
    pub status: u16,
    /// The upstream's headers.
    pub headers: Vec<(String, String)>,
    /// The upstream's body, or the seller's explanation.
    #[serde_as(as = "Base64")]
    pub body: Bytes,
}

impl Unpriced {
    /// The first header of this lower-case name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    /// Whether the error itself says to try again, or not to.
    pub fn should_retry(&self) -> Option<bool> {
        self.header(SHOULD_RETRY)?.parse().ok()
    }

    /// Whether the official SDKs would try again.
    pub fn is_passing(&self) -> bool {
        self.should_retry().unwrap_or(sdks_retry(self.status))
    }

    /// A 502 in the shape of the API that was called.
    pub fn gateway(api: Option<Api>, message: &str) -> Self {
        let body =
            api.unwrap_or_default().error_body("upstream_failed", message).to_string().into();
        Self {
            status: 502,
            headers: vec![("content-type".into(), "application/json".into())],
            body,
        }
    }
}
