//! Calling a buyer as an agent would.

use std::time::Duration;

use anyhow::Context;
use earnest_buyer::Status;
use reqwest::{Method, RequestBuilder};

/// An HTTP client for one buyer.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: String,
    api_key: String,
}

impl Client {
    /// A client for the buyer at `base`, which is on loopback.
    pub fn new(base: &str, api_key: &str) -> anyhow::Result<Self> {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        Ok(Self { http, base: base.trim_end_matches('/').into(), api_key: api_key.into() })
    }

    /// A GET with the buyer's key.
    pub fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    /// A POST with the buyer's key.
    pub fn post(&self, path: &str) -> RequestBuilder {
        self.request(Method::POST, path)
    }

    /// The buyer's status.
    pub async fn status(&self) -> anyhow::Result<Status> {
        Ok(self.get("/earnest/status").send().await?.error_for_status()?.json().await?)
    }

    /// Waits up to a minute for a status that `reached` accepts.
    pub async fn wait_for(&self, reached: impl Fn(&Status) -> bool) -> anyhow::Result<Status> {
        let mut last = None;
        let waiting = async {
            loop {
                match self.status().await? {
                    status if reached(&status) => return Ok(status),
                    status => last = Some(status),
                }
                tokio::time::sleep(Duration::from_millis(25)).await;
            }
        };
        let waited = tokio::time::timeout(Duration::from_secs(60), waiting).await;
        waited.with_context(|| format!("the buyer's status stayed at {last:#?}"))?
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.base)).bearer_auth(&self.api_key)
    }
}
