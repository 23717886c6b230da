//! Gives one request the look of another.

use serde_json::Value;

use super::{
    body::{Body, FORMAT_HOLDERS},
    template::{Template, sole_prompt},
};
use crate::{Call, NotSelfContained};

/// The fields besides the conversation on which a request's answer may depend.
const QUESTION: [&str; 8] = [
    "system",
    "instructions",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "response_format",
    "stop",
    "stop_sequences",
];

impl Template {
    /// `call` as the template's agent would send it.
    ///
    /// It keeps its conversation, any system prompt, tools and output format of its own, and its
    /// token limit if that is higher. All else becomes the template's. A call to another API is
    /// moved to the template's if it is only a prompt, and is otherwise left alone.
    pub fn dress(&self, call: &Call) -> Result<Call, NotSelfContained> {
        let Some(mut body) = dressed(&Body::read(call)?, self) else { return Ok(call.clone()) };
        body.order_as(&self.field_order);
        Ok(body.call(body.text()))
    }
}

fn dressed(own: &Body, template: &Template) -> Option<Body> {
    let conversation = own.get(own.conversation());
    let limit = own.limits().iter().filter_map(|field| own.get(field).as_u64()).max();
    let mut body = template.with_limit(limit.unwrap_or(0)).asking(&conversation);

    let question = QUESTION.into_iter().map(|field| (field, own.get(field)));
    let formats = FORMAT_HOLDERS.into_iter().filter_map(|field| {
        let format = own.get(field).get("format").filter(|it| !it.is_null())?.clone();
        let mut settings = body.get(field).as_object().cloned().unwrap_or_default();
        settings.insert("format".into(), format);
        Some((field, Value::Object(settings)))
    });
    let kept: Vec<_> = question.chain(formats).filter(|(_, value)| !value.is_null()).collect();
    if body.api != own.api && !(kept.is_empty() && sole_prompt(&conversation).is_some()) {
        return None;
    }
    if !own.get("tools").is_null() {
        body.remove(&["tool_choice"]);
    }
    kept.into_iter().for_each(|(field, value)| body.set(field, &value));
    Some(body)
}
