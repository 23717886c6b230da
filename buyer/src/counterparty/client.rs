//! Talking to the seller's proxy.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use earnest_escrow::method::{self, Demand, Payment, Refusal, paths};
use earnest_evidence::trust::Trust;
use earnest_harness::{Check, Failure, Manifest, manifest::MAX_MANIFEST_BYTES};
use earnest_llm::Call;
use earnest_signed::{Address, Inquiry, Signed};
use http_body_util::{BodyExt, Limited};
use mpp::PaymentChallenge;
use parking_lot::Mutex;
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, header};
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::RwLock;
use url::Url;

use crate::error::{Error, SellerError};

/// How long a message about a deal may take.
const MESSAGE_TIMEOUT: Duration = Duration::from_secs(20);

/// The longest answer that is not a delivery: a manifest, escaped for JSON.
const MAX_MESSAGE_BYTES: usize = 3 * MAX_MANIFEST_BYTES;

/// How often, at most, a refused request makes the buyer look for a newer manifest.
const REFRESH_PERIOD: Duration = Duration::from_secs(5);

/// How long the refusal waits for that.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct ProxyClient {
    http: Client,
    base: String,
    account: Address,
    trust: Trust,
    offer: RwLock<Option<Arc<Offer>>>,
    refreshed: Mutex<Instant>,
}

/// A trusted manifest, and a challenge for it that every order reuses.
struct Offer {
    manifest: Manifest,
    challenge: PaymentChallenge,
}

/// Why an order got no delivery.
pub(crate) enum Undelivered {
    /// The seller does not have it, or says that it has not run it.
    NotRun(Error),
    /// The seller may have run it.
    Unknown(Error),
}

impl ProxyClient {
    /// For the proxy at `url`, which must sell for `account`.
    pub(crate) fn new(url: &Url, account: Address, trust: Trust) -> Result<Self, Error> {
        let http = earnest_direct::client(url).build();
        let http =
            http.map_err(|error| Error::Config(format!("no HTTP client can be made: {error}")))?;
        let base = url.as_str().trim_end_matches('/').into();
        let refreshed = Instant::now().into();
        Ok(Self { http, base, account, trust, offer: RwLock::default(), refreshed })
    }

    /// What is on sale. The seller is asked only if nothing is known.
    pub(crate) async fn manifest(&self) -> Result<Manifest, Error> {
        Ok(self.offer().await?.manifest.clone())
    }

    async fn offer(&self) -> Result<Arc<Offer>, Error> {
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

    /// The manifest that the seller has now, unless it was asked just before or does not say.
    pub(crate) async fn fresh_manifest(&self) -> Option<Manifest> {
        {
            let mut refreshed = self.refreshed.lock();
            if refreshed.elapsed() < REFRESH_PERIOD {
                return None;
            }
            *refreshed = Instant::now();
        }
        let offer = tokio::time::timeout(REFRESH_TIMEOUT, self.fetch_offer()).await.ok()?.ok()?;
        Some(self.offer.write().await.insert(offer.into()).manifest.clone())
    }

    async fn fetch_offer(&self) -> Result<Offer, Error> {
        let signed = read_json(send(self.request(Method::GET, paths::MANIFEST)).await?).await?;
        let manifest = Manifest::open(signed, &self.trust.domain)
            .map_err(|error| Failure::new(Check::Manifest, error))?;
        self.trust.check_manifest(&manifest)?;
        manifest
            .document()
            .check_current()
            .map_err(|error| Failure::new(Check::Manifest, error))?;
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
        let unpaid = unpaid.map_err(away)?;
        let challenges = unpaid.headers().get_all(header::WWW_AUTHENTICATE).iter();
        let expected = Demand::of(&manifest);
        match method::find_challenge(challenges.filter_map(|value| value.to_str().ok())) {
            Some((challenge, demand)) if demand == expected => Ok(Offer { manifest, challenge }),
            _ => Err(garbled("the seller's 402 has no earnest challenge for its manifest")),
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
        let authorization = authorization.map_err(|error| Undelivered::NotRun(away(error)))?;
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
                error if error.refusal_code().is_some_and(|code| code.status() < 500) => {
                    Undelivered::NotRun(error)
                }
                error => Undelivered::Unknown(error),
            }),
            Err(error) if error.is_connect() => Err(Undelivered::NotRun(away(error))),
            Err(error) => Err(Undelivered::Unknown(away(error))),
        }
    }

    /// The order's delivery, or `None` if it is now void.
    pub(crate) async fn inquire(
        &self,
        inquiry: &Signed<Inquiry>,
    ) -> Result<Option<Response>, Error> {
        let response = self.request(Method::POST, paths::INQUIRIES).json(inquiry).send().await;
        let response = accepted(response.map_err(away)?).await?;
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

fn method_of(name: &str) -> Method {
    if name == "GET" { Method::GET } else { Method::POST }
}

async fn send(request: RequestBuilder) -> Result<Response, Error> {
    accepted(request.timeout(MESSAGE_TIMEOUT).send().await.map_err(away)?).await
}

async fn accepted(response: Response) -> Result<Response, Error> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    Err(match Refusal::from_problem(&read(response).await?) {
        Some(refusal) => SellerError::Refused(refusal).into(),
        None => garbled(format!("the seller answered with status {status}")),
    })
}

async fn read(response: Response) -> Result<Bytes, Error> {
    let body = Limited::new(reqwest::Body::from(response), MAX_MESSAGE_BYTES).collect().await;
    Ok(body.map_err(|error| SellerError::away(&*error))?.to_bytes())
}

async fn read_json<T: DeserializeOwned>(response: Response) -> Result<T, Error> {
    let parsed = serde_json::from_slice(&read(response).await?);
    parsed.map_err(|error| garbled(format!("the seller's answer does not parse: {error}")))
}

fn away(error: impl std::error::Error) -> Error {
    SellerError::away(&error).into()
}

fn garbled(what: impl Into<String>) -> Error {
    SellerError::Garbled(what.into()).into()
}
