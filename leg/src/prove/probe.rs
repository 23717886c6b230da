//! Finds out, without a real credential, whether an upstream's responses can be attested.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use rustls_pki_types::{CertificateDer, UnixTime};
use tokio::{net::TcpStream, time::timeout};
use tokio_util::sync::CancellationToken;

use super::{
    connection::Connection,
    exchange::{Exchange, Limits},
    tls,
    wire::{FreeLink, Io, Wire},
};
use crate::{
    Anchors, Credential, CredentialShape, Error, ProveError, Request, SealSigner,
    link::{Closure, Dialer, Link, Relay, RelayLimits},
    open::handshake,
    record::Suite,
    request::server_name,
};

const PATIENCE: Duration = Duration::from_secs(10);

/// What a probe found out about an upstream that can be attested.
#[derive(Clone, Debug)]
pub struct Probe {
    /// The root that the upstream's chain ends at. Verifiers must trust it.
    pub root: CertificateDer<'static>,
    /// The cipher suite that the upstream chose.
    pub suite: Suite,
    /// The status of the request, which had a made-up credential.
    pub status: u16,
}

/// Probes an upstream with `GET /` from this machine, with no notary.
/// [`Prover::probe`](crate::Prover::probe) goes through one.
pub async fn probe(
    host: &str,
    port: u16,
    roots: &[CertificateDer<'static>],
) -> Result<Probe, ProveError> {
    probe_with(&get_root(host, port), roots).await
}

/// Like [`probe`], with a request of the caller's. Its credential is made up.
pub async fn probe_with(
    request: &Request,
    roots: &[CertificateDer<'static>],
) -> Result<Probe, ProveError> {
    let (host, port) = (request.host.as_str(), request.port);
    let anchors = Anchors::new(&[], roots)?;
    let (near, far) = tokio::io::duplex(1 << 16);
    // Nobody sees these seals, so their key need not be secret.
    let relay =
        Relay { signer: SealSigner::new(&[0; 32]), dialer: Direct, limits: RelayLimits::default() };
    let run = async {
        let link = FreeLink { link: Link::new(Box::new(near) as Box<dyn Io>), closing: false };
        let config = tls::client_config(anchors.clone());
        let connecting =
            timeout(PATIENCE, Connection::establish(Wire::dial(link, host, port), &config, host));
        let connection = connecting
            .await
            .map_err(|_| ProveError::TimedOut("a connection to the upstream"))??;
        examine(connection, request, &anchors, roots).await
    };
    let never = CancellationToken::new();
    tokio::select! {
        found = run => found,
        Err(error) = relay.serve(Link::new(far), &never) => Err(ProveError::Notary(error)),
    }
}

pub(super) fn get_root(host: &str, port: u16) -> Request {
    let shape =
        CredentialShape { header: "authorization".into(), prefix: "Bearer ".into(), length: 13 };
    Request {
        method: Method::GET,
        host: host.into(),
        port,
        path: "/".into(),
        headers: Vec::new(),
        body: Bytes::new(),
        credential: Some(shape),
        binding: "probe".into(),
    }
}

/// Sends a request as a real call would, and checks the handshake as a verifier would.
pub(super) async fn examine(
    connection: Connection,
    request: &Request,
    anchors: &Anchors,
    roots: &[CertificateDer<'static>],
) -> Result<Probe, ProveError> {
    let credential = request.credential.as_ref().map(Credential::made_up).transpose()?;
    let (mut client, mut server) = connection.wire.transcript();
    let limits = Limits { max_response: 8 << 20, idle_timeout: PATIENCE };
    let head = request.head().map_err(Error::from)?;
    let mut exchange = Exchange::new(connection, request, &head, credential.as_ref(), limits);

    let name = server_name(&request.host).map_err(Error::from)?;
    let handshake =
        handshake::read(&mut client, &mut server, &name, &exchange.opening).map_err(Error::from)?;
    let root = roots[handshake.authenticate(anchors, &name, UnixTime::now().as_secs())?].clone();
    loop {
        let outcome = exchange.step().await;
        match (exchange.acknowledged, exchange.status(), outcome) {
            (true, Some(status), _) => return Ok(Probe { root, suite: handshake.suite, status }),
            (_, _, Ok(())) => {}
            (false, None, Err(error)) if !matches!(error, ProveError::Notary(_)) => {
                return Err(ProveError::KeyUpdateRefused(error.into()));
            }
            (false, Some(_), Err(_)) => return Err(crate::ResponseFault::Unacknowledged.into()),
            (_, _, Err(error)) => return Err(error),
        }
    }
}

impl Credential {
    /// One of that shape's length, which no upstream will know.
    pub fn made_up(shape: &CredentialShape) -> Result<Self, Error> {
        Self::new("earnest-probe".chars().cycle().take(shape.length).collect())
    }
}

struct Direct;

impl Dialer for Direct {
    async fn dial(&self, host: &str, port: u16) -> Result<TcpStream, Closure> {
        let addresses: Vec<_> =
            tokio::net::lookup_host((host, port)).await.map_err(|_| Closure::Unresolved)?.collect();
        TcpStream::connect(&addresses[..]).await.map_err(|_| Closure::Unreachable)
    }
}
