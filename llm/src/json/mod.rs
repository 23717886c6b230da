//! Reading strangers' JSON.

pub(crate) mod lenient;
pub(crate) mod mend;
pub(crate) mod strict;
mod tree;

use serde::Deserialize;
use serde_json::Value;

use crate::InvalidRequest;

/// Reads the body of a request that [`strict`] has passed.
pub(crate) fn read<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, InvalidRequest> {
    serde_json::from_slice(body).map_err(|error| InvalidRequest::Json(error.to_string()))
}

pub(crate) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
