//! Development chains on loopback ports, stopped when dropped.

use std::path::Path;

use earnest_sandbox::chain::{Anvil, Chain, PATH_USD};
use earnest_signed::{Address, Signer};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

pub struct Node {
    pub rpc: Url,
    pub deployer: Signer,
    pub token: Option<Address>,
    /// The most that one account spends on gas in a test. Tempo takes fees in the token itself.
    pub fees: u64,
    _server: Option<AbortOnDropHandle<()>>,
    _folder: Option<TempDir>,
    _process: Option<Anvil>,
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
            _server: Some(server),
            _folder: None,
            _process: None,
        }
    }

    pub async fn tempo() -> Self {
        let anvil = Anvil::start(0).await.unwrap();
        Self {
            rpc: anvil.rpc.clone(),
            deployer: anvil.funder.clone(),
            token: Some(PATH_USD),
            fees: 100_000,
            _server: None,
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
