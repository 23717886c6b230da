//! The outline of JSON in which no object repeats a key.
//!
//! Parsers disagree on which repeat wins, so a body could show a cheap model here and a dear one to
//! the upstream.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, value::RawValue};

/// Prompts are most of a body, and nothing that is read from it is this long.
const MAX_KEPT_BYTES: usize = 1024;

/// A parsed value takes far more memory than its text. No model's context holds this many.
const MAX_VALUES: usize = 1_000_000;

pub(super) fn parse(json: &[u8]) -> serde_json::Result<Value> {
    let parsed = outline(json).and_then(|outline| serde_json::from_slice(&outline));
    // A syntax error is found again in the whole text, where its line and column are the caller's.
    let located = |error| serde_json::from_slice::<IgnoredAny>(json).err().unwrap_or(error);
    parsed.map(|Strict(value)| value).map_err(located)
}

/// `json` without its long strings, which the parser would unescape into a copy.
fn outline(mut json: &[u8]) -> serde_json::Result<Vec<u8>> {
    let (mut outline, mut values) = (Vec::new(), 0);
    loop {
        let (marks, rest) = json.split_at(memchr::memchr(b'"', json).unwrap_or(json.len()));
        values += memchr::memchr3_iter(b',', b'[', b'{', marks).count();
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

struct Strict(Value);

impl<'de> Deserialize<'de> for Strict {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StrictVisitor).map(Self)
    }
}

struct StrictVisitor;

macro_rules! scalars {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E: Error>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for StrictVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Value, A::Error> {
        let mut array = Vec::new();
        while let Some(Strict(element)) = elements.next_element()? {
            array.push(element);
        }
        Ok(array.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some((key, Strict(value))) = entries.next_entry::<String, _>()? {
            if object.contains_key(&key) {
                return Err(A::Error::custom(format!("the key {key:?} appears twice")));
            }
            object.insert(key, value);
        }
        Ok(object.into())
    }
}
