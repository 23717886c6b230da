//! Reads any JSON that an upstream sends.
//!
//! `serde_json` refuses some valid JSON, such as deep nesting or a huge number, and a buyer can have
//! that written into a tool's input or echoed from its request. If the reply then had no price, the
//! buyer would get it for nothing.

use std::collections::BTreeMap;

use serde_json::{Value, value::RawValue};

use super::tree::Tree;

/// The deepest field that is read is a Responses event's `response.output[i].content[j].text`.
const LEVELS_READ: u8 = 6;

/// `None` unless `json` is JSON. A part that a [`Value`] cannot hold becomes a string of its text.
pub(crate) fn parse(json: &[u8]) -> Option<Value> {
    let in_parts = || Some(in_parts(serde_json::from_slice(json).ok()?, LEVELS_READ));
    Tree::Lenient.read(json).ok().or_else(in_parts)
}

/// Each level reads the text again, so `levels` bounds the time as well as the stack.
fn in_parts(raw: &RawValue, levels: u8) -> Value {
    let text = raw.get();
    let Some(below) = levels.checked_sub(1) else { return text.into() };
    let part = |raw: &RawValue| {
        Tree::Lenient.read(raw.get().as_bytes()).unwrap_or_else(|_| in_parts(raw, below))
    };
    if let Ok(fields) = serde_json::from_str::<BTreeMap<String, &RawValue>>(text) {
        Value::Object(fields.into_iter().map(|(name, raw)| (name, part(raw))).collect())
    } else if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text) {
        Value::Array(items.into_iter().map(part).collect())
    } else {
        text.into()
    }
}
