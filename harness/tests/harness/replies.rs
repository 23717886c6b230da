//! A buyer cannot take the price off a reply by choosing the JSON that is in it.

use earnest_llm::{Api, Incomplete, Usage};

const USAGE: &str = r#""usage":{"input_tokens":3,"output_tokens":5}"#;
const COUNTED: Usage = Usage {
    input: 3,
    output: 5,
    cache_read: 0,
    cache_write: 0,
    cache_write_1h: 0,
    cache_write_12h: 0,
};

/// Valid JSON that `serde_json::Value` refuses, or overflows the stack on.
fn awkward() -> [String; 5] {
    [
        "[".repeat(10_000) + &"]".repeat(10_000),
        "9".repeat(400),
        r#""\ud800""#.into(),
        r#"{"$serde_json::private::RawValue":1}"#.into(),
        (0..100).fold("1".into(), |inner: String, _| {
            let inner = inner.replace('\\', r"\u005c").replace('"', r"\u0022");
            let object = format!(r#"{{"$serde_json::private::RawValue":"{inner}"}}"#);
            "[".repeat(120) + &object + &"]".repeat(120)
        }),
    ]
}

fn message_with_input(value: &str) -> String {
    let tool = format!(r#"{{"type":"tool_use","name":"f","input":{{"x":{value}}}}}"#);
    format!(r#"{{"content":[{{"type":"text","text":"answer"}},{tool}],{USAGE}}}"#)
}

#[test]
fn an_awkward_tool_input_leaves_the_reply_complete() {
    for value in awkward() {
        let reply = Api::Messages.read(false, message_with_input(&value).as_bytes()).unwrap();
        assert_eq!((&*reply.text, reply.usage), ("answer", Some(COUNTED)));
        assert_eq!(reply.tool_calls[0].name, "f");
    }
}

#[test]
fn an_awkward_echo_of_the_request_leaves_the_stream_complete() {
    for value in awkward() {
        let output = r#""output":[{"type":"message","content":[{"text":"answer"}]}]"#;
        let response = format!(r#"{{"status":"completed","tools":[{value}],{output},{USAGE}}}"#);
        let stream = ["response.created", "response.completed"]
            .map(|kind| format!("data: {{\"type\":\"{kind}\",\"response\":{response}}}\n\n"));
        let reply = Api::Responses.read(true, stream.concat().as_bytes()).unwrap();
        assert_eq!((&*reply.text, reply.usage), ("answer", Some(COUNTED)));
    }
}

#[test]
fn what_is_not_json_or_is_an_error_still_has_no_price() {
    for value in ["[1,]", "NaN", "[[1]"] {
        let reply = Api::Messages.read(false, message_with_input(value).as_bytes());
        assert_eq!(reply, Err(Incomplete::Malformed), "{value}");
    }
    let failed = Api::Messages.read(false, br#"{"content":[],"error":1e999}"#);
    assert_eq!(failed, Err(Incomplete::Reported(r#""1e999""#.into())));
}
