//! Reads a model's report, whole or not at all.

use std::collections::BTreeSet;

use crate::expression::{Fault, Meter, Value};

#[derive(Debug, Default)]
pub(super) struct Report {
    pub(super) claims: Vec<Claim>,
    /// The subjects that its author says it did not check.
    pub(super) unchecked: BTreeSet<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Claim {
    pub(super) subject: String,
    pub(super) call: Option<String>,
    pub(super) result: Value,
}

impl Report {
    /// `None` unless `text` is one JSON report, bare or in a code fence.
    pub(super) fn read(text: &str, meter: &mut Meter) -> Result<Option<Self>, Fault> {
        let text = text.trim_ascii();
        let fenced = text.strip_prefix("```").and_then(|text| text.strip_suffix("```"));
        let json = fenced.map_or(text, |text| text.strip_prefix("json").unwrap_or(text));
        Ok(Value::if_json(json.as_bytes(), meter)?.as_ref().and_then(Self::of))
    }

    fn of(report: &Value) -> Option<Self> {
        let claims = report.get("claims")?.items().ok()?.iter().map(Claim::of);
        let unchecked = given(report, "unchecked").map_or(Ok(&[][..]), Value::items).ok()?;
        Some(Self {
            claims: claims.collect::<Option<_>>()?,
            unchecked: unchecked.iter().map(string).collect::<Option<_>>()?,
        })
    }
}

impl Claim {
    fn of(claim: &Value) -> Option<Self> {
        let call = match given(claim, "call") {
            Some(call) => Some(string(call)?).filter(|call| !call.is_empty()),
            None => None,
        };
        let result = claim.get("result").cloned().unwrap_or_default();
        Some(Self { subject: string(claim.get("subject")?)?, call, result })
    }
}

fn given<'a>(map: &'a Value, field: &str) -> Option<&'a Value> {
    map.get(field).filter(|value| !matches!(value, Value::Null))
}

fn string(value: &Value) -> Option<String> {
    value.text().ok().map(str::to_owned)
}
