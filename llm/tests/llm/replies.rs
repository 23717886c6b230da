//! What a reply says, whether it is whole, and whether it is an answer at all.

use earnest_llm::{Api, Completion, Incomplete, ToolCall};
use serde_json::{Value, json};

pub fn stream(api: Api, events: &[Value], end: &str) -> Result<Completion, Incomplete> {
    let body: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    api.read(true, (body + end).as_bytes())
}

pub fn plain(api: Api, body: Value) -> Result<Completion, Incomplete> {
    api.read(false, body.to_string().as_bytes())
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

fn response(fields: Value) -> Value {
    let mut response = json!({"id": "resp_1", "status": "completed", "output": []});
    response.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    response
}

#[test]
fn a_stream_is_whole_once_its_model_has_said_why_it_stopped() {
    let (hello, usage) = (
        delta(json!({"content": "hi"})),
        r#"data: {"usage":{"prompt_tokens":1,"completion_tokens":2}}"#,
    );
    for (end, output) in
        [("", None), ("data: [DONE]", None), ("data: {\"cut", None), (usage, Some(2))]
    {
        let reply = stream(Api::Chat, &[hello.clone(), finish("stop")], end).unwrap();
        assert_eq!((&*reply.text, reply.usage.map(|usage| usage.output)), ("hi", output), "{end}");
    }
    assert_eq!(stream(Api::Chat, &[hello], ""), Err(Incomplete::Cut));

    let (start, stop) = (
        json!({"type": "message_start", "message": {}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
    );
    assert!(
        stream(
            Api::Messages,
            &[start.clone(), stop],
            "event: ping\ndata: alive\n\ndata: [DONE]\n\n"
        )
        .is_ok()
    );
    assert_eq!(
        stream(Api::Messages, &[start], "event: message_delta\ndata: {\n\n"),
        Err(Incomplete::Malformed)
    );
    assert_eq!(stream(Api::Responses, &[], "data: [DONE]\n\n"), Err(Incomplete::Cut));
}

#[test]
fn an_error_inside_a_200_is_no_reply() {
    let failed = |reply| matches!(reply, Err(Incomplete::Reported(_)));
    for reason in ["error", "network_error", "insufficient_system_resource"] {
        assert!(failed(stream(
            Api::Chat,
            &[delta(json!({"content": "4"})), finish(reason)],
            "data: [DONE]\n\n"
        )));
        assert!(failed(plain(
            Api::Chat,
            json!({"choices": [{"message": {}, "finish_reason": reason}]})
        )));
    }
    assert!(failed(plain(
        Api::Chat,
        json!({"choices": [{"message": {}, "error": {"code": 502}}]})
    )));
    assert!(failed(stream(
        Api::Messages,
        &[],
        "event: error\ndata: {\"message\":\"overloaded\"}\n\n"
    )));
    let end = json!({"type": "response.completed", "response": response(json!({"error": {"code": "server_error"}}))});
    assert!(failed(stream(Api::Responses, &[end], "")));
    assert!(plain(Api::Chat, json!({"choices": [{"message": {}}], "error": {}})).is_ok());
}

#[test]
fn a_filter_is_told_from_an_answer() {
    let refusal = json!([{"type": "message", "content": [{"type": "refusal", "refusal": "no"}]}]);
    for (api, body, refused) in [
        (Api::Chat, json!({"choices": [{"finish_reason": "content_filter"}]}), true),
        (
            Api::Chat,
            json!({"choices": [{"message": {"refusal": "no"}, "finish_reason": "stop"}]}),
            true,
        ),
        (
            Api::Chat,
            json!({"choices": [{"message": {"refusal": null}, "finish_reason": "length"}]}),
            false,
        ),
        (Api::Chat, json!({"choices": [{"message": {"refusal": " ", "content": "7"}}]}), false),
        (Api::Messages, json!({"content": [], "stop_reason": "refusal"}), true),
        (Api::Messages, json!({"content": [], "stop_reason": "max_tokens"}), false),
        (Api::Responses, response(json!({"output": refusal})), true),
        (
            Api::Responses,
            response(
                json!({"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}),
            ),
            true,
        ),
        (
            Api::Responses,
            response(
                json!({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}),
            ),
            false,
        ),
    ] {
        assert_eq!(plain(api, body.clone()).unwrap().refused, refused, "{body}");
    }
}

#[test]
fn text_is_read_from_lists_and_from_earlier_events() {
    let parts = json!([{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}, {"type": "text", "text": "58"}]);
    assert_eq!(
        plain(Api::Chat, json!({"choices": [{"message": {"content": parts}}]})).unwrap().text,
        "58"
    );
    assert_eq!(
        stream(Api::Chat, &[delta(json!({"content": parts})), finish("stop")], "").unwrap().text,
        "58"
    );

    let message = json!({"id": "msg_1", "type": "message", "content": [{"type": "output_text", "text": "58"}]});
    let piece = json!({"type": "response.output_text.delta", "delta": "58"});
    let done = json!({"type": "response.output_item.done", "output_index": 0, "item": message});
    let end = |output| json!({"type": "response.completed", "response": response(json!({"output": output}))});
    for (events, stored) in [
        (vec![piece.clone(), end(json!([]))], &["resp_1"][..]),
        (vec![piece.clone(), done.clone(), end(json!([]))], &["msg_1", "resp_1"]),
        (vec![piece, done, end(json!([message]))], &["msg_1", "resp_1"]),
    ] {
        let reply = stream(Api::Responses, &events, "").unwrap();
        assert_eq!(
            (&*reply.text, &reply.stored[..]),
            ("58", &stored.iter().map(|id| id.to_string()).collect::<Vec<_>>()[..])
        );
    }
}

#[test]
fn a_tools_name_is_taken_once_whether_it_is_repeated_or_split() {
    let call = |name, arguments| {
        delta(
            json!({"tool_calls": [{"index": 0, "function": {"name": name, "arguments": arguments}}]}),
        )
    };
    for names in [["read", "read"], ["re", "ad"], ["read", ""]] {
        let reply = stream(
            Api::Chat,
            &[call(names[0], "{"), call(names[1], "}"), finish("tool_calls")],
            "",
        )
        .unwrap();
        assert_eq!(
            reply.tool_calls,
            [ToolCall { name: "read".into(), arguments: "{}".into() }],
            "{names:?}"
        );
    }
}

#[test]
fn an_emoji_that_is_split_between_events_is_joined() {
    let events = [r"A\ud83c", r"\udf33 \ud83c\udf33 \\ud83c \ud83c"];
    let events = events.map(|text| {
        format!("data: {{\"choices\":[{{\"delta\":{{\"content\":\"{text}\"}}}}]}}\n\n")
    });
    assert_eq!(
        stream(Api::Chat, &[], &(events.concat() + "data: [DONE]\n\n")).unwrap().text,
        "A🌳 🌳 \\ud83c \u{fffd}"
    );
}

#[test]
fn every_name_that_a_reply_gives_its_model_is_kept() {
    let events = ["", "big", "big", "small"].map(|model| json!({"model": model, "choices": []}));
    assert_eq!(stream(Api::Chat, &events, "data: [DONE]\n\n").unwrap().models, ["big", "small"]);
}
