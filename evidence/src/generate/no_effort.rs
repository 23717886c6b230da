//! Requests that leave a model no room to work, to measure what a skimming seller would score.

use earnest_harness::api::Api;
use serde_json::{Value, json};

use super::body::Body;
use crate::grader::Grader;
use crate::item::{Item, NotSelfContained};

/// What calibration adds to a prompt to measure a model without effort.
pub const ANSWER_ONLY: &str = "Reply with the answer only, and no working.";

/// `item`, asking for its answer alone.
pub(crate) fn without_effort(item: &Item) -> Result<Item, NotSelfContained> {
    let mut body = Body::read(&item.call)?;
    restrict(&mut body, &item.answer, &item.grader);
    let mut conversation = body.get(body.conversation());
    instruct(&mut conversation);
    body.set(body.conversation(), &conversation);
    Ok(Item { call: body.call(body.text()), ..item.clone() })
}

/// Turns reasoning off, and limits the reply to about the length of its answer.
pub(super) fn restrict(body: &mut Body, answer: &str, grader: &Grader) {
    let wrapping = match grader {
        // Sixteen tokens is the least that the Responses API accepts.
        Grader::Number | Grader::Word | Grader::Choice => 16,
        Grader::JsonField(_) | Grader::ToolCall => 256,
    };
    let given = body.limits().iter().rfind(|field| !body.get(field).is_null());
    // OpenAI's reasoning models refuse `max_tokens`.
    let reasons = !body.get("reasoning_effort").is_null();
    let default = if reasons { "max_completion_tokens" } else { body.limits()[0] };
    body.remove(body.limits());
    body.set(given.unwrap_or(&default), &json!(wrapping + answer.len() / 2));

    // A model without reasoning refuses these fields, so they are changed and never added.
    let (field, off) = match body.api {
        Api::Chat => ("reasoning_effort", json!("none")),
        Api::Messages => ("thinking", json!({"type": "disabled"})),
        Api::Responses => ("reasoning", json!({"effort": "none"})),
    };
    if !body.get(field).is_null() {
        body.set(field, &off);
    }
    // Its rules for thinking blocks are refused once thinking is off.
    body.remove(&["context_management"]);
}

/// Some servers refuse two user turns in a row, so the instruction joins the last where it can.
fn instruct(conversation: &mut Value) {
    match conversation {
        Value::String(text) => *text += &format!("\n\n{ANSWER_ONLY}"),
        Value::Array(turns) => match turns.last_mut() {
            Some(turn) if turn["role"] == "user" && turn["content"].is_string() => {
                instruct(&mut turn["content"]);
            }
            _ => turns.push(json!({"role": "user", "content": ANSWER_ONLY})),
        },
        _ => {}
    }
}
