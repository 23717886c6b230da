//! Requests that leave a model no room to work, to measure what a skimming seller would score.

use serde_json::{Value, json};

use super::body::Body;
use crate::{Call, NotSelfContained};

impl Call {
    /// The request with reasoning off, a reply of at most `limit` tokens, and `instruction` added.
    pub fn without_effort(&self, limit: u64, instruction: &str) -> Result<Self, NotSelfContained> {
        let mut body = Body::read(self)?;
        restrict(&mut body, limit);
        let mut conversation = body.get(body.conversation());
        instruct(&mut conversation, instruction);
        body.set(body.conversation(), &conversation);
        Ok(body.call(body.text()))
    }
}

/// Turns reasoning off, and limits the reply.
pub(super) fn restrict(body: &mut Body, limit: u64) {
    let dialect = body.api.dialect();
    let sets_reasoning = !body.get(dialect.reasoning.field).is_null();
    let given = body.limits().iter().rfind(|field| !body.get(field).is_null());
    // OpenAI's reasoning models refuse the oldest name.
    let default = if sets_reasoning { dialect.newest_limit() } else { dialect.limits[0] };
    body.remove(body.limits());
    body.set(given.unwrap_or(&default), &limit.into());

    // A model without reasoning refuses the field, so it is changed and never added.
    if sets_reasoning {
        body.set(dialect.reasoning.field, &dialect.reasoning.turned_off());
    }
    // Anthropic's rules for thinking blocks are refused once thinking is off.
    body.remove(&["context_management"]);
}

/// Some servers refuse two user turns in a row, so the instruction joins the last where it can.
fn instruct(conversation: &mut Value, instruction: &str) {
    match conversation {
        Value::String(text) => *text += &format!("\n\n{instruction}"),
        Value::Array(turns) => match turns.last_mut() {
            Some(turn) if turn["role"] == "user" && turn["content"].is_string() => {
                instruct(&mut turn["content"], instruction);
            }
            _ => turns.push(json!({"role": "user", "content": instruction})),
        },
        _ => {}
    }
}
