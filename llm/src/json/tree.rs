//! Builds a [`Value`] from a stranger's JSON.
//!
//! `Value`'s own reader takes the string under [`RAW_KEY`] for more JSON, with a fresh limit on
//! depth. Nested, that overflows the stack.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

const RAW_KEY: &str = "$serde_json::private::RawValue";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tree {
    /// Refuses a repeated key, and [`RAW_KEY`]. Any parser may then be given the same text.
    Strict,
    /// Takes any key, and the last of its repeats.
    Lenient,
}

impl Tree {
    pub(super) fn read(self, json: &[u8]) -> serde_json::Result<Value> {
        let mut parser = serde_json::Deserializer::from_slice(json);
        let value = self.deserialize(&mut parser)?;
        parser.end().map(|()| value)
    }
}

impl<'de> DeserializeSeed<'de> for Tree {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E: Error>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Tree {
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
        while let Some(element) = elements.next_element_seed(self)? {
            array.push(element);
        }
        Ok(array.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            if self == Self::Strict && key == RAW_KEY {
                return Err(A::Error::custom(format!("the key {key:?} is reserved")));
            }
            if self == Self::Strict && object.contains_key(&key) {
                return Err(A::Error::custom(format!("the key {key:?} appears twice")));
            }
            object.insert(key, entries.next_value_seed(self)?);
        }
        Ok(object.into())
    }
}
