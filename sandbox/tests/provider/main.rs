//! The sandbox's provider, over real TLS.

mod apis;
mod effort;
mod local;
mod server;

use std::path::Path;

use earnest_llm::{Api, Call, Completion};
use earnest_sandbox::provider::{Effort, HOST, Model, Provider};
use reqwest::{Certificate, Client, RequestBuilder};
use serde_json::{Value, json};
use tokio::net::TcpListener;

const KEY: &str = "sk-test-key";

/// A provider that is being served, and a client that trusts it.
struct Upstream {
    provider: Provider,
    client: Client,
    url: String,
}

impl Upstream {
    async fn simulated() -> Self {
        Self::start(Model::simulated(&[], 1), Effort::Full).await
    }

    async fn start(model: Model, effort: Effort) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let provider = Provider::new(dir.path(), KEY, model).unwrap();
        let ca = provider.ca_path().to_owned();
        Self::serve(provider.with_effort(move |_| async move { effort }), &ca).await
    }

    async fn serve(provider: Provider, ca: &Path) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(provider.clone().serve(listener));
        let ca = Certificate::from_pem(&std::fs::read(ca).unwrap()).unwrap();
        let client = Client::builder().no_proxy().resolve(HOST, address).tls_certs_only([ca]);
        let url = format!("https://{HOST}:{}", address.port());
        Self { provider, client: client.build().unwrap(), url }
    }

    fn post(&self, call: &Call, key: &str) -> RequestBuilder {
        let request =
            self.client.post(format!("{}{}", self.url, call.path)).body(call.body.clone());
        if call.path.starts_with("/v1/messages") {
            request.header("x-api-key", key)
        } else {
            request.bearer_auth(key)
        }
    }

    async fn send(&self, call: &Call) -> (u16, String) {
        let response = self.post(call, KEY).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }

    async fn complete(&self, call: &Call) -> Completion {
        let (status, body) = self.send(call).await;
        assert_eq!(status, 200, "{body}");
        let streamed = serde_json::from_slice::<Value>(&call.body).unwrap()["stream"] == true;
        call.api().unwrap().read(streamed, body.as_bytes()).unwrap()
    }
}

/// A request to `api` with one user turn, a limit of 2,000 tokens and the fields of `extra`.
fn ask(api: Api, prompt: &str, extra: Value) -> Call {
    let turns = json!([{"role": "user", "content": prompt}]);
    let mut body = match api {
        Api::Chat | Api::Messages => json!({"model": "m", "messages": turns, "max_tokens": 2000}),
        Api::Responses => json!({"model": "m", "input": prompt, "max_output_tokens": 2000}),
        Api::Embeddings => json!({"model": "m", "input": prompt}),
    };
    body.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    if api == Api::Chat && body["stream"] == true {
        body["stream_options"] = json!({"include_usage": true});
    }
    Call::post(api.path(), body.to_string())
}

/// Every API, plain and streamed.
fn forms() -> impl Iterator<Item = (Api, bool)> {
    Api::ALL.into_iter().flat_map(|api| [(api, false), (api, true)])
}
