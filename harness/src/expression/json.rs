//! Reads and writes values as JSON, paying as it goes.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_with::serde_as;

use super::{Fault, Meter, Value, value::MAX_DEPTH};

/// The longest JSON text that is read.
const MAX_BYTES: usize = 16 << 20;

/// Leaves room for a graph to wrap what it has read.
const MAX_READ_DEPTH: u8 = MAX_DEPTH - 16;

#[serde_as]
#[derive(Deserialize)]
struct Entries<'a>(
    #[serde(borrow)]
    #[serde_as(as = "serde_with::Map<_, _>")]
    Vec<(String, &'a RawValue)>,
);

impl Value {
    /// Reads JSON in which no object repeats a key.
    pub fn from_json(json: &[u8], meter: &mut Meter) -> Result<Self, Fault> {
        if json.len() > MAX_BYTES {
            return Err(Fault::Rule("the JSON is longer than 16 MiB"));
        }
        meter.bytes(json.len())?;
        read(serde_json::from_slice(json).map_err(|_| Fault::NotJson)?, MAX_READ_DEPTH, meter)
    }

    /// Like [`from_json`](Self::from_json), with `None` for what is not JSON.
    pub(crate) fn if_json(json: &[u8], meter: &mut Meter) -> Result<Option<Self>, Fault> {
        match Self::from_json(json, meter) {
            Err(Fault::NotJson) => Ok(None),
            read => read.map(Some),
        }
    }

    /// Writes JSON with no spaces, and keys in order.
    pub fn to_json(&self, meter: &mut Meter) -> Result<String, Fault> {
        let mut out = String::new();
        write(self, &mut out, meter)?;
        Ok(out)
    }
}

/// Goes a level at a time through raw text, so that no number is ever a float.
fn read(raw: &RawValue, depth_left: u8, meter: &mut Meter) -> Result<Value, Fault> {
    fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Fault> {
        serde_json::from_str(json).map_err(|_| Fault::NotJson)
    }

    let json = raw.get();
    meter.steps(1)?;
    meter.bytes(json.len() / 8)?;
    match json.as_bytes().first() {
        Some(b'[' | b'{') if depth_left == 0 => Err(Fault::NotJson),
        Some(b'[') => {
            let items = parse::<Vec<&RawValue>>(json)?.into_iter();
            let items = items.map(|item| read(item, depth_left - 1, meter));
            Value::list(items.collect::<Result<Vec<_>, _>>()?)
        }
        Some(b'{') => {
            let Entries(entries) = parse(json)?;
            // A map's smallest allocation has room for several fields.
            meter.steps(8)?;
            let entries = entries
                .into_iter()
                .map(|(key, value)| Ok((key, read(value, depth_left - 1, meter)?)));
            Value::map(entries.collect::<Result<Vec<_>, Fault>>()?).map_err(|_| Fault::NotJson)
        }
        Some(b'"') => parse::<String>(json).map(|text| Value::Text(text.into())),
        Some(b't' | b'f') => Ok(Value::Bool(json == "true")),
        Some(b'n') => Ok(Value::Null),
        _ => Ok(json.parse().map_or_else(|_| Value::Number(json.into()), Value::Int)),
    }
}

fn write(value: &Value, out: &mut String, meter: &mut Meter) -> Result<(), Fault> {
    meter.steps(1)?;
    match value {
        Value::Null => out.push_str("null"),
        Value::Text(text) => write_text(text, out, meter)?,
        Value::Bool(_) | Value::Int(_) | Value::Number(_) => {
            let spelled = value.spelled()?;
            meter.bytes(spelled.len())?;
            out.push_str(&spelled);
        }
        Value::List(items, _) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.extend((index > 0).then_some(','));
                write(item, out, meter)?;
            }
            out.push(']');
        }
        Value::Map(fields, _) => {
            out.push('{');
            for (index, (key, field)) in fields.iter().enumerate() {
                out.extend((index > 0).then_some(','));
                write_text(key, out, meter)?;
                out.push(':');
                write(field, out, meter)?;
            }
            out.push('}');
        }
    }
    Ok(())
}

fn write_text(text: &str, out: &mut String, meter: &mut Meter) -> Result<(), Fault> {
    meter.bytes(text.len())?;
    let escaped = text.bytes().filter(|byte| matches!(byte, ..b' ' | b'"' | b'\\')).count();
    meter.bytes(5 * escaped)?;
    out.push_str(&serde_json::to_string(text).expect("any string can be JSON"));
    Ok(())
}
