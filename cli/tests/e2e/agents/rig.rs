//! Changing a sandbox's settings, and getting between its buyer and its proxy.

use std::{fs, time::Duration};

use earnest_buyer::Config;
use earnest_sandbox::Role;
use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::task::JoinHandle;

use crate::{
    relay::Relay,
    support::{Market, receipt_id},
};

/// A model whose rates all differ, in millionths of a dollar a token, and one that bills output alone.
const METERED: &str = r#"
[models.metered]
answers_as = ["*"]
[models.metered.rates]
input = "3"
output = "50"
cache_read = "1"
cache_write = "7"
cache_write_1h = "11"
max_input_tokens = 200000
max_output_tokens = 8192

[models.wordy]
answers_as = ["*"]
rates = { input = "0", output = "1", max_input_tokens = 200000, max_output_tokens = 8192 }
"#;

impl Market {
    /// Restarts the buyer with other settings.
    pub(super) async fn retune(&mut self, change: impl FnOnce(&mut Config)) {
        let file = Role::Buyer.config_file();
        let mut config: Config = toml::from_str(&self.read_file(&file)).unwrap();
        change(&mut config);
        fs::write(self.dir().join(file), toml::to_string(&config).unwrap()).unwrap();
        self.kill_and_revive(Role::Buyer).await;
    }

    /// Puts a relay between the buyer and the proxy.
    pub(super) async fn tap(&mut self) -> Relay {
        let relay = Relay::to(&self.endpoints().proxy).await;
        self.retune(|config| config.proxy = relay.url().parse().unwrap()).await;
        relay
    }

    /// Sends a request as an SDK's `retry`th repeat, and does not wait for the answer.
    pub(super) fn attempt(
        &self,
        path: &str,
        body: &Value,
        retry: u32,
    ) -> JoinHandle<reqwest::Result<Response>> {
        tokio::spawn(
            self.client().post(path).json(body).header("x-stainless-retry-count", retry).send(),
        )
    }

    /// Sends `count` copies of a request at once.
    pub(super) async fn at_once(&self, count: usize, path: &str, body: &Value) -> Vec<Response> {
        futures_util::future::join_all((0..count).map(|_| self.send(path, body))).await
    }

    /// A POST that goes straight to the proxy.
    pub(super) fn post_to_proxy(&self, path: &str) -> RequestBuilder {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        http.post(format!("{}{path}", self.endpoints().proxy))
    }

    /// A verified response's body, and the price on its receipt.
    pub(super) async fn body_and_price(&self, response: Response) -> (String, u64) {
        let id = receipt_id(&response);
        let body = response.text().await.unwrap();
        (body, self.receipt(&id).await["purchase"]["receipt"]["message"]["price"].as_u64().unwrap())
    }
}

/// A file for `--manifest-extra` with the models `metered` and `wordy`, and the option that names it.
pub fn metered_models() -> (NamedTempFile, String) {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, METERED).unwrap();
    let option = format!("--manifest-extra {}", file.path().display());
    (file, option)
}

/// A request with these fields changed.
pub fn with(mut request: Value, changes: Value) -> Value {
    request.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    request
}

/// The `Authorization` values that have passed a relay.
pub fn credentials(relay: &Relay) -> Vec<String> {
    let requests = relay.requests();
    requests
        .lines()
        .filter_map(|line| line.strip_prefix("authorization: "))
        .map(Into::into)
        .collect()
}

/// The status, the error's code, and what an SDK is told about retrying.
pub async fn refusal(response: Response) -> (u16, String, Option<bool>) {
    let status = response.status().as_u16();
    let retry = response.headers().get("x-should-retry").map(|retry| retry == "true");
    let body: Value = response.json().await.unwrap();
    (status, body["error"]["type"].as_str().unwrap_or_else(|| panic!("{body}")).into(), retry)
}

/// Fails, where a test would otherwise hang.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(90), future).await.expect("it did not happen")
}

pub async fn until(mut holds: impl AsyncFnMut() -> bool) {
    soon(async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}
