//! Talking to the seller's proxy.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use earnest_escrow::method::{self, Demand, Payment, Refusal, paths};
use earnest_evidence::trust::Trust;
use earnest_harness::{Check, Failure, Manifest, manifest::MAX_MANIFEST_BYTES};
use earnest_llm::Call;
use earnest_signed::{Address, Inquiry, Signed};
use http_body_util::{BodyExt, Limited};
use mpp::PaymentChallenge;
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, header, redirect};
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::RwLock;
use url::Url;

use crate::{Config, Error, error::unreachable};

/// How long a message about a deal may take.
const MESSAGE_TIMEOUT: Duration = Duration::from_secs(20);

/// How long a delivery may be silent. The official SDKs give up after as long.
const SILENCE: Duration = Duration::from_secs(600);

/// The longest answer that is not a delivery: a manifest, escaped for JSON.
const MAX_MESSAGE_BYTES: usize = 3 * MAX_MANIFEST_BYTES;

pub(crate) struct Seller {
    http: Client,
    base: String,
    account: Address,
    trust: Trust,
    offer: RwLock<Option<Arc<Offer>>>,
}

/// A trusted manifest, and a challenge for it that every order reuses.
pub(crate) struct Offer {
    pub(crate) manifest: Manifest,
    challenge: PaymentChallenge,
}

/// Why an order got no delivery.
pub(crate) enum Undelivered {
    /// The seller does not have it, or says that it has not run it.
    NotRun(Error),
    /// The seller may have run it.
    Unknown(Error),
}

impl Seller {
    pub(crate) fn new(config: &Config, trust: Trust) -> Result<Self, Error> {
        let base = config.proxy.as_str().trim_end_matches('/').into();
        Ok(Self {
            http: client(&config.proxy)?,
            base,
            account: config.seller,
            trust,
            offer: RwLock::default(),
        })
    }

    /// What is on sale. The seller is asked only if nothing is known.
    pub(crate) async fn offer(&self) -> Result<Arc<Offer>, Error> {
        if let Some(offer) = &*self.offer.read().await {
            return Ok(offer.clone());
        }
        let mut known = self.offer.write().await;
        match &*known {
            Some(offer) => Ok(offer.clone()),
            None => Ok(known.insert(self.fetch_offer().await?.into()).clone()),
        }
    }

    /// Drops what is known, after a sign that the challenge or the manifest has changed.
    pub(crate) async fn forget_offer(&self) {
        *self.offer.write().await = None;
    }

    async fn fetch_offer(&self) -> Result<Offer, Error> {
        let signed = read_json(send(self.request(Method::GET, paths::MANIFEST)).await?).await?;
        let manifest = Manifest::open(signed, &self.trust.domain)
            .map_err(|error| Failure::new(Check::Manifest, error))?;
        self.trust.check_manifest(&manifest)?;
        if manifest.seller() != self.account {
            let detail =
                format!("the proxy sells for {}, not for {}", manifest.seller(), self.account);
            return Err(Failure::new(Check::Trust, detail).into());
        }

        let route = manifest.document().routes().next();
        let route =
            route.ok_or_else(|| Failure::new(Check::Manifest, "the manifest has no routes"))?;
        let unpaid = self
            .request(method_of(&route.method), &route.path)
            .timeout(MESSAGE_TIMEOUT)
            .send()
            .await;
        let unpaid = unpaid.map_err(|error| unreachable("the seller", &error))?;
        let challenges = unpaid.headers().get_all(header::WWW_AUTHENTICATE).iter();
        let expected = Demand::of(&manifest);
        match method::find_challenge(challenges.filter_map(|value| value.to_str().ok())) {
            Some((challenge, demand)) if demand == expected => Ok(Offer { manifest, challenge }),
            _ => Err(Error::Unreachable(
                "the seller's 402 has no earnest challenge for its manifest".into(),
            )),
        }
    }

    /// Sends a paid request, and returns its delivery.
    pub(crate) async fn order(
        &self,
        call: &Call,
        payment: &Payment,
    ) -> Result<Response, Undelivered> {
        let offer = self.offer().await.map_err(Undelivered::NotRun)?;
        let authorization = method::authorization(&offer.challenge, payment);
        let authorization = authorization
            .map_err(|error| Undelivered::NotRun(unreachable("the seller", &error)))?;
        let mut request = self
            .request(method_of(&call.method), &call.path)
            .header(header::AUTHORIZATION, authorization)
            .header(header::CONTENT_TYPE, "application/json");
        for (name, value) in &call.headers {
            request = request.header(name, value);
        }
        match request.body(call.body.clone()).send().await {
            Ok(response) => accepted(response).await.map_err(|error| match error {
                // A failure of the seller's books can leave an order admitted.
                Error::Refused(ref refusal) if refusal.code.status() < 500 => {
                    Undelivered::NotRun(error)
                }
                error => Undelivered::Unknown(error),
            }),
            Err(error) if error.is_connect() => {
                Err(Undelivered::NotRun(unreachable("the seller", &error)))
            }
            Err(error) => Err(Undelivered::Unknown(unreachable("the seller", &error))),
        }
    }

    /// The order's delivery, or `None` if it is now void.
    pub(crate) async fn inquire(
        &self,
        inquiry: &Signed<Inquiry>,
    ) -> Result<Option<Response>, Error> {
        let response = self.request(Method::POST, paths::INQUIRIES).json(inquiry).send().await;
        let response =
            accepted(response.map_err(|error| unreachable("the seller", &error))?).await?;
        Ok((response.status() != StatusCode::NO_CONTENT).then_some(response))
    }

    /// Sends a message about a deal, and reads the answer.
    pub(crate) async fn tell<T: DeserializeOwned>(
        &self,
        path: &str,
        message: &impl Serialize,
    ) -> Result<T, Error> {
        read_json(send(self.request(Method::POST, path).json(message)).await?).await
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.base))
    }
}

/// A client that follows no redirect. Plain HTTP is only for loopback, so it never goes through a proxy.
pub(crate) fn client(url: &Url) -> Result<Client, Error> {
    let builder = Client::builder().redirect(redirect::Policy::none());
    let builder =
        if url.scheme() == "http" { builder.no_proxy().tls_certs_only([]) } else { builder };
    let built = builder.connect_timeout(Duration::from_secs(5)).read_timeout(SILENCE).build();
    built.map_err(|error| Error::Config(format!("no HTTP client can be made: {error}")))
}

fn method_of(name: &str) -> Method {
    if name == "GET" { Method::GET } else { Method::POST }
}

async fn send(request: RequestBuilder) -> Result<Response, Error> {
    accepted(
        request
            .timeout(MESSAGE_TIMEOUT)
            .send()
            .await
            .map_err(|error| unreachable("the seller", &error))?,
    )
    .await
}

async fn accepted(response: Response) -> Result<Response, Error> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    Err(match Refusal::from_problem(&read(response).await?) {
        Some(refusal) => refusal.into(),
        None => Error::Unreachable(format!("the seller answered with status {status}")),
    })
}

async fn read(response: Response) -> Result<Bytes, Error> {
    let body = Limited::new(reqwest::Body::from(response), MAX_MESSAGE_BYTES).collect().await;
    Ok(body.map_err(|error| unreachable("the seller", &*error))?.to_bytes())
}

async fn read_json<T: DeserializeOwned>(response: Response) -> Result<T, Error> {
    let parsed = serde_json::from_slice(&read(response).await?);
    parsed
        .map_err(|error| Error::Unreachable(format!("the seller's answer does not parse: {error}")))
}
