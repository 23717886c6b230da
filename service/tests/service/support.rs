//! A server around a small router.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use axum::{
    Router,
    body::{Body, Bytes},
    routing::{get, post},
};
use earnest_service::{Check, Observed, Reading, Server, listen};
use futures_util::{
    StreamExt,
    future::BoxFuture,
    stream::{iter, once},
};
use tokio::{net::TcpListener, task::JoinHandle};
use tokio_util::sync::CancellationToken;

pub struct Running {
    pub address: SocketAddr,
    pub monitor: SocketAddr,
    /// Makes the one check fail.
    pub broken: Arc<AtomicBool>,
    /// Lets `/stream` send its second half.
    pub go_on: CancellationToken,
    pub shutdown: CancellationToken,
    pub serving: JoinHandle<()>,
}

struct Process(Arc<AtomicBool>);

impl Observed for Process {
    fn checks(&self) -> Vec<Check<'_>> {
        let outcome = if self.0.load(Ordering::Relaxed) { Err("password=hunter2") } else { Ok(()) };
        vec![Check::new("books", async move { outcome })]
    }

    fn readings(&self) -> BoxFuture<'_, Vec<Reading>> {
        Box::pin(async { vec![Reading::new("earnest_spent_dollars_total", "Spent", 1_250_000)] })
    }
}

fn any_port() -> TcpListener {
    listen(([127, 0, 0, 1], 0).into()).unwrap()
}

pub fn start(adjust: impl FnOnce(&mut Server)) -> Running {
    let (mut server, monitor) = (Server::from(any_port()), any_port());
    let addresses = (server.listener.local_addr().unwrap(), monitor.local_addr().unwrap());
    server.monitor = Some(monitor);
    adjust(&mut server);

    let (go_on, shutdown) = (CancellationToken::new(), CancellationToken::new());
    let gate = go_on.clone();
    let stream = move || {
        let rest = once(gate.clone().cancelled_owned()).map(|()| "second");
        std::future::ready(Body::from_stream(
            iter(["first"]).chain(rest).map(Ok::<_, std::io::Error>),
        ))
    };
    let router =
        Router::new().route("/echo", post(async |body: Bytes| body)).route("/stream", get(stream));
    let broken = Arc::<AtomicBool>::default();
    let serving = tokio::spawn(server.serve(router, Process(broken.clone()), shutdown.clone()));
    Running { address: addresses.0, monitor: addresses.1, broken, go_on, shutdown, serving }
}

pub fn client() -> reqwest::ClientBuilder {
    reqwest::Client::builder().no_proxy().tls_certs_only([])
}

pub async fn fetch(address: SocketAddr, path: &str) -> reqwest::Response {
    client().build().unwrap().get(format!("http://{address}{path}")).send().await.unwrap()
}

pub async fn read(address: SocketAddr, path: &str) -> (u16, String) {
    let response = fetch(address, path).await;
    (response.status().as_u16(), response.text().await.unwrap())
}
