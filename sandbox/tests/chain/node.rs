//! Development chains on loopback ports, stopped when dropped.

use std::{path::Path, process::Stdio};

use earnest_harness::{Address, Signer};
use earnest_sandbox::chain::{Chain, PATH_USD};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::TcpListener,
    process::{Child, Command},
};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

pub struct Node {
    pub rpc: Url,
    pub deployer: Signer,
    pub token: Option<Address>,
    /// The most that one account spends on gas in a test. Tempo takes fees in the token itself.
    pub fees: u64,
    _server: AbortOnDropHandle<()>,
    _folder: Option<TempDir>,
    _process: Option<Child>,
}

impl Node {
    pub async fn embedded() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let node = Self::embedded_in(folder.path()).await;
        Self { _folder: Some(folder), ..node }
    }

    pub async fn embedded_in(folder: &Path) -> Self {
        let chain = Chain::open(folder).unwrap();
        let (listener, rpc) = listen().await;
        let server =
            AbortOnDropHandle::new(tokio::spawn(async { chain.serve(listener).await.unwrap() }));
        Self {
            rpc,
            deployer: Signer::generate(),
            token: None,
            fees: 0,
            _server: server,
            _folder: None,
            _process: None,
        }
    }

    pub async fn tempo() -> Self {
        let mut anvil = Command::new("anvil")
            .args(["--network", "tempo", "--hardfork", "T3", "--host", "127.0.0.1", "--port", "0"])
            // Mines each transaction at once, and empty blocks too, so that the chain's time passes.
            .args(["--mixed-mining", "--block-time", "1"])
            // Otherwise anvil asks for a native balance, which Tempo does not have.
            .arg("--disable-pool-balance-checks")
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .expect("anvil must be on PATH: scripts/tools/foundry.sh installs it in .tools/bin");

        let mut lines = BufReader::new(anvil.stdout.take().unwrap()).lines();
        let mut deployer = None;
        let rpc = loop {
            let line = lines.next_line().await.unwrap().expect("anvil stopped before it listened");
            deployer = deployer.or_else(|| line.strip_prefix("(0) ")?.parse().ok());
            if let Some(address) = line.strip_prefix("Listening on ") {
                break format!("http://{address}").parse().unwrap();
            }
        };
        let drain = tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
        Self {
            rpc,
            deployer: deployer.expect("anvil prints its funded keys"),
            token: Some(PATH_USD),
            fees: 100_000,
            _server: AbortOnDropHandle::new(drain),
            _folder: None,
            _process: Some(anvil),
        }
    }
}

pub async fn listen() -> (TcpListener, Url) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
    (listener, url)
}
