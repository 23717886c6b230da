//! MPP's stock `tempo` rails, for clients that run no Earnest buyer.
//!
//! Such a client signs no order and checks no evidence. So the seller derives the order from the
//! payment, sends the plain response, and keeps the receipt behind a link for the payer to fetch.

mod answer;
mod chain;
mod challenge;
mod charge;
mod closing;
mod config;
mod discovery;
mod keeper;
mod sale;
mod session;

use std::{ops::Deref, time::Duration};

use axum::{
    body::Body,
    http::{header, request::Parts},
    response::Response,
};
use bytes::{Bytes, BytesMut};
use earnest_escrow::{
    Escrow,
    method::{self, Code, MAX_CREDENTIAL_BYTES, Refusal},
};
use earnest_harness::{Unserved, manifest::Route};
use earnest_llm::Call;
use earnest_money::Quote;
use earnest_signed::{Address, B256, Signer, digest};
use futures_util::TryStreamExt;
use mpp::{PaymentCredential, RootProvider, tempo::TempoChargeMethod};
use serde::{Deserialize, Serialize};
use tempo_alloy::{
    TempoNetwork,
    contracts::precompiles::{
        ITIP20ChannelReserve::CLOSE_GRACE_PERIODCall, TIP20_CHANNEL_RESERVE_ADDRESS as RESERVE,
    },
};
use tokio::sync::Semaphore;

use self::chain::{Tempo, Watch};
pub use self::config::StockConfig;
pub(crate) use self::{
    chain::Transaction,
    sale::RECEIPTS,
    session::{Voucher, channel_closed},
};
use crate::{Config, Proxy, StartError, server};

/// The stock method's name in a challenge.
const METHOD: &str = "tempo";

/// A price depends on the body, so strangers' bodies are read: this much at once, each for this long.
const UNPAID_BYTES: usize = 256 << 20;
const UNPAID_TIME: Duration = Duration::from_secs(120);

/// What the stock rails add to a proxy.
pub(crate) struct Stock {
    config: StockConfig,
    secret: String,
    realm: String,
    chain: Tempo,
    charges: TempoChargeMethod<RootProvider<TempoNetwork>>,
    unpaid_bytes: Semaphore,
}

/// A proxy, as a seller on the stock rails.
#[derive(Clone)]
pub(crate) struct Rails(pub(crate) Proxy);

/// Money offered for one call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Payment {
    /// Derived from the transaction or the voucher. It is the nonce of the call's order.
    pub(crate) id: B256,
    /// The secret in the receipt's link.
    pub(crate) link: B256,
    pub(crate) payer: Address,
    /// The most that the call can cost.
    pub(crate) amount: u64,
    pub(crate) rail: Rail,
}

/// How a payment is made.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Rail {
    Charge {
        transfer: Watch,
        /// A digest of the one credential that may spend the transfer.
        credential: B256,
    },
    Session {
        channel: B256,
        voucher: Voucher,
    },
}

impl Stock {
    /// Checks that the chain can carry the rails that are turned on.
    pub(crate) async fn start(
        config: &Config,
        escrow: &Escrow,
        signer: &Signer,
    ) -> Result<Self, StartError> {
        let chain = Tempo::new(config.rpc.clone(), escrow, signer)?;
        if config.stock.is_on() && !chain.has_tempo_token() {
            return Err(StartError::Stock("the escrow's token is not a Tempo (TIP-20) token"));
        }
        if config.stock.session {
            match chain.read(RESERVE, CLOSE_GRACE_PERIODCall {}).await {
                Ok(grace) if grace >= closing::GRACE_SECONDS => {}
                Err(error @ earnest_escrow::Error::Unavailable(_)) => return Err(error.into()),
                _ => {
                    return Err(StartError::Stock(
                        "this one has no channel precompile for `session`",
                    ));
                }
            }
        }
        Ok(Self {
            config: config.stock.clone(),
            secret: digest::of_fields("earnest/stock-secret/1", [signer.secret()]).to_string(),
            realm: config.realm.clone(),
            charges: TempoChargeMethod::new(chain.node.clone()),
            chain,
            unpaid_bytes: Semaphore::new(UNPAID_BYTES),
        })
    }

    pub(crate) fn is_on(&self) -> bool {
        self.config.is_on()
    }

    fn payment(&self, id: B256, payer: Address, amount: u64, rail: Rail) -> Payment {
        let link = digest::of_fields("earnest/stock-link/1", [self.secret.as_bytes(), &id[..]]);
        Payment { id, link, payer, amount, rail }
    }

    async fn read_unpaid(&self, body: Body, limit: usize) -> Result<Bytes, Refusal> {
        let (mut chunks, mut whole, mut held) = (body.into_data_stream(), BytesMut::new(), vec![]);
        let read = async {
            let broken = |_| Code::BadRequest.because("the body was cut short");
            while let Some(chunk) = chunks.try_next().await.map_err(broken)? {
                if whole.len() + chunk.len() > limit {
                    return Err(Code::TooLarge.because(Unserved::TooLarge(limit)));
                }
                let room = self.unpaid_bytes.try_acquire_many(chunk.len() as u32);
                held.push(room.map_err(|_| Code::RateLimited.because("the seller is busy"))?);
                whole.extend_from_slice(&chunk);
            }
            Ok(())
        };
        let read = tokio::time::timeout(UNPAID_TIME, read).await;
        read.map_err(|_| Code::BadRequest.because("the body came too slowly"))??;
        Ok(whole.freeze())
    }
}

impl Rails {
    /// Takes a request that our own method has turned down with `refusal`.
    pub(crate) async fn serve(
        &self,
        route: &Route,
        head: &Parts,
        credential: Option<&str>,
        body: Body,
        refusal: Refusal,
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

        let limit = self.manifest.document().limits.request_bytes;
        let body = self.stock.read_unpaid(body, limit).await?;
        let call = route.call(server::path(head), &head.headers, body);
        let quote = self.manifest.quote(&call).map_err(|error| Code::BadRequest.because(error));
        let served = match (&credential, &quote) {
            (Some(credential), _) => self.pay(credential, &call, &quote).await,
            // A request with no body only asks how to pay.
            (None, Err(unserved)) if !call.body.is_empty() => Err(unserved.clone()),
            (None, _) => Err(refusal),
        };
        match served {
            Err(refusal) if refusal.code.status() == 402 => {
                let offers = self.offers(head, &call, quote.ok().as_ref(), credential.as_ref());
                Ok(server::refuse(&refusal, &offers))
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
        let challenge = self.stock.recognise(&credential.challenge)?;
        match credential.challenge.intent.as_str() {
            challenge::CHARGE => self.charge(credential, &challenge, call, quote).await,
            _ => self.session(credential, &challenge, call, quote).await,
        }
    }
}

impl Deref for Rails {
    type Target = Proxy;

    fn deref(&self) -> &Proxy {
        &self.0
    }
}

fn malformed(cause: impl ToString) -> Refusal {
    Code::MalformedCredential.because(cause)
}
