//! What the notary, the proxy and the buyer take on the command line, and how they are stopped.

use std::{
    fmt::Display,
    net::SocketAddr,
    path::{self, Path, PathBuf},
    str::FromStr,
};

use anyhow::Context;
use serde::de::DeserializeOwned;
use tokio::{
    net::{TcpListener, TcpSocket},
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

use crate::files;

/// Connections that may wait to be accepted.
const BACKLOG: u32 = 4096;

/// Where a role's settings and key are.
#[derive(clap::Args)]
pub struct Identity {
    /// The settings' file, from whose folder its own paths count [default: ./ROLE.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The key's file [default: ROLE.key beside the settings]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

/// A long-running process.
#[derive(clap::Args)]
pub struct Service {
    #[command(flatten)]
    pub identity: Identity,
    /// Also shut down when standard input closes, so as not to outlive a parent
    #[arg(long)]
    until_stdin_closes: bool,
}

impl Identity {
    /// Reads the settings and the key of `role`, and moves to the settings' folder.
    pub fn load<C: DeserializeOwned, K: FromStr<Err: Display>>(
        &self,
        role: &str,
    ) -> anyhow::Result<(C, K)> {
        let config =
            path::absolute(self.config.clone().unwrap_or_else(|| format!("{role}.toml").into()))?;
        let key = self.key.clone().unwrap_or_else(|| config.with_file_name(format!("{role}.key")));
        let loaded = (files::toml(&config)?, files::key(&key)?);
        std::env::set_current_dir(config.parent().unwrap_or(Path::new("/")))?;
        Ok(loaded)
    }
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

/// A token that SIGTERM or Ctrl-C cancels.
pub fn on_signal() -> anyhow::Result<CancellationToken> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let shutdown = CancellationToken::new();
    let cancel = shutdown.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        drop(cancel);
    });
    Ok(shutdown)
}

/// Listens on `address`, with room for a thousand callers at once.
pub fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    let listener = bind().with_context(|| format!("cannot listen on {address}"))?;
    tracing::info!("listening on {}", listener.local_addr()?);
    Ok(listener)
}
