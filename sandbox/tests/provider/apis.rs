use earnest_llm::{Incomplete, ToolCall};

use super::*;

#[tokio::test]
async fn every_reply_says_that_it_is_simulated_and_reports_usage() {
    let upstream = Upstream::simulated().await;
    for (api, stream) in forms() {
        let call = ask(api, "Héllo", json!({"stream": stream}));
        let Completion { text, usage, .. } = upstream.complete(&call).await;
        assert_eq!(text, "(simulated) No real model made this reply. You wrote: Héllo");
        let usage = usage.unwrap();
        assert_eq!((usage.input, usage.output), (call.body.len().div_ceil(4) as u64, 15));
    }
}

#[tokio::test]
async fn a_tool_is_called_when_forced_or_asked_for() {
    let upstream = Upstream::simulated().await;
    let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}});
    let expected =
        [ToolCall { name: "weather".into(), arguments: r#"{"city":"simulated"}"#.into() }];
    for (api, stream) in forms() {
        let function = json!({"name": "weather", "parameters": schema});
        let (tool, forced) = match api {
            Api::Chat => (json!({"type": "function", "function": function}), json!("required")),
            Api::Messages => {
                (json!({"name": "weather", "input_schema": schema}), json!({"type": "any"}))
            }
            Api::Responses => (function, json!({"type": "function", "name": "weather"})),
            Api::Embeddings => unreachable!(),
        };
        for (prompt, choice, calls) in [
            ("Hi", forced, &expected[..]),
            ("Use weather for Oslo.", Value::Null, &expected),
            ("Nice weather.", Value::Null, &[]),
        ] {
            let extra = json!({"stream": stream, "tools": [tool], "tool_choice": choice});
            assert_eq!(upstream.complete(&ask(api, prompt, extra)).await.tool_calls, calls);
        }
    }
}

#[tokio::test]
async fn thinking_is_sent_apart_from_the_answer() {
    let upstream = Upstream::simulated().await;
    let thinking = json!({"type": "enabled", "budget_tokens": 1024});
    for (api, stream) in forms().filter(|(api, _)| *api != Api::Chat) {
        let extra = json!({"stream": stream, "thinking": thinking, "reasoning": {"effort": "low"}});
        let (_, body) = upstream.send(&ask(api, "Start with 5. Add 6.", extra)).await;
        assert!(body.contains("5 + 6 = 11"));
        assert_eq!(api.read(stream, body.as_bytes()).unwrap().text, "(simulated) Answer: 11");
    }
}

#[tokio::test]
async fn a_reply_stops_at_its_token_limit() {
    let upstream = Upstream::simulated().await;
    for (api, stream) in forms() {
        let (_, body) =
            upstream.send(&ask(api, "simulate bytes=9000", json!({"stream": stream}))).await;
        let reply = api.read(stream, body.as_bytes()).unwrap();
        assert_eq!((reply.text.len(), reply.usage.unwrap().output), (8000, 2000));
        let reason = match api {
            Api::Chat => r#""finish_reason":"length""#,
            Api::Messages => r#""stop_reason":"max_tokens""#,
            Api::Responses => r#""reason":"max_output_tokens""#,
            Api::Embeddings => unreachable!(),
        };
        assert!(body.contains(reason));
    }
}

#[tokio::test]
async fn a_script_sets_the_size_the_events_and_the_ending() {
    let upstream = Upstream::simulated().await;
    let streamed = |script| ask(Api::Messages, script, json!({"stream": true}));
    let (_, body) = upstream.send(&streamed("simulate bytes=1000 events=7 delay_ms=1")).await;
    assert_eq!(body.matches("text_delta").count(), 7);
    assert_eq!(Api::Messages.read(true, body.as_bytes()).unwrap().text.len(), 1000);

    let (_, body) = upstream.send(&streamed("simulate cut_after=4")).await;
    assert_eq!(Api::Messages.read(true, body.as_bytes()), Err(Incomplete::Cut));

    let mut slow = upstream.post(&streamed("simulate pause_ms=3600000"), KEY).send().await.unwrap();
    assert!(slow.chunk().await.unwrap().unwrap().starts_with(b"event: message_start"));
}

#[tokio::test]
async fn it_lists_its_model_and_counts_tokens_as_it_bills_them() {
    let upstream = Upstream::simulated().await;
    let models = upstream.client.get(format!("{}/v1/models", upstream.url)).bearer_auth(KEY);
    let models: Value = models.send().await.unwrap().json().await.unwrap();
    assert_eq!(models["data"][0]["id"], earnest_sandbox::model::SIMULATED);

    let call = ask(Api::Messages, "Hi", json!({}));
    let billed = upstream.complete(&call).await.usage.unwrap().input;
    let (_, counted) = upstream.send(&Call::post("/v1/messages/count_tokens", call.body)).await;
    assert_eq!(counted, json!({"input_tokens": billed}).to_string());
}
