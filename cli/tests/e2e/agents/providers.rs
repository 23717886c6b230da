//! What real providers send and real agents ask, through the whole path.

use std::{env, fs, path::Path};

use axum::response::IntoResponse;
use earnest_buyer::State;
use earnest_harness::MAX_STREAM_BYTES;
use earnest_sandbox::Role;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{
    rig::{refusal, until, with},
    upstream::{DONE, Upstream, data, stream},
};
use crate::support::{CHAT, MESSAGES, Market, earnest, error_of, printed, receipt_id, request};

const MODELS: &str = r#"
[models.flat]
flat = "0.001"
[models.embed]
rates = { input = "100", max_input_tokens = 8000 }
[models.metered.rates]
input = "2"
output = "10"
cache_read = "0.2"
cache_write = "2.5"
cache_write_1h = "4"
max_input_tokens = 200000
max_output_tokens = 8192
"#;

fn models() -> (NamedTempFile, String) {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, MODELS).unwrap();
    let options = format!("--no-audit --manifest-extra {}", file.path().display());
    (file, options)
}

fn metered(stream: bool) -> Value {
    with(request("hi", stream), json!({"model": "metered"}))
}

fn chunk(model: &str, text: &str) -> String {
    data(&json!({"model": model, "choices": [{"index": 0, "delta": {"content": text}}]}))
}

/// What `earnest verify` makes of the receipt with this id.
async fn verified(market: &Market, id: &str) -> Value {
    let file = market.dir().join("receipt.json");
    fs::write(&file, market.receipt(id).await.to_string()).unwrap();
    let trust = market.endpoints().trust.as_os_str();
    let report = printed(
        &earnest([
            "verify".as_ref(),
            file.as_os_str(),
            "--trust".as_ref(),
            trust,
            "--json".as_ref(),
        ])
        .await,
    );
    assert_eq!(report["valid"], true, "{report}");
    report
}

#[tokio::test]
async fn exchanges_from_public_reports_get_their_right_price_and_text() {
    let Some(folder) = env::var_os("EARNEST_TEST_DATA") else { return };
    let exchanges = fs::read_to_string(Path::new(&folder).join("failing/exchanges.jsonl")).unwrap();
    let (_file, options) = models();
    let (mut upstream, market) = Upstream::market(&options).await;
    for line in exchanges.lines() {
        let exchange: Value = serde_json::from_str(line).unwrap();
        let text = |field: &str| exchange[field].as_str().unwrap().to_owned();
        let (name, expected) = (text("name"), &exchange["expect"]);
        let (calls, spent) = (market.upstream_calls(), market.status().await.spent);
        let mut call = market.client().post(&text("path")).body(text("request"));
        for (header, value) in exchange["headers"].as_object().unwrap() {
            call = call.header(header, value.as_str().unwrap());
        }
        if expected["refused"] == true {
            let status = call.send().await.unwrap().status();
            assert_eq!((status.as_u16(), market.upstream_calls()), (400, calls), "{name}");
            continue;
        }

        let reply = ([("content-type", text("reply_type"))], text("reply"));
        let response = upstream.answering(reply, call.send()).await.unwrap();
        if expected["price"] == 0 {
            assert_eq!(
                (response.status().as_u16(), market.status().await.spent),
                (502, spent),
                "{name}"
            );
            continue;
        }
        let id = receipt_id(&response);
        assert_eq!(response.text().await.unwrap(), text("reply"), "{name}");
        let report = verified(&market, &id).await;
        for (field, value) in expected.as_object().unwrap() {
            assert_eq!(&report[field], value, "{name}");
        }
    }
    market.settle_and_reconcile().await;
}

#[tokio::test]
async fn another_models_reply_is_withheld_and_swollen_usage_costs_only_the_worst_case() {
    let (_file, options) = models();
    let (mut upstream, market) = Upstream::market(&options).await;
    let usage = data(
        &json!({"choices": [], "usage": {"prompt_tokens": 1_000_000, "completion_tokens": 1_000_000}}),
    );
    let reply = |model| stream([&chunk(model, "the answer"), &*usage, DONE].concat());

    let response = upstream.answering(reply("dear"), market.send(CHAT, &metered(true))).await;
    let text = response.text().await.unwrap();
    assert!(text.contains("from the model \\\"dear\\\"") && !text.contains("the answer"), "{text}");
    assert_eq!(market.status().await.spent, 0);

    let response =
        upstream.answering(reply("metered-2026-01-01"), market.send(CHAT, &metered(true))).await;
    let (_, price) = market.body_and_price(response).await;
    assert!((10_240..20_000).contains(&price), "{price}");
    assert_eq!(market.settle_and_reconcile().await.state, State::Buying);
}

#[tokio::test]
async fn a_stream_that_swells_past_what_a_leg_holds_is_paid_for() {
    let (_file, options) = models();
    let (mut upstream, market) = Upstream::market(&options).await;
    let padding =
        format!(":{}\n\n", "x".repeat(1 << 20)).repeat((MAX_STREAM_BYTES >> 20) as usize + 8);
    let reply = stream([chunk("metered", "the answer"), padding].concat());
    let response = upstream.answering(reply, market.send(CHAT, &metered(true))).await;
    let id = receipt_id(&response);
    let text = response.text().await.unwrap();
    assert!(
        text[..200].contains("the answer")
            && text[text.len() - 300..].contains("cut off at 60 MiB")
    );

    let receipt = &market.receipt(&id).await["purchase"];
    assert_eq!(receipt["receipt"]["message"]["price"], receipt["order"]["message"]["maxPrice"]);
    assert!(market.settle_and_reconcile().await.spent > 10_240);
}

#[tokio::test]
async fn only_the_headers_that_an_api_needs_reach_the_sellers_account() {
    let (mut upstream, market) = Upstream::market("--no-audit").await;
    let with_header = |name, value: String| {
        market.client().post(MESSAGES).json(&request("hi", false)).header(name, value)
    };
    let body = r#"{"model":"simulated-1","max_tokens":9,"messages":[{"role":"user","content":"cut \ud83d"}]}"#;
    let call =
        with_header("anthropic-workspace-id", "w".into()).header("anthropic-beta", "b").body(body);
    let (response, ()) = tokio::join!(call.send(), async {
        let arrival = upstream.next().await;
        assert_eq!(
            (&arrival.body[..], &arrival.headers["anthropic-beta"]),
            (body.as_bytes(), &"b".parse().unwrap())
        );
        arrival.answer(axum::Json(json!({"content": []})).into_response());
    });
    let receipt = market.receipt(&receipt_id(&response.unwrap())).await;
    assert_eq!(receipt["purchase"]["call"]["headers"], json!({"anthropic-beta": "b"}));

    let long = with_header("anthropic-beta", "b".repeat(20_000)).send().await.unwrap();
    assert_eq!(refusal(long).await, (431, "request_too_large".into(), Some(false)));
}

#[tokio::test]
async fn embeddings_are_sold_by_usage_and_never_audited() {
    let (_file, options) = models();
    let market = Market::start(&options.replace("--no-audit", "")).await;
    let body = json!({"model": "embed", "input": ["one", "two"]});
    let (text, price) = market.body_and_price(market.send("/v1/embeddings", &body).await).await;
    let reply: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(
        (reply["data"][1]["index"].as_u64(), reply["usage"]["prompt_tokens"].as_u64()),
        (Some(1), Some(price / 100))
    );
    assert_eq!(market.settle_and_reconcile().await.challenges, 0);
}

#[tokio::test]
async fn a_refused_feature_is_named_to_the_agent_and_can_be_allowed() {
    let body = with(request("hi", false), json!({"provider": {}, "preset": "p"}));
    let market = Market::start("--no-audit --allow provider").await;
    let (status, message) = error_of(market.send(CHAT, &body).await).await;
    assert!(
        status == 400 && message.contains("neither allows nor prices \"preset\";"),
        "{message}"
    );
    assert_eq!((market.upstream_calls(), market.status().await.deals.len()), (0, 0));
    assert_eq!(market.send(CHAT, &with(body, json!({"preset": null}))).await.status(), 200);
}

#[tokio::test]
async fn the_seller_hears_what_is_wanted_and_a_running_buyer_notices_when_it_is_allowed() {
    let body = with(request("hi", false), json!({"preset": "the buyer's own"}));
    let mut market = Market::start("--no-audit --allow provider").await;
    assert_eq!(market.send(CHAT, &body).await.status(), 400);
    let log = || market.read_file(&Role::Proxy.log_file());
    until(async || log().contains("preset")).await;
    assert!(!log().contains("the buyer's own"));

    let allowing = market.read_file("manifest.toml").replace("\"provider\"", "\"preset\"");
    fs::write(market.dir().join("manifest.toml"), allowing).unwrap();
    market.kill_and_revive(Role::Proxy).await;
    until(async || market.send(CHAT, &body).await.status() == 200).await;
}

#[tokio::test]
async fn claude_code_gets_refusals_in_the_forms_that_it_shows() {
    let market = Market::start("--no-audit --ceiling 0.0001").await;
    let send = async |agent, body: Value| {
        let call = market.client().post(MESSAGES).header("user-agent", agent).json(&body);
        refusal(call.send().await.unwrap()).await
    };
    let (plain, refused) = (request("hi", false), with(request("hi", false), json!({"x": 1})));
    for (agent, body, status, kind) in [
        ("claude-cli/2.1", &plain, 402, "billing_error"),
        ("claude-cli/2.1", &refused, 424, "invalid_request_error"),
        ("Anthropic/Python", &plain, 402, "earnest_ceiling"),
        ("Anthropic/Python", &refused, 400, "invalid_request_error"),
    ] {
        assert_eq!(send(agent, body.clone()).await, (status, kind.into(), Some(false)));
    }
}

#[tokio::test]
async fn nothing_is_sold_under_version_1() {
    let mut market = Market::start("--no-audit").await;
    let manifest = fs::read_to_string(format!(
        "{}/../vectors/stored/0.1.0/manifests/plain.toml",
        env!("CARGO_MANIFEST_DIR")
    ));
    fs::write(market.dir().join("manifest.toml"), manifest.unwrap()).unwrap();
    market.kill(Role::Proxy).await;
    let error = market.revive(Role::Proxy).await.unwrap_err().to_string();
    assert!(error.contains("must set `verifier = 2`"), "{error}");
}
