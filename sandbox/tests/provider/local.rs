use axum::Router;
use axum::http::HeaderMap;

use super::*;

/// A model server that replies with the body of its request.
async fn echo() -> String {
    let reply = async |headers: HeaderMap, body: String| {
        assert!(!headers.contains_key("authorization"));
        json!({"choices": [{"message": {"content": body}}]}).to_string()
    };
    let router = Router::new().route("/v1/chat/completions", axum::routing::post(reply));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

async fn through(effort: Effort, call: &Call) -> String {
    Upstream::start(Model::local(&echo().await).unwrap(), effort).await.complete(call).await.text
}

#[tokio::test]
async fn full_effort_passes_the_request_on_unchanged() {
    let call = ask(Api::Chat, "Hi", json!({}));
    assert_eq!(through(Effort::Full, &call).await, call.body);
}

#[tokio::test]
async fn skimming_prefills_the_reply_and_cuts_it_short() {
    let sent = through(Effort::Skim, &ask(Api::Chat, "Hi", json!({}))).await;
    let sent: Value = serde_json::from_str(&sent).unwrap();
    assert_eq!(sent["messages"][1]["content"], "The answer is");
    assert_eq!(sent["max_tokens"], 6);

    let padded = through(Effort::SkimPadded, &ask(Api::Chat, "Hi", json!({"stream": true}))).await;
    assert!(padded.starts_with("Let me") && padded.contains(r#""max_tokens":6"#), "{padded}");
}

#[tokio::test]
async fn the_model_servers_error_is_relayed() {
    let upstream = Upstream::start(Model::local(&echo().await).unwrap(), Effort::Full).await;
    assert_eq!(upstream.send(&ask(Api::Messages, "Hi", json!({}))).await.0, 404);
}

#[test]
fn the_url_must_be_plain_http() {
    let refusal = Model::local("localhost:8080").err().unwrap();
    assert_eq!(refusal.to_string(), "the model's URL must start with http://");
}
