//! What the notary, the proxy and the buyer take on the command line, and how they are stopped.

use std::net::SocketAddr;

use earnest_service::Server;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

use crate::identity::Identity;

/// The exit status of a process that a second signal has cut short.
const INTERRUPTED: i32 = 130;

/// A long-running process.
#[derive(clap::Args)]
pub struct Service {
    #[command(flatten)]
    pub identity: Identity,
    /// Also shut down when standard input closes, so as not to outlive a parent
    #[arg(long)]
    until_stdin_closes: bool,
}

impl Service {
    /// A token that is cancelled when the process is to shut down.
    pub fn shutdown(&self) -> anyhow::Result<CancellationToken> {
        let shutdown = on_signal()?;
        if self.until_stdin_closes {
            let cancel = shutdown.clone().drop_guard();
            std::thread::spawn(move || {
                let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
                drop(cancel);
            });
        }
        Ok(shutdown)
    }
}

/// A token that SIGTERM or Ctrl-C cancels. A second one ends the process at once.
pub fn on_signal() -> anyhow::Result<CancellationToken> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let shutdown = CancellationToken::new();
    let cancel = shutdown.clone().drop_guard();
    tokio::spawn(async move {
        let mut next =
            async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
        next().await;
        tracing::info!("finishing the work in progress; signal again to stop at once");
        drop(cancel);
        next().await;
        std::process::exit(INTERRUPTED);
    });
    Ok(shutdown)
}

/// Listens on `address`, and says so.
pub fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let listener = earnest_service::listen(address)?;
    tracing::info!("listening on {}", listener.local_addr()?);
    Ok(listener)
}

/// A server on `address`, whose metrics are on `monitor`.
pub fn server(address: SocketAddr, monitor: Option<SocketAddr>) -> anyhow::Result<Server> {
    let monitor = monitor.map(earnest_service::listen).transpose()?;
    Ok(Server { monitor, ..listen(address)?.into() })
}

/// Takes all the open files that the system allows. The usual 1,024 would last a few hundred calls.
pub fn raise_open_file_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    // macOS reports no maximum, and refuses more than this.
    let current = maximum.or(Some(10_240));
    if let Err(cause) = setrlimit(Resource::Nofile, Rlimit { current, maximum }) {
        tracing::warn!(%cause, "the limit on open files was not raised");
    }
}
