//! An LLM provider on this machine: real TLS 1.3, HTTP/2 and API keys, in front of a [`Model`].

mod identity;
mod routes;
mod wire;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use earnest_llm::Call;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use self::identity::Identity;
pub use crate::model::{Effort, Model};

/// The host that the provider's certificate names.
pub const HOST: &str = "localhost";

/// How many request bytes may be in flight on a connection.
const WINDOW: u32 = 4 << 20;

type EffortHook = dyn Fn(Call) -> BoxFuture<'static, Effort> + Send + Sync;

/// Serves Chat Completions, Messages and Responses. Clones share one count of calls.
#[derive(Clone)]
pub struct Provider {
    identity: Arc<Identity>,
    api_key: Arc<str>,
    model: Arc<Model>,
    effort: Arc<EffortHook>,
    served: Arc<AtomicU64>,
}

impl Provider {
    /// A provider that always spends full effort. It creates its CA and certificate in `dir`, or
    /// loads those that it created there before.
    pub fn new(dir: &Path, api_key: &str, model: Model) -> anyhow::Result<Self> {
        Ok(Self {
            identity: Arc::new(Identity::load_or_create(dir)?),
            api_key: api_key.into(),
            model: Arc::new(model),
            effort: Arc::new(|_| async { Effort::Full }.boxed()),
            served: Arc::default(),
        })
    }

    /// Asks `hook` before each call how much effort to spend. The call holds no API key.
    pub fn with_effort<F>(self, hook: impl Fn(Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Effort> + Send + 'static,
    {
        Self { effort: Arc::new(move |call| hook(call).boxed()), ..self }
    }

    /// The PEM file of the CA that a client must trust.
    pub fn ca_path(&self) -> &Path {
        &self.identity.ca_path
    }

    /// How many calls have reached the model.
    pub fn served(&self) -> u64 {
        self.served.load(Ordering::Relaxed)
    }

    /// Serves until the future is dropped, which also closes its connections.
    pub async fn serve(self, listener: TcpListener) {
        let router = routes::router(self.clone());
        let mut connections = JoinSet::new();
        loop {
            match listener.accept().await {
                Ok((tcp, _)) => {
                    let connection = self.clone().connection(tcp, router.clone());
                    connections.spawn(connection.map(|result| {
                        result.unwrap_or_else(|error| tracing::debug!(%error, "connection ended"));
                    }));
                }
                Err(error) => {
                    tracing::warn!(%error, "the provider cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
            while connections.try_join_next().is_some() {}
        }
    }

    async fn connection(self, tcp: TcpStream, router: axum::Router) -> Result<(), axum::BoxError> {
        tcp.set_nodelay(true)?;
        let tls = self.identity.acceptor.accept(tcp).await?;
        let mut server = auto::Builder::new(TokioExecutor::new());
        server.http2().initial_stream_window_size(WINDOW).initial_connection_window_size(WINDOW);
        server.serve_connection(TokioIo::new(tls), TowerToHyperService::new(router)).await
    }
}
