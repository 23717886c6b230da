//! OpenAI's Embeddings.

use serde_json::Value;

use super::{Dialect, chat};
use crate::{
    Ask, Incomplete, Usage,
    json::list,
    partial::PartialReply,
    shape::{Shape, object},
};

/// The longest vector of any well-known model.
const MOST_DIMENSIONS: u64 = 4096;

pub(super) static DIALECT: Dialect = Dialect {
    path: "/v1/embeddings",
    conversation: "input",
    limits: &[],
    streams_usage_on_request: false,
    contained_fields: &[],
    request: &REQUEST,
    read_plain,
    read_event: |_, _, _| Err(Incomplete::Malformed),
    read_usage,
    ..chat::DIALECT
};

/// `input_type` and `truncate` are other vendors'.
static REQUEST: Shape =
    object! { model, input, dimensions, encoding_format, user, input_type, truncate };

/// Counts the texts, each of which is a string or a list of tokens, and sizes their vectors.
pub(crate) fn measure(ask: &mut Ask, body: &Value) {
    ask.choices = list(&body["input"]).iter().filter(|it| !it.is_number()).count().max(1) as u64;
    // OpenAI writes each float on an indented line of its own.
    let number_bytes = if body["encoding_format"] == "base64" { 6 } else { 24 };
    let dimensions = body["dimensions"].as_u64().filter(|&count| count > 0);
    ask.vector_bytes = dimensions.unwrap_or(MOST_DIMENSIONS).saturating_mul(number_bytes);
}

fn read_plain(reply: &mut PartialReply, body: &Value) -> Result<(), Incomplete> {
    body["data"].as_array().ok_or(Incomplete::Malformed)?;
    reply.identify(body);
    reply.take_usage(&body["usage"]);
    Ok(())
}

fn read_usage(usage: &Value) -> Vec<Usage> {
    let input = usage["prompt_tokens"].as_u64().max(usage["total_tokens"].as_u64());
    input.map(|input| Usage { input, ..Usage::default() }).into_iter().collect()
}
