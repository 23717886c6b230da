//! Gives a buyer's own items the look of its agent's requests.

use earnest_harness::Call;
use serde_json::Value;

use super::{
    body::{Body, FORMAT_HOLDERS},
    shape,
    template::Template,
};
use crate::item::{Item, NotSelfContained, contained};

/// The fields besides the conversation on which an item's answer may depend.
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

/// Sends `items` as the agent sends `sample`, unless one already has its [`shape`], which shows that
/// they were drawn from the same traffic.
///
/// An item keeps its conversation, any system prompt, tools and output format of its own, and its
/// token limit if that is higher. All else becomes the sample's. An item for another API is moved
/// to the sample's if it is only a prompt, and is otherwise left alone.
pub fn dress(items: &mut [Item], sample: &Call) -> Result<(), NotSelfContained> {
    let template = Template::new(sample)?;
    let wanted = template.shape().0;
    if items.iter().any(|item| shape(&item.call) == wanted) {
        return Ok(());
    }
    let model = Body::read(&contained::as_sent(sample)?.0)?;
    for item in items {
        if let Some(mut body) = dressed(&Body::read(&item.call)?, &template) {
            body.order_like(&model);
            item.call = body.call(body.text());
        }
    }
    Ok(())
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

/// The text of a conversation that is one plain turn of the user's.
pub(super) fn sole_prompt(conversation: &Value) -> Option<&str> {
    match conversation.as_array().map(Vec::as_slice) {
        Some([turn]) if turn["role"] == "user" => turn["content"].as_str(),
        _ => conversation.as_str(),
    }
}
