//! What OpenAI's APIs share.

use serde_json::{Value, json};

use crate::{
    Usage,
    headers::KeyHeader,
    json::count,
    shape::{Shape, object},
};

pub(super) const KEY_HEADER: KeyHeader = KeyHeader { name: "authorization", prefix: "Bearer " };

pub(super) const CONTAINED_FIELDS: &str = "stream_options parallel_tool_calls store user \
    safety_identifier prompt_cache_key prompt_cache_retention top_logprobs";

pub(super) fn error_body(code: &str, message: &str) -> Value {
    json!({"error": {"message": message, "type": code, "param": null, "code": code}})
}

/// Where in its usage each vendor counts input that was read from a cache, written to one, and
/// written for an hour or for twelve. `~` stands for the details of the input.
const CACHE_READ: [&str; 5] = [
    "~/cached_tokens",
    "/prompt_cache_hit_tokens",
    "/cached_tokens",
    "/num_cached_tokens",
    "/cache_read_input_tokens",
];
const CACHE_WRITE: [&str; 5] = [
    "~/cache_write_tokens",
    "~/cache_creation_tokens",
    "~/cached_creation_tokens",
    "~/cache_creation_input_tokens",
    "/cache_creation_input_tokens",
];
const CACHE_WRITE_1H: [&str; 4] = [
    "~/cache_creation_token_details/ephemeral_1h_input_tokens",
    "~/cache_creation/ephemeral_1h_input_tokens",
    "/cache_creation/ephemeral_1h_input_tokens",
    "/claude_cache_creation_1_h_tokens",
];
const CACHE_WRITE_12H: [&str; 1] = ["~/cache_write_tokens_details/ttl_12h_tokens"];

/// OpenAI counts cached tokens inside the input, and reasoning inside the output. Other vendors put
/// either outside, which shows in their totals.
pub(super) fn read_usage(usage: &Value) -> Vec<Usage> {
    // Gateways give both APIs' names, and leave one pair at zero.
    let either = |names: [&str; 2]| names.into_iter().filter_map(|name| usage[name].as_u64()).max();
    let (input, output) =
        (either(["prompt_tokens", "input_tokens"]), either(["completion_tokens", "output_tokens"]));
    let Some((input, output)) = input.zip(output) else { return Vec::new() };
    let most = |places: &[&str], details: [&str; 2]| {
        let pointers =
            places.iter().flat_map(|place| details.map(|details| place.replace('~', details)));
        pointers.filter_map(|pointer| usage.pointer(&pointer)?.as_u64()).max().unwrap_or(0)
    };
    let of_input = |places| most(places, ["/prompt_tokens_details", "/input_tokens_details"]);
    let (cache_read, cache_write_1h, cache_write_12h) =
        (of_input(&CACHE_READ), of_input(&CACHE_WRITE_1H), of_input(&CACHE_WRITE_12H));
    let cache_write =
        of_input(&CACHE_WRITE).saturating_sub(cache_write_1h).saturating_sub(cache_write_12h);
    let cached =
        Usage { cache_read, cache_write, cache_write_1h, cache_write_12h, ..Usage::default() };
    let reasoning = most(
        &["~/reasoning_tokens", "/reasoning_tokens"],
        ["/completion_tokens_details", "/output_tokens_details"],
    );

    let beyond = count(&usage["total_tokens"]).saturating_sub(input).saturating_sub(output);
    let cache_is_outside =
        cached.all_input() > input || (beyond == cached.all_input() && beyond != reasoning);
    let (input, beyond) = match cache_is_outside {
        true => (input, beyond.saturating_sub(cached.all_input())),
        false => (input - cached.all_input(), beyond),
    };
    let hidden =
        if reasoning > output && count(&usage["total_tokens"]) == 0 { reasoning } else { beyond };
    vec![Usage { input, output: output.saturating_add(hidden), ..cached }]
}

/// Where a part of the input is to be cached up to.
pub(super) static BREAKPOINT: Shape = object! { mode, ttl: Shape::CacheLife };

/// The tiers that cost what the manifest's own rates say.
pub(super) const SERVICE_TIER: Shape = Shape::Mode(&["auto", "default"]);
