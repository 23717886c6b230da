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
    Anchors, Credential, Error, ProveError, Request, SealSigner,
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
    /// The status of `GET /` with a made-up credential. Any status will do.
    pub status: u16,
}

/// Probes an upstream from this machine, with no notary. [`Prover::probe`](crate::Prover::probe)
/// goes through one.
pub async fn probe(
    host: &str,
    port: u16,
    roots: &[CertificateDer<'static>],
) -> Result<Probe, ProveError> {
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
        examine(connection, host, port, &anchors, roots).await
    };
    let never = CancellationToken::new();
    tokio::select! {
        found = run => found,
        Err(error) = relay.serve(Link::new(far), &never) => Err(ProveError::Notary(error)),
    }
}

/// Sends a request as a real call would, and checks the handshake as a verifier would.
pub(super) async fn examine(
    connection: Connection,
    host: &str,
    port: u16,
    anchors: &Anchors,
    roots: &[CertificateDer<'static>],
) -> Result<Probe, ProveError> {
    let credential = Credential::new("earnest-probe".into())?;
    let request = Request {
        method: Method::GET,
        host: host.into(),
        port,
        path: "/".into(),
        headers: Vec::new(),
        body: Bytes::new(),
        credential: Some(credential.shape("authorization", "Bearer ")),
        binding: "probe".into(),
    };
    let (mut client, mut server) = connection.wire.transcript();
    let limits = Limits { max_response: 8 << 20, idle_timeout: PATIENCE };
    let head = request.head().map_err(Error::from)?;
    let mut exchange = Exchange::new(connection, &request, &head, Some(&credential), limits);

    let name = server_name(host).map_err(Error::from)?;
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

struct Direct;

impl Dialer for Direct {
    async fn dial(&self, host: &str, port: u16) -> Result<TcpStream, Closure> {
        let addresses: Vec<_> =
            tokio::net::lookup_host((host, port)).await.map_err(|_| Closure::Unresolved)?.collect();
        TcpStream::connect(&addresses[..]).await.map_err(|_| Closure::Unreachable)
    }
}
