//! A JSON object whose numbers keep their text, and so never pass through a float.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_with::{Map, Same, de::DeserializeAsWrap};

use super::{NotImported, cost::Cost};

/// An object's fields, without those that are null or that the seller ignores.
pub(super) struct Fields<'a> {
    values: BTreeMap<String, &'a RawValue>,
    ignored: &'a [String],
}

/// An object's members in order, repeated names included.
pub(super) fn pairs(object: &str) -> serde_json::Result<Vec<(String, &RawValue)>> {
    serde_json::from_str(object).map(DeserializeAsWrap::<_, Map<Same, Same>>::into_inner)
}

impl<'a> Fields<'a> {
    pub fn parse(
        name: &str,
        raw: &'a RawValue,
        ignored: &'a [String],
    ) -> Result<Self, NotImported> {
        let pairs = pairs(raw.get()).map_err(|_| NotImported::invalid(name, "is not an object"))?;
        let mut values = BTreeMap::new();
        for (field, value) in pairs {
            if value.get() == "null" || ignored.contains(&field) {
                continue;
            }
            if values.insert(field.clone(), value).is_some_and(|old| old.get() != value.get()) {
                return Err(NotImported::invalid(&field, "is given twice"));
            }
        }
        Ok(Self { values, ignored })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.values.keys().map(String::as_str)
    }

    pub fn has(&self, field: &str) -> bool {
        self.values.contains_key(field)
    }

    /// Puts `newer`'s fields in place of these.
    pub fn update(&mut self, newer: Self) {
        self.values.extend(newer.values);
    }

    /// A number, in quotes or not.
    pub fn cost(&self, field: &str) -> Result<Option<Cost>, NotImported> {
        self.values.get(field).map(|raw| number(field, raw)).transpose()
    }

    /// Whether the field holds anything but a zero.
    pub fn charges(&self, field: &str) -> bool {
        self.cost(field).map_or(true, |cost| cost.is_some_and(|cost| !cost.is_zero()))
    }

    pub fn count(&self, field: &str) -> Result<Option<u64>, NotImported> {
        self.values.get(field).map(|raw| count(field, raw)).transpose()
    }

    /// A token limit. Zero stands for an unknown one.
    pub fn limit(&self, field: &str) -> Result<Option<u64>, NotImported> {
        Ok(self.count(field)?.filter(|&limit| limit > 0))
    }

    pub fn counts(&self, field: &str) -> Result<Vec<u64>, NotImported> {
        self.list(field)?.into_iter().map(|raw| count(field, raw)).collect()
    }

    pub fn object(&self, field: &str) -> Result<Option<Self>, NotImported> {
        self.values.get(field).map(|raw| Self::parse(field, raw, self.ignored)).transpose()
    }

    pub fn objects(&self, field: &str) -> Result<Vec<Self>, NotImported> {
        self.list(field)?.into_iter().map(|raw| Self::parse(field, raw, self.ignored)).collect()
    }

    pub fn get<T: Deserialize<'a>>(&self, field: &str) -> Result<Option<T>, NotImported> {
        let value = self.values.get(field).map(|raw| serde_json::from_str(raw.get()));
        value.transpose().map_err(|_| NotImported::invalid(field, "has the wrong type"))
    }

    fn list(&self, field: &str) -> Result<Vec<&'a RawValue>, NotImported> {
        self.get(field).map(Option::unwrap_or_default)
    }
}

fn number(field: &str, raw: &RawValue) -> Result<Cost, NotImported> {
    Cost::parse(raw.get().trim_matches('"')).map_err(|problem| NotImported::invalid(field, problem))
}

fn count(field: &str, raw: &RawValue) -> Result<u64, NotImported> {
    number(field, raw)?.count().ok_or_else(|| NotImported::invalid(field, "is not a whole number"))
}
