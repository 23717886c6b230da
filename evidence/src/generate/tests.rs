//! That each answer is right is tested in the sandbox, against solvers that read only the prompt.

use std::collections::HashSet;

use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use super::*;

fn rng() -> StdRng {
    StdRng::seed_from_u64(1)
}

/// A challenge in the shape of `body`, with `Q` for its prompt.
fn challenge(path: &str, body: impl ToString) -> String {
    let mut template = Call::post(path, body.to_string());
    template.headers.insert("anthropic-beta".into(), "new".into());
    let item = items(&template, &[Family::Table], 2, 1, &mut rng()).unwrap().remove(0);
    assert_eq!(item.self_contained("m"), Ok(()));
    assert_eq!((&item.call.path, &item.call.headers), (&template.path, &template.headers));

    let prompt = Value::from(question(Family::Table, 2, &mut rng()).prompt).to_string();
    let text = String::from_utf8(item.call.body.to_vec()).unwrap();
    text.replace(&prompt[1..prompt.len() - 1], "Q")
        .replace(r"No tools for this one, please.\n\n", "")
}

#[test]
fn a_challenge_keeps_every_byte_but_the_conversation() {
    let head = r#"{"top_p": 1e0, "messages": [{"content": "caf\u00e9", "role": "system"}, "#;
    let tail = r#"], "model": "m", "stream": false, "tools": [{"type": "function"}], "tool_choice": "auto"}"#;
    let turns = r#"{"content": "Hi", "role": "user"}, {"content": "Yes?", "role": "assistant"}"#;
    assert_eq!(
        challenge("/v1/chat/completions", format!("{head}{turns}{tail}")),
        format!(r#"{head}{{"content": "Q", "role": "user"}}{tail}"#),
    );
}

#[test]
fn a_messages_challenge_drops_what_would_stop_an_honest_answer() {
    let text = |text| json!({"type": "text", "text": text, "cache_control": {"type": "ephemeral"}});
    let real = json!({
        "model": "m", "max_tokens": 5, "system": [text("Be kind.")],
        "messages": [{"role": "user", "content": [{"type": "image"}, text("What is this?")]}],
        "tools": [{"name": "ls"}, {"type": "web_search_20250305"}], "tool_choice": {"type": "any"},
        "stop_sequences": ["\n"], "output_config": {"format": {}, "effort": "low"}, "container": "c",
    });
    let expected = json!({
        "model": "m", "max_tokens": 448, "system": [text("Be kind.")],
        "messages": [{"role": "user", "content": [text("Q")]}],
        "tools": [{"name": "ls"}], "output_config": {"effort": "low"},
    });
    assert_eq!(challenge("/v1/messages?beta=true", real), expected.to_string());
}

#[test]
fn a_responses_challenge_names_nothing_stored_and_has_room_to_reason() {
    let real = json!({
        "input": "Hi", "model": "m", "previous_response_id": "r", "reasoning": {"effort": "high"},
        "max_output_tokens": 1000, "text": {"format": {}}, "tools": [{"type": "web_search"}],
    });
    let expected = json!({
        "input": "Q", "model": "m", "reasoning": {"effort": "high"}, "max_output_tokens": 4544,
    });
    assert_eq!(challenge("/v1/responses", real), expected.to_string());
}

#[test]
fn a_template_must_be_a_request_to_a_model() {
    let refusal = items(&Call::post("/v1/embeddings", "{}"), &Family::ALL, 0, 1, &mut rng());
    assert_eq!(refusal, Err(NotSelfContained::Endpoint("POST /v1/embeddings".into())));
}

#[test]
fn the_shape_follows_the_settings_and_not_the_conversation() {
    let shape = |system: &str, temperature: u8, turns: &[&str]| {
        let turns = turns.iter().map(|text| json!({"role": "user", "content": text}));
        let system = json!({"role": "system", "content": system});
        let messages: Vec<_> = [system].into_iter().chain(turns).collect();
        let body = json!({"model": "m", "temperature": temperature, "messages": messages});
        shape(&Call::post("/v1/chat/completions", body.to_string()))
    };
    assert_eq!(shape("Be kind.", 0, &["Hi"]), shape("Be kind.", 0, &["Hello", "there"]));
    assert_ne!(shape("Be kind.", 0, &["Hi"]), shape("Be brief.", 0, &["Hi"]));
    assert_ne!(shape("Be kind.", 0, &["Hi"]), shape("Be kind.", 1, &["Hi"]));
}

#[test]
fn questions_do_not_repeat_and_no_answer_is_a_good_guess() {
    let mut rng = rng();
    for family in Family::ALL {
        for difficulty in [0, 2, MAX_DIFFICULTY] {
            let all: Vec<_> = (0..100).map(|_| question(family, difficulty, &mut rng)).collect();
            assert_eq!(all.iter().map(|it| &it.prompt).collect::<HashSet<_>>().len(), all.len());
            for Question { answer, .. } in &all {
                assert!(all.iter().filter(|it| it.answer == *answer).count() < 25, "{family:?}");
            }
        }
    }
}

#[test]
fn an_item_without_effort_has_reasoning_off_and_a_tiny_limit() {
    let turn = |text: &str| json!([{"role": "user", "content": text}]);
    let (hi, told) = (turn("Hi"), format!("Hi\n\n{ANSWER_ONLY}"));
    for (path, with, without) in [
        (
            "/v1/chat/completions",
            json!({"model": "m", "messages": hi, "reasoning_effort": "high"}),
            json!({"model": "m", "messages": turn(&told), "reasoning_effort": "none", "max_completion_tokens": 17}),
        ),
        (
            "/v1/messages",
            json!({"model": "m", "messages": hi, "max_tokens": 9000, "thinking": {"type": "adaptive"}}),
            json!({"model": "m", "messages": turn(&told), "max_tokens": 17, "thinking": {"type": "disabled"}}),
        ),
        (
            "/v1/responses",
            json!({"model": "m", "input": "Hi"}),
            json!({"model": "m", "input": told, "max_output_tokens": 17}),
        ),
    ] {
        let call = Call::post(path, with.to_string());
        let item = Item { call, answer: "42".into(), grader: Grader::Number, salt: B256::ZERO };
        let body = without_effort(&item).unwrap().call.body;
        assert_eq!(serde_json::from_slice::<Value>(&body).unwrap(), without);
    }
}

fn own_item(body: &Value) -> Item {
    let call = Call::post("/v1/chat/completions", body.to_string());
    Item { call, answer: "1".into(), grader: Grader::Number, salt: B256::ZERO }
}

fn dressed(item: &Value, sample: &Call) -> String {
    let mut items = [own_item(item)];
    dress(&mut items, sample).unwrap();
    let [item] = items;
    assert_eq!(item.self_contained("m"), Ok(()));
    assert_eq!((&item.call.path, &item.call.headers), (&sample.path, &sample.headers));
    String::from_utf8(item.call.body.into()).unwrap()
}

#[test]
fn an_own_prompt_goes_out_as_the_agent_would_send_it() {
    let body = |prompt| {
        format!(
            r#"{{"system": "Be kind.", "messages": [{{"content": [{{"type": "text", "text": "{prompt}"}}], "role": "user"}}], "model": "m", "stream": true, "max_tokens": 900}}"#
        )
    };
    let mut sample = Call::post("/v1/messages?beta=true", body("Hi"));
    sample.headers.insert("anthropic-beta".into(), "new".into());
    let item =
        json!({"model": "m", "temperature": 0, "messages": [{"role": "user", "content": "Q"}]});
    assert_eq!(dressed(&item, &sample), body("Q"));
}

#[test]
fn an_own_item_keeps_what_its_answer_depends_on() {
    let turn = |role, text| json!({"role": role, "content": text});
    let (format, tools) = (json!({"type": "json_object"}), json!([{"type": "function"}]));
    let sample = json!({
        "response_format": {"type": "text"}, "model": "m", "max_tokens": 5, "user": "ann",
        "messages": [turn("system", "Be kind."), turn("user", "Hi")], "tool_choice": "none",
    });
    let turns = [turn("system", "Be exact."), turn("user", "Q")];
    let item = json!({
        "model": "m", "messages": turns, "tools": tools, "max_tokens": 50, "response_format": format,
    });
    let expected = json!({
        "response_format": format, "model": "m", "max_tokens": 50, "user": "ann", "messages": turns,
        "tools": tools,
    });
    assert_eq!(dressed(&item, &own_item(&sample).call), expected.to_string());
}

#[test]
fn an_own_output_format_goes_out_at_the_agents_effort() {
    let call = |config: Value| {
        let turns = json!([{"role": "user", "content": "Q"}]);
        let body = json!({"model": "m", "messages": turns, "output_config": config});
        Call::post("/v1/messages", body.to_string())
    };
    let format = json!({"type": "json_schema"});
    let own = call(json!({"format": format, "effort": "low"}));
    let mut items = [Item { call: own, ..own_item(&Value::Null) }];
    dress(&mut items, &call(json!({"effort": "high"}))).unwrap();
    assert_eq!(items[0].call.body, call(json!({"effort": "high", "format": format})).body);
}

#[test]
fn own_items_stay_as_they_are_if_drawn_from_the_same_traffic_or_bound_to_another_api() {
    let plain = json!({"model": "m", "messages": [{"role": "user", "content": "Q"}]});
    let with_tools = json!({"model": "m", "messages": [], "tools": [{"type": "function"}]});
    let mut items = [own_item(&plain), own_item(&with_tools)];
    dress(&mut items, &own_item(&plain).call).unwrap();
    assert_eq!(items, [own_item(&plain), own_item(&with_tools)]);
    dress(&mut items, &Call::post("/v1/messages", plain.to_string())).unwrap();
    assert_eq!((&*items[0].call.path, &items[1]), ("/v1/messages", &own_item(&with_tools)));
}
