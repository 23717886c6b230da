//! The outline of JSON in which no object repeats a key.
//!
//! Parsers disagree on which repeat wins, so a body could show a cheap model here and a dear one to
//! the upstream.

use serde::de::{Deserialize, Error, IgnoredAny};
use serde_json::{Value, value::RawValue};

use super::tree::Tree;

/// Prompts are most of a body, and nothing that is read from it is this long.
const MAX_KEPT_BYTES: usize = 1024;

/// A parsed value takes far more memory than its text. No model's context holds this many.
const MAX_VALUES: usize = 1_000_000;

pub(crate) fn parse(json: &[u8]) -> serde_json::Result<Value> {
    let parsed = outline(json).and_then(|outline| Tree::Strict.read(&outline));
    // A syntax error is found again in the whole text, where its line and column are the caller's.
    let located = |error| serde_json::from_slice::<IgnoredAny>(json).err().unwrap_or(error);
    parsed.map_err(located)
}

/// `json` without its long strings, which the parser would unescape into a copy.
fn outline(mut json: &[u8]) -> serde_json::Result<Vec<u8>> {
    let (mut outline, mut values) = (Vec::new(), 0);
    loop {
        let (marks, rest) = json.split_at(memchr::memchr(b'"', json).unwrap_or(json.len()));
        // A list or an object starts with room for four.
        values += memchr::memchr_iter(b',', marks).count();
        values += 4 * memchr::memchr2_iter(b'[', b'{', marks).count();
        if values > MAX_VALUES {
            return Err(Error::custom(format!("it has more than {MAX_VALUES} values")));
        }
        outline.extend_from_slice(marks);
        if rest.is_empty() {
            return Ok(outline);
        }
        let string =
            <&RawValue>::deserialize(&mut serde_json::Deserializer::from_slice(rest))?.get();
        let kept = if string.len() > MAX_KEPT_BYTES { r#""(a long string)""# } else { string };
        outline.extend_from_slice(kept.as_bytes());
        json = &rest[string.len()..];
    }
}
