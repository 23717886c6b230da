//! Foundry's anvil in Tempo mode, as a chain that behaves like the real one.

use std::{io, net::Ipv4Addr, process::Stdio};

use anyhow::Context;
use earnest_signed::Signer;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::TcpListener,
    process::{Child, Command},
};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::channels;

/// An anvil on loopback, which is killed when this is dropped.
pub struct Anvil {
    /// Its JSON-RPC endpoint, where a stand-in for the channel precompile answers too.
    pub rpc: Url,
    /// A development account that holds PathUSD.
    pub funder: Signer,
    _process: Child,
    _relay: AbortOnDropHandle<io::Result<()>>,
}

impl Anvil {
    /// Starts the `anvil` on `PATH`. Port 0 takes any free one.
    pub async fn start(port: u16) -> anyhow::Result<Self> {
        let mut process = Command::new("anvil")
            .args(["--network", "tempo", "--hardfork", "T3", "--host", "127.0.0.1", "--port", "0"])
            // Mines each transaction at once, and empty blocks too, so that the chain's time passes.
            .args(["--mixed-mining", "--block-time", "1"])
            // Tempo has no native balance for anvil to check.
            .arg("--disable-pool-balance-checks")
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .context("anvil must be on PATH: scripts/tools/foundry.sh installs it in .tools/bin")?;

        let mut lines =
            BufReader::new(process.stdout.take().context("anvil has no output")?).lines();
        let mut funder = None;
        let anvil = loop {
            let line = lines.next_line().await?.context("anvil stopped before it listened")?;
            funder = funder.or_else(|| line.strip_prefix("(0) ")?.parse().ok());
            if let Some(address) = line.strip_prefix("Listening on ") {
                break format!("http://{address}").parse()?;
            }
        };
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let rpc = format!("http://{}", listener.local_addr()?).parse()?;
        let relay =
            tokio::spawn(axum::serve(listener, channels::install(anvil).await?).into_future());
        Ok(Self {
            rpc,
            funder: funder.context("anvil printed no funded key")?,
            _process: process,
            _relay: AbortOnDropHandle::new(relay),
        })
    }
}
