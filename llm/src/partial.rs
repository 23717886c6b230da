//! What the readers of every API's replies build up.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::{
    Completion, Incomplete, ToolCall, Usage,
    json::{lenient, mend},
};

/// A reply under construction.
#[derive(Debug, Default)]
pub(crate) struct PartialReply {
    pub(crate) completion: Completion,
    /// Tool calls by the index that the stream gives them.
    pub(crate) tool_calls: BTreeMap<u64, ToolCall>,
    /// The fields of its usage so far.
    pub(crate) usage: Map<String, Value>,
    /// Whether the model has said why it stopped, so that the stream may end with no closing event.
    pub(crate) is_finished: bool,
    /// Whether the model has written a refusal, which counts only in place of an answer.
    pub(crate) has_refusal: bool,
    /// Text that came in pieces, for an API whose later events should repeat it.
    pub(crate) draft: String,
    /// Whether some of its text holds half of a character, whose other half may yet come.
    has_halves: bool,
}

impl PartialReply {
    /// A body or an event, unless it reports an error.
    pub(crate) fn parse(&mut self, json: &[u8]) -> Result<Value, Incomplete> {
        let mended = mend::stand_in_for_lone_surrogates(json);
        self.has_halves |= mended.is_some();
        let value =
            lenient::parse(mended.as_deref().unwrap_or(json)).ok_or(Incomplete::Malformed)?;
        check_error(&value["error"])?;
        Ok(value)
    }

    /// Takes the `id` and the `model` of a body or an event that has them.
    pub(crate) fn identify(&mut self, object: &Value) {
        let Completion { id, models, .. } = &mut self.completion;
        if id.is_empty() {
            *id = object["id"].as_str().unwrap_or_default().into();
        }
        let model = object["model"].as_str().filter(|name| !name.is_empty());
        models.extend(
            model.filter(|name| models.last().is_none_or(|last| last != name)).map(Into::into),
        );
    }

    /// Counts are cumulative. An event may repeat only some of them, or repeat them as zeros.
    pub(crate) fn take_usage(&mut self, usage: &Value) {
        merge(&mut self.usage, usage);
    }

    pub(crate) fn take_mode(&mut self, field: &str, holder: &Value) {
        if let Some(mode) = holder[field].as_str() {
            self.completion.modes.insert(field.into(), mode.into());
        }
    }

    pub(crate) fn count_use(&mut self, tool: &str) {
        *self.completion.tool_uses.entry(tool.into()).or_default() += 1;
    }

    /// Where the provider counts its tools' uses itself, its count is the one that it bills.
    pub(crate) fn take_counted_uses(&mut self) {
        let counted = self.usage.get("server_tool_use").and_then(Value::as_object);
        let uses = counted.into_iter().flatten().filter_map(|(name, uses)| {
            Some((name.strip_suffix("_requests")?.to_owned(), uses.as_u64()?))
        });
        self.completion.tool_uses.extend(uses);
    }

    pub(crate) fn into_completion(self, passes: Vec<Usage>) -> Completion {
        let (usage, tool_calls) =
            (passes.iter().copied().reduce(Usage::plus), self.tool_calls.into_values().collect());
        let mut completion = Completion { usage, passes, tool_calls, ..self.completion };
        completion.refused |= self.has_refusal && completion.text.trim().is_empty();
        if self.has_halves {
            let arguments = completion.tool_calls.iter_mut().map(|call| &mut call.arguments);
            arguments
                .chain([&mut completion.text])
                .for_each(|text| *text = mend::join_halves(text));
        }
        completion
    }
}

/// The official SDKs raise for an error unless it is empty.
pub(crate) fn check_error(error: &Value) -> Result<(), Incomplete> {
    let is_empty = match error {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    };
    if is_empty { Ok(()) } else { Err(Incomplete::Reported(error.to_string())) }
}

fn merge(known: &mut Map<String, Value>, newer: &Value) {
    for (name, value) in newer.as_object().into_iter().flatten() {
        match (known.get_mut(name), value) {
            (Some(Value::Object(inner)), Value::Object(_)) => merge(inner, value),
            (Some(_), _) if *value == 0 || value.as_array().is_some_and(Vec::is_empty) => {}
            (_, Value::Null) => {}
            _ => drop(known.insert(name.clone(), value.clone())),
        }
    }
}
