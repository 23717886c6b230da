//! OpenAI's Embeddings.

use serde_json::Value;

use super::{Dialect, chat};
use crate::{
    Incomplete, Usage,
    partial::PartialReply,
    shape::{Shape, object},
};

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
