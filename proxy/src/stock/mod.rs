//! MPP's stock `tempo` rails, for clients that run no Earnest buyer.
//!
//! Such a client signs no order and checks no evidence. So the seller derives the order from the
//! payment, sends the plain response, and keeps the receipt behind a link for the payer to fetch.

mod answer;
mod challenge;
mod charge;
mod discovery;
mod sale;
mod session;
mod settle;

use std::{sync::Arc, time::Duration};

use axum::{
    body::Body,
    http::{header, request::Parts},
    response::Response,
};
use bytes::Bytes;
use earnest_escrow::{
    Escrow,
    method::{self, Code, Issuer, MAX_CREDENTIAL_BYTES, Refusal},
};
use earnest_harness::{Manifest, manifest::Route};
use earnest_llm::Call;
use earnest_money::Quote;
use earnest_service::read_body;
use earnest_signed::{Signer, digest};
use mpp::{PaymentCredential, RootProvider, tempo::TempoChargeMethod};
use tempo_alloy::{
    TempoNetwork,
    contracts::precompiles::{
        ITIP20ChannelReserve::CLOSE_GRACE_PERIODCall, TIP20_CHANNEL_RESERVE_ADDRESS as RESERVE,
    },
};
use tokio::sync::Semaphore;

use self::challenge::Challenges;
pub(crate) use self::{answer::RECEIPTS, settle::Settler};
use crate::{
    books::Books,
    config::Config,
    error::{StartError, bad_body},
    http,
    sales::Sales,
    tempo::Tempo,
};

/// The stock method's name in a challenge.
const METHOD: &str = "tempo";

/// A price depends on the body, so strangers' bodies are read: this much at once, each for this long.
const UNPAID_BYTES: usize = 256 << 20;
const UNPAID_TIME: Duration = Duration::from_secs(120);

/// Answers clients that pay on the stock rails.
pub(crate) struct Rails {
    manifest: Manifest,
    signer: Signer,
    books: Books,
    sales: Sales,
    chain: Arc<Tempo>,
    challenges: Challenges,
    charges: TempoChargeMethod<RootProvider<TempoNetwork>>,
    settler: Settler,
    receipt_seconds: u32,
    unpaid_bytes: Semaphore,
}

impl Rails {
    /// Checks that the chain can carry the rails that are turned on.
    pub(crate) async fn start(
        config: &Config,
        manifest: &Manifest,
        signer: &Signer,
        escrow: &Escrow,
        books: &Books,
        sales: &Sales,
    ) -> Result<Self, StartError> {
        let chain = Arc::new(Tempo::new(config.rpc.clone(), escrow, signer)?);
        if config.stock.is_on() && !chain.has_tempo_token() {
            return Err(StartError::Stock("the escrow's token is not a Tempo (TIP-20) token"));
        }
        if config.stock.session {
            match chain.read(RESERVE, CLOSE_GRACE_PERIODCall {}).await {
                Ok(grace) if grace >= settle::GRACE_SECONDS => {}
                Err(error @ earnest_escrow::Error::Unavailable(_)) => return Err(error.into()),
                _ => {
                    return Err(StartError::Stock(
                        "this one has no channel precompile for `session`",
                    ));
                }
            }
        }
        Ok(Self {
            manifest: manifest.clone(),
            signer: signer.clone(),
            books: books.clone(),
            sales: sales.clone(),
            challenges: Challenges {
                config: config.stock.clone(),
                secret: digest::of_fields("earnest/stock-secret/1", [signer.secret()]).to_string(),
                realm: config.realm.clone(),
                chain: chain.clone(),
            },
            charges: TempoChargeMethod::new(chain.node.clone()),
            settler: Settler::new(config, books.clone(), chain.clone()),
            chain,
            receipt_seconds: config.stock.receipt_seconds,
            unpaid_bytes: Semaphore::new(UNPAID_BYTES),
        })
    }

    pub(crate) fn is_on(&self) -> bool {
        self.challenges.config.is_on()
    }

    pub(crate) fn settler(&self) -> Settler {
        self.settler.clone()
    }

    /// MPP's discovery document.
    pub(crate) fn discovery(&self) -> Result<serde_json::Value, Refusal> {
        discovery::openapi(&self.manifest, &self.challenges)
            .ok_or_else(|| Code::NotFound.because("nothing is sold on MPP's stock rails"))
    }

    /// Takes a request that our own method, whose `issuer` this is, has turned down with `refusal`.
    pub(crate) async fn serve(
        &self,
        route: &Route,
        head: &Parts,
        credential: Option<&str>,
        body: Body,
        refusal: Refusal,
        issuer: &Issuer,
    ) -> Result<Response, Refusal> {
        let credential = credential
            .filter(|credential| credential.len() <= MAX_CREDENTIAL_BYTES)
            .and_then(|credential| PaymentCredential::from_header(credential).ok());
        if credential.as_ref().is_some_and(|ours| ours.challenge.method.as_str() == method::METHOD)
        {
            return Err(refusal);
        }
        if head.headers.get_all(header::AUTHORIZATION).iter().count() > 1 {
            return Err(Code::BadRequest.because("the request has several Authorization headers"));
        }

        let body = self.read_unpaid(head, body).await?;
        let call = route.call(http::path(head), &head.headers, body);
        let quote = self.manifest.quote(&call).map_err(|unserved| {
            self.sales.wanted.note(unserved.features());
            Code::BadRequest.because(unserved)
        });
        let served = match (&credential, &quote) {
            (Some(credential), _) => self.pay(credential, &call, &quote).await,
            // A request with no body only asks how to pay.
            (None, Err(unserved)) if !call.body.is_empty() => Err(unserved.clone()),
            (None, _) => Err(refusal),
        };
        match served {
            Err(refusal) if refusal.code.status() == 402 => {
                let offers = self.challenges.offers(
                    head,
                    &call,
                    quote.ok().as_ref(),
                    credential.as_ref(),
                    issuer,
                );
                Ok(http::refuse(&refusal, &offers))
            }
            served => served,
        }
    }

    async fn pay(
        &self,
        credential: &PaymentCredential,
        call: &Call,
        quote: &Result<Quote, Refusal>,
    ) -> Result<Response, Refusal> {
        let challenge = self.challenges.recognise(&credential.challenge)?;
        match credential.challenge.intent.as_str() {
            challenge::CHARGE => self.charge(credential, &challenge, call, quote).await,
            _ => self.session(credential, &challenge, call, quote).await,
        }
    }

    async fn read_unpaid(&self, head: &Parts, body: Body) -> Result<Bytes, Refusal> {
        let limit = self.manifest.document().limits.request_bytes;
        let read = read_body(&head.headers, body, limit, Some(&self.unpaid_bytes));
        let read = tokio::time::timeout(UNPAID_TIME, read).await;
        read.map_err(|_| Code::BadRequest.because("the body came too slowly"))?.map_err(bad_body)
    }
}
