//! What a sandbox chooses once, so that it carries on as itself when it is started again.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::Path,
};

use anyhow::Context;
use earnest_notary::NotaryKey;
use earnest_signed::{Address, B256, Signer, digest};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::files::write_private;

const FILE: &str = "setup.json";

/// Below the ports that the system hands to outgoing connections, so none is taken while its process is down.
const PORTS: std::ops::Range<u16> = 15_000..32_000;

#[derive(Serialize, Deserialize)]
pub(crate) struct Setup {
    pub(crate) chain: SocketAddr,
    pub(crate) beacon: SocketAddr,
    pub(crate) provider: SocketAddr,
    pub(crate) notary: SocketAddr,
    pub(crate) proxy: SocketAddr,
    pub(crate) buyer: SocketAddr,
    pub(crate) notary_key: String,
    pub(crate) seller_key: String,
    pub(crate) buyer_key: String,
    pub(crate) notary_token: String,
    pub(crate) provider_key: String,
    pub(crate) api_key: String,
    /// The escrow, once it is deployed and the seller has bonded.
    pub(crate) escrow: Option<Address>,
}

impl Setup {
    pub(crate) fn load_or_create(dir: &Path) -> anyhow::Result<Self> {
        let file = dir.join(FILE);
        if file.exists() {
            return serde_json::from_slice(&fs::read(&file)?)
                .with_context(|| format!("{} is damaged", file.display()));
        }
        let free = std::iter::repeat_with(|| {
            TcpListener::bind((Ipv4Addr::LOCALHOST, rand::random_range(PORTS)))
        });
        let held: Vec<_> = free.take(1000).flatten().take(6).collect();
        let addresses: Vec<_> =
            held.iter().map(TcpListener::local_addr).collect::<Result<_, _>>()?;
        let [chain, beacon, provider, notary, proxy, buyer] = addresses[..] else {
            anyhow::bail!("there are no free ports on loopback");
        };
        let secret = |prefix: &str| format!("{prefix}{:x}", B256::new(rand::random()));
        let wallet = || B256::new(Signer::generate().secret()).to_string();
        let setup = Self {
            chain,
            beacon,
            provider,
            notary,
            proxy,
            buyer,
            notary_key: NotaryKey::generate().export().to_string(),
            seller_key: wallet(),
            buyer_key: wallet(),
            notary_token: secret(""),
            provider_key: secret("sk-sandbox-"),
            api_key: secret("earnest-"),
            escrow: None,
        };
        setup.save(dir)?;
        Ok(setup)
    }

    pub(crate) fn save(&self, dir: &Path) -> anyhow::Result<()> {
        write_private(&dir.join(FILE), serde_json::to_string_pretty(self)?)
    }

    /// The supplier's key, and the one with which the first seller buys.
    pub(crate) fn supply_keys(&self) -> anyhow::Result<[Signer; 2]> {
        let derive = |role| Signer::from_secret(digest::of_fields(role, [&self.seller_key]).0);
        Ok([derive("supplier")?, derive("purchaser")?])
    }
}

pub(crate) fn http(address: SocketAddr) -> Result<Url, url::ParseError> {
    format!("http://{address}").parse()
}
