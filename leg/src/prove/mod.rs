//! Makes legs: calls an upstream through a notary, with the credential hidden.

mod connection;
mod error;
mod exchange;
mod pool;
mod probe;
mod secrecy;
mod tls;
mod wire;

use std::{fmt, sync::Arc, task::Poll, time::Duration};

use bytes::Bytes;
use rustls_pki_types::CertificateDer;

pub use self::{
    error::ProveError,
    probe::{Probe, probe, probe_with},
};
use self::{
    exchange::{Exchange, Limits},
    pool::Pool,
};
use crate::{
    Anchors, Burst, Credential, Error, Leg, Opening, Request, ResponseFault, SealKey, frame,
};

/// The most ciphertext that an upstream may send for one call, by default.
pub const MAX_RESPONSE: usize = 64 << 20;

/// How a prover reaches its notary.
#[derive(Clone)]
pub struct NotaryLink {
    /// `host:port`.
    pub address: String,
    /// The key that the notary must hold.
    pub key: SealKey,
    /// The access token that its operator issued.
    pub token: String,
}

impl fmt::Debug for NotaryLink {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("NotaryLink")
            .field("address", &self.address)
            .field("key", &self.key)
            .finish_non_exhaustive()
    }
}

/// A prover's settings. [`ProverConfig::new`] gives the defaults.
#[derive(Clone, Debug)]
pub struct ProverConfig {
    /// The notary that witnesses each call.
    pub notary: NotaryLink,
    /// The roots that an upstream's chain may end at.
    pub roots: Vec<CertificateDer<'static>>,
    /// The most ciphertext that an upstream may send for one call: 64 MiB by default, 1 GiB at
    /// most.
    pub max_response: usize,
    /// The most connections to keep warm for each host: 64 by default. Zero turns warming off.
    pub max_warm: usize,
    /// How long a connection may take to open: 10 seconds by default.
    pub connect_timeout: Duration,
    /// How long an upstream may stay silent during a call: 10 minutes by default.
    pub idle_timeout: Duration,
}

impl ProverConfig {
    /// The default settings for this notary and these roots.
    pub fn new(notary: NotaryLink, roots: Vec<CertificateDer<'static>>) -> Self {
        Self {
            notary,
            roots,
            max_response: MAX_RESPONSE,
            max_warm: 64,
            connect_timeout: Duration::from_secs(10),
            idle_timeout: Duration::from_secs(600),
        }
    }
}

/// Calls upstreams through one notary. Clones share their connections. Its methods need a Tokio
/// runtime.
#[derive(Clone)]
pub struct Prover {
    pool: Arc<Pool>,
    anchors: Anchors,
    roots: Arc<[CertificateDer<'static>]>,
    limits: Limits,
}

/// An upstream's answer.
#[derive(Debug)]
pub enum UpstreamReply {
    /// A 2xx response, which may still be streaming.
    Attested(Attested),
    /// Any other response. Nothing proves it, and it does not hold the credential.
    Unattested {
        /// Its status.
        status: u16,
        /// Its headers, without `content-length` or any that quote the credential.
        headers: Vec<(String, String)>,
        /// Its body, or a stand-in if that might give the credential away.
        body: Bytes,
    },
}

impl Prover {
    /// Fails if the notary's key or a root cannot be parsed. Connects to nothing yet.
    pub fn new(config: ProverConfig) -> Result<Self, ProveError> {
        let anchors = Anchors::new(&[config.notary.key], &config.roots)?;
        let tls = tls::client_config(anchors.clone());
        let max_response = config.max_response.min(frame::RECEIVE_WINDOW);
        Ok(Self {
            pool: Pool::new(config.notary, tls, config.connect_timeout, config.max_warm),
            anchors,
            roots: config.roots.into(),
            limits: Limits { max_response, idle_timeout: config.idle_timeout },
        })
    }

    /// Starts opening connections to a host in the background. Calls keep them coming.
    pub fn warm(&self, host: &str, port: u16) {
        self.pool.warm(host, port);
    }

    /// Finds out through the notary, without a real credential, whether an upstream can be
    /// attested.
    pub async fn probe(&self, host: &str, port: u16) -> Result<Probe, ProveError> {
        let connection = self.pool.connect(host, port).await?;
        probe::examine(*connection, &probe::get_root(host, port), &self.anchors, &self.roots).await
    }

    /// Sends `request`, and returns once the response has a status.
    ///
    /// The request goes out again, once, only if it is certain that the upstream did not act on it.
    pub async fn call(
        &self,
        request: &Request,
        credential: Option<&Credential>,
    ) -> Result<UpstreamReply, ProveError> {
        let head = request.head().map_err(Error::from)?;
        crate::request::server_name(&request.host).map_err(Error::from)?;
        if request.credential.as_ref().map(|shape| shape.length)
            != credential.map(|secret| secret.expose().len())
        {
            return Err(ProveError::CredentialMismatch);
        }
        let (host, port) = (&request.host, request.port);
        let mut warm = self.pool.take(host, port).await;
        let mut may_retry = true;
        loop {
            let connection = match warm.take() {
                Some(connection) => connection,
                None => self.pool.connect(host, port).await?,
            };
            let mut exchange =
                Box::new(Exchange::new(*connection, request, &head, credential, self.limits));
            exchange.send().await?;
            self.pool.warm_if_low(host, port);
            match exchange.run_to_head().await {
                Ok(None) => {
                    let opening = exchange.opening.clone();
                    return Ok(UpstreamReply::Attested(Attested {
                        opening,
                        state: State::Open(exchange),
                        pool: self.pool.clone(),
                        target: (host.clone(), port),
                    }));
                }
                Ok(Some(unattested)) => {
                    self.pool.release(exchange.into_wire());
                    return Ok(unattested);
                }
                Err(error) if may_retry && exchange.never_started(&error).await => {
                    may_retry = false
                }
                Err(error) => return Err(error),
            }
        }
    }
}

/// A 2xx response and its evidence. Dropping it closes the upstream connection.
pub struct Attested {
    /// The keys to the bursts, which are now safe to show.
    pub opening: Opening,
    state: State,
    pool: Arc<Pool>,
    target: (String, u16),
}

enum State {
    Open(Box<Exchange>),
    Ended,
    Failed,
}

impl Attested {
    /// The next burst, or `None` after the one that ends the response. Safe to cancel.
    ///
    /// The first burst holds the handshake, the whole request and the response's head.
    pub async fn next(&mut self) -> Result<Option<Burst>, ProveError> {
        let exchange = match &mut self.state {
            State::Open(exchange) => exchange,
            State::Ended => return Ok(None),
            State::Failed => return Err(ResponseFault::Incomplete.into()),
        };
        let burst = exchange.next_burst().await;
        if burst.is_err() {
            self.state = State::Failed;
        } else if exchange.is_complete()
            && let State::Open(exchange) = std::mem::replace(&mut self.state, State::Ended)
        {
            self.pool.release(exchange.into_wire());
            self.pool.warm(&self.target.0, self.target.1);
        }
        burst.map(Some)
    }

    /// Reads the whole response. Call this instead of [`Self::next`], not after it.
    pub async fn into_leg(mut self) -> Result<Leg, ProveError> {
        let mut bursts = Vec::new();
        while let Some(burst) = self.next().await? {
            bursts.push(burst);
        }
        Ok(Leg::from_bursts(self.opening, &bursts).ok_or(ResponseFault::Incomplete)?)
    }
}

impl fmt::Debug for Attested {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Attested").finish_non_exhaustive()
    }
}

/// The output of a cancel-safe future, if it needs no waiting.
async fn ready_now<T>(future: impl Future<Output = T>) -> Option<T> {
    let mut future = std::pin::pin!(future);
    std::future::poll_fn(|context| match future.as_mut().poll(context) {
        Poll::Ready(output) => Poll::Ready(Some(output)),
        Poll::Pending => Poll::Ready(None),
    })
    .await
}
