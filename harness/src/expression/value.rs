//! The values that nodes pass each other: JSON, with no floating point.

use std::{collections::BTreeMap, sync::Arc};

use super::{Fault, Meter};

/// How deeply lists and maps may nest, which bounds every recursion over a value.
pub(super) const MAX_DEPTH: u8 = 64;

type Fields = BTreeMap<Arc<str>, Value>;

/// A JSON value. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub enum Value {
    /// `null`.
    #[default]
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// Any other number, which is carried as it was written and never computed with.
    Number(Arc<str>),
    /// A string.
    Text(Arc<str>),
    /// A list, and how deeply it nests.
    List(Arc<[Value]>, u8),
    /// A map, in the order of its keys, and how deeply it nests.
    Map(Arc<Fields>, u8),
}

impl Value {
    /// A list of these.
    pub fn list(items: impl IntoIterator<Item = Self>) -> Result<Self, Fault> {
        let items: Arc<[_]> = items.into_iter().collect();
        let depth = depth_around(items.iter())?;
        Ok(Self::List(items, depth))
    }

    /// A map of these, none of whose keys may repeat.
    pub fn map<K: Into<Arc<str>>>(
        entries: impl IntoIterator<Item = (K, Self)>,
    ) -> Result<Self, Fault> {
        let mut fields = Fields::new();
        for (key, value) in entries {
            if fields.insert(key.into(), value).is_some() {
                return Err(Fault::Rule("a map has the same key twice"));
            }
        }
        let depth = depth_around(fields.values())?;
        Ok(Self::Map(fields.into(), depth))
    }

    /// A map's field.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.fields().ok()?.get(key)
    }

    /// The string that this must be.
    pub fn text(&self) -> Result<&str, Fault> {
        if let Self::Text(text) = self { Ok(text) } else { Err(self.is_not("a string")) }
    }

    /// The list that this must be.
    pub fn items(&self) -> Result<&[Self], Fault> {
        if let Self::List(items, _) = self { Ok(items) } else { Err(self.is_not("a list")) }
    }

    pub(crate) fn fields(&self) -> Result<&Fields, Fault> {
        if let Self::Map(fields, _) = self { Ok(fields) } else { Err(self.is_not("a map")) }
    }

    pub(crate) fn truth(&self) -> Result<bool, Fault> {
        if let Self::Bool(truth) = self { Ok(*truth) } else { Err(self.is_not("true or false")) }
    }

    pub(crate) fn int(&self) -> Result<i64, Fault> {
        if let Self::Int(int) = self { Ok(*int) } else { Err(self.is_not("an integer")) }
    }

    /// A string, number or boolean as text.
    pub(crate) fn spelled(&self) -> Result<Arc<str>, Fault> {
        match self {
            Self::Text(text) | Self::Number(text) => Ok(text.clone()),
            Self::Int(int) => Ok(int.to_string().into()),
            Self::Bool(truth) => Ok(truth.to_string().into()),
            _ => Err(self.is_not("a string, number or boolean")),
        }
    }

    /// Metered, since a value that shares its parts can be far larger than its memory.
    pub(crate) fn equals(&self, other: &Self, meter: &mut Meter) -> Result<bool, Fault> {
        meter.steps(1)?;
        Ok(match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Number(a), Self::Number(b)) | (Self::Text(a), Self::Text(b)) => {
                meter.bytes(a.len().min(b.len()))?;
                a == b
            }
            (Self::List(a, _), Self::List(b, _)) if a.len() == b.len() => {
                for (a, b) in a.iter().zip(b.iter()) {
                    if !a.equals(b, meter)? {
                        return Ok(false);
                    }
                }
                true
            }
            (Self::Map(a, _), Self::Map(b, _)) if a.len() == b.len() => {
                for ((key, a), (other_key, b)) in a.iter().zip(b.iter()) {
                    meter.bytes(key.len())?;
                    if key != other_key || !a.equals(b, meter)? {
                        return Ok(false);
                    }
                }
                true
            }
            _ => false,
        })
    }

    pub(super) fn is_not(&self, expected: &'static str) -> Fault {
        let found = match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Int(_) => "an integer",
            Self::Number(_) => "a number that is not a 64-bit integer",
            Self::Text(_) => "a string",
            Self::List(..) => "a list",
            Self::Map(..) => "a map",
        };
        Fault::Type(expected, found)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

fn depth_around<'a>(parts: impl Iterator<Item = &'a Value>) -> Result<u8, Fault> {
    let depths = parts.map(|part| match part {
        Value::List(_, depth) | Value::Map(_, depth) => *depth,
        _ => 0,
    });
    let depth = 1 + depths.max().unwrap_or(0);
    if depth > MAX_DEPTH { Err(Fault::Rule("a value is nested too deeply")) } else { Ok(depth) }
}
