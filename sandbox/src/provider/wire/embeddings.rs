//! Embeddings, which are digests of their inputs and mean nothing.

use earnest_signed::digest::sha256;
use serde_json::{Value, json};

use crate::model::Request;

pub(super) fn plain(request: &Request) -> Value {
    let input = &request.body["input"];
    let inputs = input.as_array().map_or(std::slice::from_ref(input), Vec::as_slice);
    let embed = |(index, input): (usize, &Value)| {
        let embedding = sha256(input.to_string()).0.map(|byte| f64::from(byte) / 128.0 - 1.0);
        json!({"object": "embedding", "index": index, "embedding": embedding})
    };
    let data: Vec<_> = inputs.iter().enumerate().map(embed).collect();
    let usage =
        json!({"prompt_tokens": request.input_tokens, "total_tokens": request.input_tokens});
    json!({"object": "list", "model": request.body["model"], "data": data, "usage": usage})
}
