use serde_json::{Value, json};

use crate::*;

fn stream(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\r\n\r\n")).collect()
}

fn ask(api: Api, body: Value) -> Ask {
    Ask::read_under(Verifier::V1, api, body.to_string().as_bytes()).unwrap()
}

#[test]
fn a_chat_stream_reads_like_its_plain_form_however_it_is_split() {
    let usage = json!({"prompt_tokens": 10, "completion_tokens": 4, "prompt_tokens_details": {"cached_tokens": 6}});
    let call = |arguments| json!([{"index": 0, "function": {"arguments": arguments}}]);
    let plain = json!({"id": "c", "usage": usage, "choices": [{"index": 0, "message": {
        "content": "héllo", "tool_calls": [{"function": {"name": "f", "arguments": "{\"a\":1}"}}]}}]});
    let streamed = stream(&[
        json!({"id": "c", "choices": [{"delta": {"reasoning_content": "hidden", "content": "hé"}}]}),
        json!({"choices": [{"index": 1, "delta": {"content": "another choice"}}]}),
        json!({"choices": [{"delta": {"content": "llo", "tool_calls": [{"index": 0, "function": {"name": "f"}}]}}]}),
        json!({"choices": [{"delta": {"tool_calls": call("{\"a\"")}}]}),
        json!({"choices": [{"delta": {"tool_calls": call(":1}")}}]}),
        json!({"choices": [], "usage": usage}),
    ]) + ": comment\n\ndata: [DONE]\n\n";

    let expected = Api::Chat.read_under(Verifier::V1, false, plain.to_string().as_bytes()).unwrap();
    assert_eq!(expected.text, "héllo");
    assert_eq!(
        expected.usage,
        Some(Usage { input: 4, output: 4, cache_read: 6, ..Usage::default() })
    );
    for size in [1, 7, streamed.len()] {
        let mut reader = Reader::under(Verifier::V1, Api::Chat, true);
        let events: Vec<_> = streamed
            .as_bytes()
            .chunks(size)
            .flat_map(|chunk| reader.push(chunk).unwrap())
            .collect();
        let kinds: Vec<_> = events.iter().map(|event| event.kind).collect();
        assert_eq!(kinds[5..], [EventKind::Usage, EventKind::Content, EventKind::Closing]);
        assert_eq!(
            events.iter().flat_map(|event| event.bytes.to_vec()).collect::<Vec<_>>(),
            streamed.as_bytes()
        );
        assert_eq!(reader.finish(streamed.as_bytes()).unwrap(), expected);
    }
}

#[test]
fn messages_usage_is_cumulative_and_splits_cache_writes() {
    let body = stream(&[
        json!({"type": "message_start", "message": {"id": "m", "usage": {
            "input_tokens": 5, "output_tokens": 1, "cache_read_input_tokens": 7,
            "cache_creation_input_tokens": 30, "cache_creation": {"ephemeral_1h_input_tokens": 20}}}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"thinking": "hidden"}}),
        json!({"type": "content_block_delta", "index": 1, "delta": {"text": "hi"}}),
        json!({"type": "content_block_start", "index": 2, "content_block": {"type": "tool_use", "name": "f", "input": {}}}),
        json!({"type": "content_block_delta", "index": 2, "delta": {"partial_json": "{\"a\":1}"}}),
        json!({"type": "message_delta", "usage": {"input_tokens": null, "output_tokens": 9}}),
        json!({"type": "message_stop"}),
    ]);
    let completion = Api::Messages.read_under(Verifier::V1, true, body.as_bytes()).unwrap();
    assert_eq!(completion.text, "hi");
    assert_eq!(
        completion.tool_calls,
        [ToolCall { name: "f".into(), arguments: "{\"a\":1}".into() }]
    );
    assert_eq!(
        completion.usage,
        Some(Usage {
            input: 5,
            output: 9,
            cache_read: 7,
            cache_write: 10,
            cache_write_1h: 20,
            cache_write_12h: 0
        })
    );
}

#[test]
fn cut_empty_and_failed_replies_are_incomplete() {
    for api in Api::ALL {
        assert_eq!(api.read_under(Verifier::V1, true, b"data: {}\n\n"), Err(Incomplete::Cut));
        assert_eq!(api.read_under(Verifier::V1, false, b""), Err(Incomplete::Malformed));
        assert_eq!(api.read_under(Verifier::V1, false, b"{}"), Err(Incomplete::Malformed));
        let failed =
            api.read_under(Verifier::V1, true, &api.error_events("overloaded", "try later"));
        assert!(matches!(failed, Err(Incomplete::Reported(error)) if error.contains("try later")));
    }
}

#[test]
fn stored_things_and_server_tools_are_found_but_tool_arguments_are_not() {
    let ask = ask(
        Api::Messages,
        json!({"model": "m", "container": "container_1", "service_tier": "priority",
            "tools": [{"name": "mine", "input_schema": {}, "googleSearch": {}}, {"type": "bash_20250124"}, {"type": "web_search_20250305"}],
            "messages": [
                {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "input": {"file_id": "mine"}}]},
                {"role": "user", "content": [{"type": "tool_result", "content": [
                    {"type": "document", "source": {"type": "file", "file_id": "file_1"}}]}]}]}),
    );
    assert_eq!(Vec::from_iter(ask.stored), ["container_1", "file_1"]);
    assert_eq!(Vec::from_iter(ask.features), ["googleSearch", "priority", "web_search"]);
    assert!(ask.expands);
}

#[test]
fn only_the_apis_own_output_limit_counts() {
    assert_eq!(ask(Api::Responses, json!({"model": "m", "max_tokens": 1})).max_output, None);
    let both = json!({"model": "m", "max_tokens": 1, "max_completion_tokens": 9});
    assert_eq!(ask(Api::Chat, both).max_output, Some(9));
    let zero = json!({"model": "m", "max_tokens": 5, "max_completion_tokens": 0});
    assert_eq!(ask(Api::Chat, zero).max_output, None);
}

#[test]
fn a_body_that_could_be_read_two_ways_is_refused() {
    let twice = Ask::read_under(Verifier::V1, Api::Chat, br#"{"model":"cheap","model":"dear"}"#);
    assert!(matches!(twice, Err(InvalidRequest::Json(error)) if error.contains("appears twice")));
    let cased = Ask::read_under(Verifier::V1, Api::Chat, br#"{"model":"cheap","Model":"dear"}"#);
    assert_eq!(cased, Err(InvalidRequest::Spelling("Model".into())));
    for (field, value, key) in [
        ("stream_options", json!({"include_usage": true, "Include_Usage": false}), "Include_Usage"),
        ("tools", json!([{"name": "f", "Type": "web_search"}]), "Type"),
        ("messages", json!([{"cacheKey": 1, "content": [{"ſource": {}}]}]), "ſource"),
    ] {
        let body = json!({"model": "m", field: value}).to_string();
        assert_eq!(
            Ask::read_under(Verifier::V1, Api::Chat, body.as_bytes()),
            Err(InvalidRequest::Spelling(key.into()))
        );
    }
}

#[test]
fn asking_for_usage_keeps_every_other_value_byte_for_byte() {
    let body = br#"{"stream_options":{"x":1},"model":"m","t":1.50,"s":"\u00e9","stream":true}"#;
    let edited = with_stream_usage(body).unwrap();
    let expected = r#"{"model":"m","t":1.50,"s":"\u00e9","stream":true,"stream_options":{"x":1,"include_usage":true}}"#;
    assert_eq!(edited, expected);
    assert!(Ask::read_under(Verifier::V1, Api::Chat, &edited).unwrap().reports_usage);
}

#[test]
fn long_strings_hide_nothing_and_move_no_error() {
    let long = Value::from("\"model\": \\ é\n".repeat(200));
    let read = |rest: &str| {
        let body = format!(r#"{{"model":"m","system":{long},{rest}}}"#);
        Ask::read_under(Verifier::V1, Api::Chat, body.as_bytes())
            .map_err(|error| (error.to_string(), body.len()))
    };
    assert_eq!(read(r#""max_tokens":7"#).unwrap().max_output, Some(7));
    assert!(read(r#""m\u006fdel":"dear""#).unwrap_err().0.contains("appears twice"));
    let (error, length) = read(r#""stream":"#).unwrap_err();
    assert!(error.ends_with(&format!("column {length}")), "{error}");
    let many = read(&format!(r#""input":[{}0]"#, "0,".repeat(1_000_000))).unwrap_err().0;
    assert!(many.contains("more than 1000000 values"), "{many}");
}
