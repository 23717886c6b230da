//! One connection, from its handshake to its close.

use std::{
    net::{IpAddr, SocketAddr},
    pin::pin,
    sync::atomic::{AtomicBool, Ordering},
};

use axum::{BoxError, Router};
use hyper::{
    Request,
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::{Instant, sleep_until, timeout_at},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::{Limits, paced::Paced};

/// Whom a request's connection is with. Every request has this extension.
#[derive(Clone, Copy)]
pub(crate) struct Peer(pub(crate) IpAddr);

/// What all of a listener's connections share.
pub(crate) struct ConnectionHandler {
    pub(crate) router: TowerToHyperService<Router>,
    pub(crate) tls: Option<TlsAcceptor>,
    pub(crate) limits: Limits,
}

impl ConnectionHandler {
    /// Serves requests until `shutdown`, and then until the one in progress has been answered.
    pub(crate) async fn handle(
        &self,
        socket: TcpStream,
        peer: SocketAddr,
        shutdown: CancellationToken,
    ) -> Result<(), BoxError> {
        // Without this, each small event waits for the peer's delayed ACK.
        socket.set_nodelay(true)?;
        #[cfg(target_os = "linux")]
        socket2::SockRef::from(&socket).set_tcp_user_timeout(Some(self.limits.idle_time()))?;

        let (peer, greet_by) = (Peer(peer.ip()), Instant::now() + self.limits.request_time());
        let Some(tls) = &self.tls else {
            return self.serve_http(socket, peer, greet_by, shutdown).await;
        };
        // Boxed, so that a plain connection does not carry room for TLS.
        Box::pin(async {
            match shutdown.run_until_cancelled(timeout_at(greet_by, tls.accept(socket))).await {
                Some(stream) => self.serve_http(stream??, peer, greet_by, shutdown.clone()).await,
                None => Ok(()),
            }
        })
        .await
    }

    async fn serve_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        peer: Peer,
        greet_by: Instant,
        shutdown: CancellationToken,
    ) -> Result<(), BoxError> {
        let greeted = AtomicBool::new(false);
        let service = service_fn(|mut request: Request<Incoming>| {
            greeted.store(true, Ordering::Relaxed);
            request.extensions_mut().insert(peer);
            self.router.call(request.map(|body| Paced::new(body, self.limits.request_time())))
        });
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(self.limits.idle_time())
                .serve_connection(TokioIo::new(stream), service)
        );
        let silent = async {
            sleep_until(greet_by).await;
            if greeted.load(Ordering::Relaxed) {
                std::future::pending().await
            }
        };
        tokio::select! {
            biased;
            ended = &mut connection => return Ok(ended?),
            () = silent => return Err("no request came in time".into()),
            () = shutdown.cancelled() => {}
        }
        if greeted.load(Ordering::Relaxed) {
            connection.as_mut().graceful_shutdown();
            connection.await?;
        }
        Ok(())
    }
}
