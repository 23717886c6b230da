//! Usage, as each provider writes it.

use earnest_llm::{Api, Usage};
use serde_json::{Value, json};

use crate::replies::{plain, stream};

/// Input, output, cache reads, and cache writes of each life.
fn counts(usage: Usage) -> [u64; 6] {
    [
        usage.input,
        usage.output,
        usage.cache_read,
        usage.cache_write,
        usage.cache_write_1h,
        usage.cache_write_12h,
    ]
}

#[test]
fn each_vendors_cache_and_reasoning_are_counted_once() {
    let reasoning = |tokens| json!({"reasoning_tokens": tokens});
    for (vendor, more, expected) in [
        (
            "OpenAI",
            json!({"total_tokens": 1050, "prompt_tokens_details": {"cached_tokens": 600, "cache_write_tokens": 300}, "completion_tokens_details": reasoning(40)}),
            [100, 50, 600, 300, 0, 0],
        ),
        (
            "xAI",
            json!({"total_tokens": 1090, "completion_tokens_details": reasoning(40)}),
            [1000, 90, 0, 0, 0, 0],
        ),
        (
            "xAI, with as much reasoning as cache",
            json!({"total_tokens": 1090, "prompt_tokens_details": {"cached_tokens": 40}, "completion_tokens_details": reasoning(40)}),
            [960, 90, 40, 0, 0, 0],
        ),
        ("Gemini", json!({"total_tokens": 1750}), [1000, 750, 0, 0, 0, 0]),
        (
            "reasoning that a gateway has overestimated",
            json!({"total_tokens": 1050, "completion_tokens_details": reasoning(54)}),
            [1000, 50, 0, 0, 0, 0],
        ),
        ("no total", json!({"completion_tokens_details": reasoning(700)}), [1000, 750, 0, 0, 0, 0]),
        (
            "DeepSeek",
            json!({"prompt_cache_hit_tokens": 900, "prompt_tokens_details": {"cached_tokens": 900}}),
            [100, 50, 900, 0, 0, 0],
        ),
        ("Moonshot", json!({"cached_tokens": 900}), [100, 50, 900, 0, 0, 0]),
        (
            "Qwen",
            json!({"prompt_tokens_details": {"cache_creation_input_tokens": 800}}),
            [200, 50, 0, 800, 0, 0],
        ),
        (
            "LiteLLM",
            json!({"cache_creation_input_tokens": 900, "prompt_tokens_details": {"cache_creation_token_details": {"ephemeral_1h_input_tokens": 700}}}),
            [100, 50, 0, 200, 700, 0],
        ),
        (
            "a cache outside the input",
            json!({"total_tokens": 1650, "cache_read_input_tokens": 600}),
            [1000, 50, 600, 0, 0, 0],
        ),
        (
            "one larger than the input",
            json!({"cache_read_input_tokens": 5000}),
            [1000, 50, 5000, 0, 0, 0],
        ),
        (
            "both APIs' names",
            json!({"input_tokens": 0, "output_tokens": 0}),
            [1000, 50, 0, 0, 0, 0],
        ),
    ] {
        let mut usage = more;
        (usage["prompt_tokens"], usage["completion_tokens"]) = (1000.into(), 50.into());
        let reply =
            plain(Api::Chat, json!({"choices": [{"message": {}}], "usage": usage})).unwrap();
        assert_eq!(counts(reply.usage.unwrap()), expected, "{vendor}");
    }

    let details = json!({"cached_tokens": 0, "cache_write_tokens": 900, "cache_write_tokens_details": {"ttl_12h_tokens": 600}});
    let usage = json!({"input_tokens": 1000, "output_tokens": 50, "input_tokens_details": details});
    let reply = plain(Api::Responses, json!({"status": "completed", "usage": usage})).unwrap();
    assert_eq!(counts(reply.usage.unwrap()), [100, 50, 0, 300, 0, 600]);
}

#[test]
fn usage_is_found_wherever_a_stream_puts_it_and_zeros_erase_nothing() {
    let (usage, zeros) = (
        json!({"prompt_tokens": 7, "completion_tokens": 3}),
        json!({"prompt_tokens": 0, "completion_tokens": 0}),
    );
    for event in [
        json!({"choices": [{"usage": usage}]}),
        json!({"x_groq": {"usage": usage}}),
        json!({"usage": usage}),
    ] {
        let reply = stream(
            Api::Chat,
            &[json!({"usage": zeros}), event, json!({"usage": zeros})],
            "data: [DONE]\n\n",
        );
        assert_eq!(counts(reply.unwrap().usage.unwrap()), [7, 3, 0, 0, 0, 0]);
    }
    let start = json!({"type": "message_start", "message": {"usage": {"input_tokens": 7, "cache_read_input_tokens": 5, "output_tokens": 1}}});
    let end = json!({"type": "message_delta", "usage": {"input_tokens": 0, "cache_read_input_tokens": 0, "output_tokens": 3}});
    let reply = stream(Api::Messages, &[start, end, json!({"type": "message_stop"})], "").unwrap();
    assert_eq!(counts(reply.usage.unwrap()), [7, 3, 5, 0, 0, 0]);
}

#[test]
fn every_pass_of_the_model_is_counted_once() {
    let pass =
        |kind, input, output| json!({"type": kind, "input_tokens": input, "output_tokens": output});
    let summary = pass("compaction", 60_000, 1_500);
    for (iterations, passes) in [
        (json!([summary]), vec![(2_000, 100), (60_000, 1_500)]),
        (json!([summary, pass("message", 2_000, 100)]), vec![(2_000, 100), (60_000, 1_500)]),
        (
            json!([pass("message", 500, 40), pass("message", 1_500, 60)]),
            vec![(500, 40), (1_500, 60)],
        ),
        (json!([pass("message", 500, 40)]), vec![(2_000, 100)]),
        (Value::Null, vec![(2_000, 100)]),
    ] {
        let usage = json!({"input_tokens": 2_000, "output_tokens": 100, "iterations": iterations});
        let reply = plain(Api::Messages, json!({"content": [], "usage": usage})).unwrap();
        assert_eq!(
            Vec::from_iter(reply.passes.iter().map(|pass| (pass.input, pass.output))),
            passes
        );
    }
}

#[test]
fn a_hosted_tools_uses_are_counted_as_they_are_billed() {
    let call = |action| json!({"type": "web_search_call", "action": {"type": action}});
    let output = json!([call("search"), call("open_page"), call("search"), {"type": "file_search_call", "status": "failed"}]);
    let reply = plain(Api::Responses, json!({"status": "completed", "output": output})).unwrap();
    assert_eq!(["web_search_preview", "file_search"].map(|tool| reply.uses_of(tool)), [2, 0]);

    let block = |name| json!({"type": "server_tool_use", "name": name});
    let content = [block("web_search"), block("web_search"), block("bash_code_execution")];
    let reply = plain(
        Api::Messages,
        json!({"content": content, "usage": {"server_tool_use": {"web_search_requests": 1}}}),
    )
    .unwrap();
    assert_eq!(["web_search", "code_execution"].map(|tool| reply.uses_of(tool)), [1, 1]);
}
