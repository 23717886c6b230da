//! A buyer's request.

use std::collections::BTreeMap;

use bytes::Bytes;
use earnest_signed::{B256, digest};
use serde::{Deserialize, Serialize};
use serde_with::{base64::Base64, serde_as};

use crate::Api;

/// The largest body that any Earnest process takes.
pub const MAX_BODY_BYTES: usize = 32 << 20;

/// A buyer's request: all of it that reaches the upstream.
#[serde_as]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// The HTTP method, in capitals.
    pub method: String,
    /// The path, with any query.
    pub path: String,
    /// The headers that pass, named in lower case. `content-type` is implied, and is JSON.
    pub headers: BTreeMap<String, String>,
    /// The body, byte for byte.
    #[serde_as(as = "Base64")]
    pub body: Bytes,
}

impl Call {
    /// A POST with no headers.
    pub fn post(path: impl Into<String>, body: impl Into<Bytes>) -> Self {
        Self {
            method: "POST".into(),
            path: path.into(),
            headers: BTreeMap::new(),
            body: body.into(),
        }
    }

    /// What an order commits to.
    pub fn digest(&self) -> B256 {
        let fixed = [self.method.as_bytes(), self.path.as_bytes(), &self.body];
        let headers =
            self.headers.iter().flat_map(|(name, value)| [name.as_bytes(), value.as_bytes()]);
        digest::of_fields("earnest/call/1", fixed.into_iter().chain(headers))
    }

    /// The LLM API that the path belongs to.
    pub fn api(&self) -> Option<Api> {
        Api::of_path(&self.path)
    }
}

/// `path` up to its query.
pub fn without_query(path: &str) -> &str {
    path.split_once('?').map_or(path, |(path, _)| path)
}
