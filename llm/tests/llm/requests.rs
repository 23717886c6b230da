//! What is not known to be safe is named, wherever it stands.

use earnest_llm::{Api, Ask, CacheLife, Call, InvalidRequest, Template};
use serde_json::{Value, json};

fn read(api: Api, mut body: Value) -> Result<Ask, InvalidRequest> {
    body["model"] = "m".into();
    Ask::read(api, body.to_string().as_bytes())
}

/// All that a manifest would have to allow or price, and then each stored id behind an `@`.
fn needs(api: Api, body: Value) -> String {
    let Ask { features, hosted_tools, modes, stored, .. } = read(api, body).unwrap();
    let names = features.into_iter().chain(hosted_tools.into_keys()).chain(modes.into_values());
    names.chain(stored.into_iter().map(|id| format!("@{id}"))).collect::<Vec<_>>().join(" ")
}

fn turn(part: Value) -> Value {
    json!({"messages": [{"role": "user", "content": [part]}]})
}

#[test]
fn chat() {
    let function = json!({"name": "f", "parameters": {"type": "web_search", "file_id": "mine"}});
    for (body, expected) in [
        (
            json!({"promptCacheKey": "k", "top_k": 4, "reasoning": {"effort": "low"}, "provider": null}),
            "",
        ),
        (json!({"tools": [{"type": "function", "function": function}], "tool_choice": "auto"}), ""),
        (json!({"modalities": ["text"], "service_tier": "auto", "audio": false}), ""),
        (
            json!({"preset": "p", "provider": {"order": ["x"]}, "modalities": ["text", "image"]}),
            "modalities preset provider",
        ),
        (json!({"enable_search": false, "temperature": {"x": 1}}), "enable_search temperature"),
        (
            json!({"chat_template_kwargs": {"enable_thinking": true, "chat_template": "{{x}}"}}),
            "chat_template_kwargs.chat_template",
        ),
        (
            json!({"tools": [{"googleSearch": {}}, {"type": "web_search_20250305"}, "browser"]}),
            "browser function.googleSearch web_search",
        ),
        (json!({"tools": [{"type": ["function"]}, {"type": "function_2"}]}), "function_2 tools"),
        (
            json!({"tool_choice": {"type": "allowed_tools", "allowed_tools": {"tools": [{"type": "mcp"}]}}}),
            "mcp",
        ),
        (
            json!({"service_tier": "priority", "web_search_options": {}}),
            "web_search_options priority",
        ),
        (turn(json!({"type": "video_url", "video_url": {"url": "u"}})), "video_url"),
        (turn(json!({"type": "text", "text": "t", "video": "u"})), "text.video"),
        (turn(json!({"type": "input_audio", "input_audio": {"data": "d"}})), "input_audio"),
        (turn(json!({"type": "image_url", "image_url": {"url": "HTTPS://a/b:c"}})), ""),
        (turn(json!({"type": "image_url", "image_url": {"url": "ms://f"}})), "@ms://f"),
        (turn(json!({"type": "image_url", "image_url": "file:/etc/x"})), "@file:/etc/x"),
        (turn(json!({"type": "file", "file": {"file_id": "file_1"}})), "@file_1"),
        (
            json!({"messages": [{"role": "assistant", "audio": {"id": "audio_1"}, "tools": []}]}),
            "messages.tools @audio_1",
        ),
    ] {
        assert_eq!(needs(Api::Chat, body.clone()), expected, "{body}");
    }
}

#[test]
fn messages() {
    let search = json!({"type": "web_search_20260318", "name": "web_search"});
    let file = json!({"type": "document", "source": {"type": "file", "file_id": "file_1"}});
    for (body, expected) in [
        (
            json!({"tools": [{"name": "f", "input_schema": {}}, {"type": "bash_20250124", "name": "bash"}]}),
            "",
        ),
        (
            json!({"tools": [{"type": "tool_search_tool_bm25_20251119"}, {"type": "tool_search_tool_bm25"}]}),
            "tool_search_tool_bm25",
        ),
        (
            json!({"context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]}}),
            "",
        ),
        (turn(json!({"type": "tool_use", "id": "t", "name": "f", "input": file})), ""),
        (turn(json!({"type": "tool_result", "tool_use_id": "t", "content": [file]})), "@file_1"),
        (
            turn(
                json!({"type": "web_fetch_tool_result", "content": {"type": "web_fetch_result", "content": file}}),
            ),
            "@file_1",
        ),
        (
            turn(
                json!({"type": "tool_addition", "tool": {"type": "tool_definition", "definition": search}}),
            ),
            "tool_addition web_search",
        ),
        (json!({"tools": [{"type": "advisor_20260301", "model": "dear"}]}), "advisor"),
        (
            json!({"fallbacks": [{"model": "dear"}], "billing_policy": {}}),
            "billing_policy fallbacks",
        ),
        (json!({"thread": {"type": "continue", "previous_message_id": "msg_1"}}), "thread @msg_1"),
        (json!({"diagnostics": {"previous_message_id": "msg_1"}}), "@msg_1"),
        (
            json!({"container": {"skills": [{"type": "custom", "skill_id": "skill_1"}]}}),
            "container @skill_1",
        ),
        (
            json!({"container": "container_1", "speed": "fast", "inference_geo": "us"}),
            "container us fast @container_1",
        ),
        (json!({"cache_control": {"type": "ephemeral", "ttl": "24h"}}), "cache_control.ttl"),
    ] {
        assert_eq!(needs(Api::Messages, body.clone()), expected, "{body}");
    }
}

#[test]
fn responses() {
    let files = json!({"type": "file_search", "vector_store_ids": ["vs_1"]});
    let item = |item: Value| json!({"input": [item]});
    let tool = |tool: Value| json!({"tools": [tool]});
    for (body, expected) in [
        (tool(json!({"type": "tool_search", "execution": "client", "parameters": {}})), ""),
        (tool(json!({"type": "shell", "environment": {"type": "local"}})), ""),
        (
            item(
                json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "e"}),
            ),
            "",
        ),
        (item(json!({"type": "message", "id": "msg_1", "role": "user", "content": "hi"})), ""),
        (tool(json!({"type": "tool_search"})), "tool_search"),
        (tool(json!({"type": "shell"})), "shell"),
        (
            tool(
                json!({"type": "shell", "environment": {"type": "container_reference", "container_id": "c_1"}}),
            ),
            "shell @c_1",
        ),
        (
            tool(
                json!({"type": "code_interpreter", "container": {"type": "auto", "file_ids": ["file_1"]}}),
            ),
            "code_interpreter @file_1",
        ),
        (tool(json!({"type": "mcp", "tunnel_id": "t"})), "mcp.tunnel_id mcp"),
        (tool(json!({"type": "namespace", "tools": [files]})), "file_search @vs_1"),
        (item(json!({"type": "additional_tools", "tools": [files]})), "file_search @vs_1"),
        (item(json!({"type": "tool_search_output", "tools": [files]})), "file_search @vs_1"),
        (
            item(
                json!({"type": "configuration_update", "tools": {"add": [{"definition": files}]}}),
            ),
            "file_search @vs_1",
        ),
        (json!({"tool_choice": {"type": "web_search_preview_2025_03_11"}}), "web_search_preview"),
        (item(json!({"id": "msg_1"})), "@msg_1"),
        (
            item(
                json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": ""}),
            ),
            "@rs_1",
        ),
        (item(json!({"type": "web_search_call", "id": "ws_1"})), "@ws_1"),
        (
            item(
                json!({"type": "function_call_output", "output": [{"type": "input_image", "file_id": "file_1"}]}),
            ),
            "@file_1",
        ),
        (
            json!({"instructions": [{"role": "user", "content": [{"type": "input_file", "file_id": "file_1"}]}]}),
            "@file_1",
        ),
        (
            json!({"prompt_cache_options": {"comparison_response_id": "resp_1"}, "reasoning": {"mode": "pro"}}),
            "pro @resp_1",
        ),
        (json!({"background": true, "access_programs": {}}), "access_programs background"),
    ] {
        assert_eq!(needs(Api::Responses, body.clone()), expected, "{body}");
    }
}

#[test]
fn what_bounds_a_price_is_read_too() {
    let search = |most: Value| json!({"type": "web_search_20250305", "max_uses": most});
    let uses = |api, body| read(api, body).unwrap().hosted_tools["web_search"];
    assert_eq!(
        uses(Api::Messages, json!({"tools": [search(3.into()), search(4.into())]})),
        Some(7)
    );
    assert_eq!(
        uses(Api::Messages, json!({"tools": [search(3.into()), search(Value::Null)]})),
        None
    );
    assert_eq!(
        uses(Api::Responses, json!({"tools": [{"type": "web_search"}], "max_tool_calls": 2})),
        Some(2)
    );

    let body = json!({"system": [{"text": "t", "cache_control": {"ttl": "1h"}}], "context_management": {"edits": [{"type": "compact_20260112"}]}});
    let ask = read(Api::Messages, body).unwrap();
    assert_eq!(
        (ask.cache_lives, ask.compacts, ask.expands),
        ([CacheLife::OneHour].into(), true, true)
    );
    assert!(!read(Api::Messages, json!({"system": "t"})).unwrap().expands);
}

#[test]
fn a_known_field_in_other_letters_can_never_be_allowed() {
    for (body, key) in [
        (json!({"Model": "dear"}), "Model"),
        (json!({"max_toKens": 1_000_000}), "max_toKens"),
        (json!({"stream_options": {"Include_Usage": false}}), "Include_Usage"),
        (json!({"tools": [{"Type": "web_search"}]}), "Type"),
        (json!({"meſſageſ": []}), "meſſageſ"),
    ] {
        assert_eq!(read(Api::Chat, body), Err(InvalidRequest::Spelling(key.into())));
    }
    assert_eq!(
        read(Api::Chat, json!({"max_to\u{212a}ens": 1})),
        Err(InvalidRequest::Spelling("max_to\u{212a}ens".into()))
    );
}

#[test]
fn names_are_bounded_and_those_left_out_are_still_refused() {
    let fields: Value = (0..100).map(|n| (format!("{n:02}{}", "x".repeat(500)), 1)).collect();
    let features = read(Api::Chat, fields).unwrap().features;
    assert!(features.len() == 33 && features.contains("…"), "{features:?}");
    assert!(features.iter().all(|name| name.chars().count() <= 65));
}

#[test]
fn half_an_emoji_is_a_request_like_any_other() {
    let body = r#"{"model":"m","messages":[{"role":"system","content":"cut \ud83d"},{"role":"user","content":"\\ud83d \udf33"}]}"#;
    assert_eq!(Ask::read(Api::Chat, body.as_bytes()).unwrap().features.len(), 0);
    let challenge = Template::new(&Call::post(Api::Chat.path(), body)).unwrap().stencil().call("Q");
    assert_eq!(challenge.check_self_contained("m"), Ok(()));
}
