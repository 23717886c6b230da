use std::collections::HashSet;

use serde_json::{Value, json};

use super::*;
use earnest_llm::NotSelfContained::{Body, Content, Endpoint, Field, Model, Tool};

const CHAT: &str = "/v1/chat/completions";
const MESSAGES: &str = "/v1/messages?beta=true";
const RESPONSES: &str = "/v1/responses";

fn item(path: &str, body: impl ToString) -> Item {
    let call = Call::post(path, body.to_string());
    Item { call, answer: "42".into(), grader: Grader::Number, salt: B256::ZERO }
}

fn check(path: &str, mut body: Value) -> Result<(), NotSelfContained> {
    body["model"] = json!("m");
    item(path, body).self_contained("m")
}

#[test]
fn the_leaf_binds_every_field() {
    let edits: [fn(&mut Item); 11] = [
        |_| {},
        |item| item.call.method = "PUT".into(),
        |item| item.call.path = RESPONSES.into(),
        |item| item.call.headers = [("a".into(), "b".into())].into(),
        |item| item.call.body = "[]".into(),
        |item| item.answer = "43".into(),
        |item| item.salt = B256::repeat_byte(1),
        |item| item.grader = Grader::Word,
        |item| item.grader = Grader::JsonField(String::new()),
        |item| (item.grader, item.answer) = (Grader::JsonField("a".into()), "bc".into()),
        |item| (item.grader, item.answer) = (Grader::JsonField("ab".into()), "c".into()),
    ];
    let leaves = edits.map(|edit| {
        let mut item = item(CHAT, "{}");
        edit(&mut item);
        item.leaf()
    });
    assert_eq!(HashSet::from(leaves).len(), edits.len());
}

#[test]
fn text_and_client_tools_are_self_contained() {
    let call = json!({"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}});
    let chat = json!({"tools": [{"type": "function", "function": {"name": "f"}}], "messages": [
        {"role": "user", "content": [{"type": "text", "text": "Is https://example.com a URL?"}]},
        {"role": "assistant", "content": null, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "yes"},
    ]});
    assert_eq!(check(CHAT, chat), Ok(()));
    let system = json!([{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}]);
    assert_eq!(check(MESSAGES, json!({"system": system, "tools": [{"name": "f"}]})), Ok(()));
    assert_eq!(check(RESPONSES, json!({"input": "Hi", "reasoning": {"effort": "high"}})), Ok(()));
}

#[test]
fn whatever_the_buyer_could_change_later_is_refused() {
    let turn = |block: Value| json!([{"role": "user", "content": [block]}]);
    let image = json!({"type": "image", "source": {"type": "url", "url": "https://example.com"}});
    let result = json!({"type": "tool_result", "tool_use_id": "1", "content": [image]});
    for (path, body, refusal) in [
        (
            CHAT,
            json!({"messages": turn(json!({"type": "image_url"}))}),
            Content("image_url".into()),
        ),
        (CHAT, json!({"messages": [{"audio": {"id": "a"}}]}), Field("audio".into())),
        (CHAT, json!({"web_search_options": {}}), Field("web_search_options".into())),
        (CHAT, json!({"tools": [{"urlContext": {}}]}), Field("urlContext".into())),
        (CHAT, json!({"tools": [{"type": "function", "Kind": "web"}]}), Field("Kind".into())),
        (CHAT, json!({"tools": ["web"]}), Tool("\"web\"".into())),
        (MESSAGES, json!({"messages": turn(result)}), Content("image".into())),
        (MESSAGES, json!({"system": [{"type": "document"}]}), Content("document".into())),
        (MESSAGES, json!({"mcp_servers": []}), Field("mcp_servers".into())),
        (MESSAGES, json!({"tools": [{"type": "web_fetch_1"}]}), Tool("web_fetch_1".into())),
        (RESPONSES, json!({"previous_response_id": "r"}), Field("previous_response_id".into())),
        (RESPONSES, json!({"prompt": {"id": "p"}}), Field("prompt".into())),
        (RESPONSES, json!({"input": [{"id": "msg_1"}]}), Field("id".into())),
        (
            RESPONSES,
            json!({"input": turn(json!({"type": "input_file"}))}),
            Content("input_file".into()),
        ),
        (RESPONSES, json!({"tools": [{"type": "file_search"}]}), Tool("file_search".into())),
        ("/v1/embeddings", json!({}), Endpoint("POST /v1/embeddings".into())),
    ] {
        assert_eq!(check(path, body), Err(refusal));
    }
}

#[test]
fn only_the_deals_model_counts() {
    let refusal = Model { expected: "m-2026".into(), found: "m".into() };
    assert_eq!(item(CHAT, r#"{"model":"m"}"#).self_contained("m-2026"), Err(refusal));
}

#[test]
fn a_string_is_never_read_as_more_json() {
    let key = "$serde_json::private::RawValue";
    for spelling in [key, r"\u0024serde\u005Fjson::private::RawValue"] {
        let body = format!(r#"{{"model": "m", "metadata": {{ "{spelling}": "[[1]]"}}}}"#);
        let refusal = item(CHAT, body).self_contained("m").unwrap_err();
        assert!(matches!(refusal, Body(why) if why.to_string().contains("is reserved")));
    }
    assert_eq!(check(RESPONSES, json!({"input": json!({key: "1"}).to_string()})), Ok(()));
}

#[test]
fn a_repeated_key_cannot_hide_content() {
    let body = r#"{"model":"m","input":[{"content":[{"type":"input_file"}],"content":"Hi"}]}"#;
    let refusal = item(RESPONSES, body).self_contained("m").unwrap_err();
    assert!(matches!(refusal, Body(why) if why.to_string().contains("\"content\" appears twice")));
}
