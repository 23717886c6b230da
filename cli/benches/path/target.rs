//! Something that answers Chat Completions, and the load to put on it.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use bytes::Bytes;
use earnest_harness::manifest::Document;
use earnest_llm::Api;
use earnest_sandbox::{Sandbox, model::SIMULATED};
use futures_util::future::try_join_all;
use serde_json::{Value, json};

pub struct Target {
    http: reqwest::Client,
    pub base: String,
    pub key: String,
}

impl Target {
    pub fn new(base: String, key: String, roots: &str) -> anyhow::Result<Self> {
        let roots = reqwest::Certificate::from_pem_bundle(roots.as_bytes())?;
        Ok(Self {
            http: reqwest::Client::builder().no_proxy().tls_certs_only(roots).build()?,
            base,
            key,
        })
    }

    pub fn buyer(sandbox: &Sandbox) -> anyhow::Result<Self> {
        Self::new(sandbox.endpoints().buyer.clone(), sandbox.endpoints().api_key.clone(), "")
    }

    /// The sandbox's provider itself, over TLS connections that are kept alive.
    pub fn direct(sandbox: &Sandbox) -> anyhow::Result<Self> {
        let read = |name| std::fs::read_to_string(sandbox.dir().join(name));
        let manifest = Document::parse(&read("manifest.toml")?)?;
        let setup: Value = serde_json::from_str(&read("setup.json")?)?;
        let key = setup["provider_key"].as_str().context("the sandbox has no provider")?;
        Self::new(manifest.upstreams["bearer"].url.to_string(), key.into(), &manifest.roots)
    }

    pub async fn post(&self, path: &str, body: &Bytes) -> anyhow::Result<reqwest::Response> {
        let request = self.http.post(format!("{}{path}", self.base)).bearer_auth(&self.key);
        let response =
            request.header("content-type", "application/json").body(body.clone()).send().await?;
        ensure!(
            response.status().is_success(),
            "{}: {}",
            response.status(),
            response.text().await?
        );
        Ok(response)
    }

    pub async fn send(&self, body: &Bytes) -> anyhow::Result<reqwest::Response> {
        self.post(Api::Chat.path(), body).await
    }

    /// Buys a call, and fetches its receipt's file.
    pub async fn receipt(&self, body: &Bytes) -> anyhow::Result<Bytes> {
        let response = self.send(body).await?;
        self.get(&format!("/earnest/receipts/{}", response.headers()["earnest-receipt"].to_str()?))
            .await
    }

    pub async fn get(&self, path: &str) -> anyhow::Result<Bytes> {
        let request = self.http.get(format!("{}{path}", self.base)).bearer_auth(&self.key);
        Ok(request.send().await?.error_for_status()?.bytes().await?)
    }

    /// Milliseconds to the last byte of the answer.
    pub async fn time(&self, body: &Bytes) -> anyhow::Result<f64> {
        let started = Instant::now();
        self.send(body).await?.bytes().await?;
        Ok(crate::milliseconds(started))
    }

    /// The times of `count` calls, one straight after another.
    pub async fn times(&self, body: &Bytes, count: usize) -> anyhow::Result<Vec<f64>> {
        let mut times = Vec::new();
        for _ in 0..count {
            times.push(self.time(body).await?);
        }
        Ok(times)
    }

    /// Answers a second, from `callers` that each call again as soon as they are answered.
    pub async fn throughput(
        &self,
        body: &Bytes,
        callers: usize,
        length: Duration,
    ) -> anyhow::Result<f64> {
        let started = Instant::now();
        let caller = async |_| {
            let mut answered = 0_u32;
            while started.elapsed() < length {
                self.time(body).await?;
                answered += 1;
            }
            anyhow::Ok(answered)
        };
        let answered: u32 = try_join_all((0..callers).map(caller)).await?.iter().sum();
        Ok(f64::from(answered) / started.elapsed().as_secs_f64())
    }
}

/// A request of about `bytes`, for the reply that `script` describes.
pub fn request(bytes: usize, script: &str, stream: bool) -> Bytes {
    const PROSE: &str =
        "The \"quick\" brown fox jumps over the lazy dog, and then it does so again.\n";
    let content = format!(
        "simulate {script}\n{}",
        PROSE.repeat(bytes.saturating_sub(128) / (PROSE.len() + 3))
    );
    json!({"model": SIMULATED, "stream": stream, "messages": [{"role": "user", "content": content}]}).to_string().into()
}
