//! Accepts connections, and sorts them by ALPN into provers' links and visitors' HTTP.

mod observed;

use std::{collections::VecDeque, io, net::SocketAddr, sync::Arc, time::Duration};

use axum::{Router, serve::Listener};
use earnest_leg::link::{self, Closure, Link, Message, Relay};
use earnest_service::{Place, Traffic, Visitors};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use rustls::ServerConfig;
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpStream},
    sync::{Semaphore, SemaphorePermit},
    task::JoinSet,
    time::timeout,
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::sync::CancellationToken;

use crate::{Config, ConfigError, HTTP, NotaryKey, Token, dial::AllowList, rulings};

/// How long a connection has to finish its handshake and be admitted.
const GREETING: Duration = Duration::from_secs(10);
/// A connection that is not yet admitted is dropped once this many newer ones have come. Silent
/// ones therefore cannot keep others out.
const MAX_GREETING: usize = 2048;

type Stream = Box<TlsStream<TcpStream>>;

/// Serves until `shutdown`. Running calls and rulings then get
/// [`Limits::drain_seconds`](crate::Limits) to finish.
pub async fn serve(
    mut listener: TcpListener,
    config: Config,
    key: NotaryKey,
    shutdown: CancellationToken,
) -> Result<(), ServeError> {
    config.check()?;
    let Config { tokens, hosts, limits, beacon, monitor, .. } = config;
    let traffic = Traffic::default();
    let notary = Arc::new(Notary {
        tls: acceptor(&key)?,
        provers: tokens
            .into_iter()
            .map(|token| (token, Semaphore::new(limits.links_per_token as usize)))
            .collect(),
        relay: Relay {
            signer: key.seal_signer(),
            dialer: AllowList::new(hosts),
            limits: limits.relay(),
        },
        visitors: Visitors::new(limits.visitors, limits.visitors_per_address),
        router: traffic.count(rulings::router(key.ruling_signer(), beacon, &limits)),
        shutdown,
    });
    let _watched = monitor.map(|address| notary.watch(address, traffic, limits)).transpose()?;

    let (mut connections, mut newest) = (JoinSet::new(), VecDeque::<CancellationToken>::new());
    loop {
        let (socket, peer) = tokio::select! {
            accepted = Listener::accept(&mut listener) => accepted,
            Some(_) = connections.join_next() => continue,
            () = notary.shutdown.cancelled() => break,
        };
        if newest.len() == MAX_GREETING {
            newest.pop_front().inspect(CancellationToken::cancel);
        }
        let (notary, displaced) = (notary.clone(), CancellationToken::new());
        newest.push_back(displaced.clone());
        connections.spawn(async move {
            if let Err(cause) = notary.handle_connection(socket, peer, displaced).await {
                tracing::debug!(%peer, %cause, "a connection ended");
            }
        });
    }
    drop(listener);
    newest.iter().for_each(CancellationToken::cancel);
    let drained = async { while connections.join_next().await.is_some() {} };
    let _ = timeout(Duration::from_secs(limits.drain_seconds.into()), drained).await;
    Ok(())
}

/// Why a notary could not start.
#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    /// Its settings are invalid.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// Its certificate could not be made.
    #[error("cannot make the notary's certificate: {0}")]
    Certificate(#[from] rcgen::Error),
    /// TLS could not be set up.
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
    /// The monitor's address cannot be had.
    #[error(transparent)]
    Monitor(#[from] earnest_service::ListenError),
}

fn acceptor(key: &NotaryKey) -> Result<TlsAcceptor, ServeError> {
    let (certificate, key) = key.tls_identity()?;
    let mut config =
        ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key.into())?;
    config.alpn_protocols = vec![link::PROTOCOL.to_vec(), HTTP.to_vec()];
    config.send_tls13_tickets = 0;
    Ok(Arc::new(config).into())
}

struct Notary {
    tls: TlsAcceptor,
    /// Each token with the links that it may still open.
    provers: Vec<(Token, Semaphore)>,
    relay: Relay<AllowList>,
    visitors: Visitors,
    router: Router,
    shutdown: CancellationToken,
}

enum Admission<'a> {
    Prover(Link<Stream>, SemaphorePermit<'a>),
    Visitor(Stream, Place),
    /// It has been told why.
    Refused(Stream),
}

impl Notary {
    async fn handle_connection(
        &self,
        socket: TcpStream,
        peer: SocketAddr,
        displaced: CancellationToken,
    ) -> io::Result<()> {
        let mut stream = match within_greeting_time(&displaced, self.admit(socket, peer)).await? {
            Admission::Prover(link, _permit) => {
                return self.relay.serve(link, &self.shutdown).await;
            }
            Admission::Visitor(stream, _place) => {
                Box::pin(answer(stream, self.router.clone())).await?
            }
            Admission::Refused(stream) => stream,
        };
        // Closing with bytes unread would reset the connection, and the peer might never read why
        // it was refused.
        within_greeting_time(&displaced, async {
            stream.shutdown().await?;
            tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.map(drop)
        })
        .await
    }

    async fn admit(&self, socket: TcpStream, peer: SocketAddr) -> io::Result<Admission<'_>> {
        socket.set_nodelay(true)?;
        let stream = Box::new(self.tls.accept(socket).await?);
        if stream.get_ref().1.alpn_protocol() != Some(link::PROTOCOL) {
            return Ok(match self.visitors.admit(peer.ip()) {
                Some(place) => Admission::Visitor(stream, place),
                None => Admission::Refused(answer(stream, rulings::full_router()).await?),
            });
        }

        let mut link = Link::new(stream);
        let presented = link.receive_hello().await?;
        let prover = self.provers.iter().find(|(token, _)| token.matches(&presented));
        let reason = match prover.map(|(_, links)| links.try_acquire()) {
            Some(Ok(permit)) => return Ok(Admission::Prover(link, permit)),
            Some(Err(_)) => Closure::Busy,
            None => Closure::BadToken,
        };
        tracing::debug!(%peer, %reason, "refused a prover");
        link.queue(&Message::Closed { reason, forwarded: 0 });
        link.flush().await?;
        Ok(Admission::Refused(link.into_inner()))
    }
}

/// Runs work for a connection that is not admitted, until time is up or a newer one displaces it.
async fn within_greeting_time<T>(
    displaced: &CancellationToken,
    work: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    let outcome = displaced.run_until_cancelled(Box::pin(timeout(GREETING, work))).await;
    outcome.ok_or(io::ErrorKind::ConnectionAborted)??
}

/// Serves one request, so that no visitor keeps a place by keeping its connection.
async fn answer(stream: Stream, router: Router) -> io::Result<Stream> {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(GREETING)
        .keep_alive(false)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    Ok(connection.without_shutdown().await.map_err(io::Error::other)?.io.into_inner())
}
