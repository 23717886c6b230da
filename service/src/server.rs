//! Accepting connections.

use std::{io, net::SocketAddr, sync::Arc};

use axum::{Router, serve::Listener};
use hyper_util::service::TowerToHyperService;
use tokio::{
    net::{TcpListener, TcpSocket},
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::{
    Limits, Monitor, Observed, Traffic, Visitors, connection::ConnectionHandler, throttle,
};

/// Connections that may wait to be accepted.
const BACKLOG: u32 = 4096;

/// Where and how a process serves HTTP/1.1. A bare listener makes one with every default.
pub struct Server {
    /// Where callers connect.
    pub listener: TcpListener,
    /// With none, HTTP is plain.
    pub tls: Option<TlsAcceptor>,
    /// What callers may take.
    pub limits: Limits,
    /// Where the operator reads metrics.
    pub monitor: Option<TcpListener>,
}

/// An address cannot be listened on.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {0}: {1}")]
pub struct ListenError(SocketAddr, io::Error);

/// Listens on `address`, with room for thousands of callers at once.
pub fn listen(address: SocketAddr) -> Result<TcpListener, ListenError> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    bind().map_err(|cause| ListenError(address, cause))
}

impl Server {
    /// Limits the rate of `router`'s requests that pay nothing.
    pub fn throttle(&self, router: Router) -> Router {
        throttle::layer(router, &self.limits)
    }

    /// Serves `router`, with the health and readiness of `process`, until `shutdown`, and then
    /// until its responses have ended.
    pub async fn serve(
        mut self,
        router: Router,
        process: impl Observed,
        shutdown: CancellationToken,
    ) {
        let (traffic, visitors) = (Traffic::default(), self.limits.visitors());
        let monitor = Monitor::new(process, traffic.clone(), visitors.clone(), shutdown.clone());
        let _watched = self.monitor.take().map(|listener| monitor.spawn(listener));
        let router = traffic.count(router).merge(monitor.probes());
        self.accept(router, visitors, shutdown).await;
    }

    pub(crate) async fn accept(
        self,
        router: Router,
        visitors: Visitors,
        shutdown: CancellationToken,
    ) {
        let Self { mut listener, tls, limits, .. } = self;
        // Given its state now, a router does not rebuild its handlers for each request.
        let router = TowerToHyperService::new(router.with_state(()));
        let handler = Arc::new(ConnectionHandler { router, tls, limits });

        let mut connections = JoinSet::new();
        loop {
            let (socket, peer) = tokio::select! {
                accepted = Listener::accept(&mut listener) => accepted,
                Some(_) = connections.join_next() => continue,
                () = shutdown.cancelled() => break,
            };
            let Some(place) = visitors.admit(peer.ip()) else { continue };
            // A token of its own, since each poll of a token takes its lock.
            let (handler, shutdown) = (handler.clone(), shutdown.child_token());
            connections.spawn(async move {
                if let Err(cause) = handler.handle(socket, peer, shutdown).await {
                    tracing::debug!(%peer, %cause, "a connection ended");
                }
                drop(place);
            });
        }
        drop(listener);
        while connections.join_next().await.is_some() {}
    }
}

impl From<TcpListener> for Server {
    fn from(listener: TcpListener) -> Self {
        Self { listener, tls: None, limits: Limits::default(), monitor: None }
    }
}
