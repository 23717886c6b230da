//! The networks that have a name, and the flags that several roles share.

use std::path::PathBuf;

use anyhow::{bail, ensure};
use earnest_escrow::Wallet;
use earnest_signed::{Address, Domain, Signer};
use url::Url;

use crate::files;

/// Where the escrow is.
#[derive(clap::Args)]
pub struct Escrow {
    /// The chain, by name
    #[arg(long, required_unless_present = "rpc")]
    network: Option<Network>,
    /// A JSON-RPC endpoint, for another chain or in place of the network's own
    #[arg(long, value_name = "URL", env = "EARNEST_RPC", hide_env_values = true)]
    rpc: Option<Url>,
    /// The escrow contract. There is no public one: `earnest deploy` makes one
    #[arg(long, value_name = "ADDRESS")]
    escrow: Address,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Network {
    /// Tempo's mainnet, with real money
    Tempo,
    /// Tempo's testnet, Moderato
    TempoTestnet,
}

impl Network {
    /// Its chain id and public endpoint, as the `mpp` crate has them.
    fn facts(self) -> (u64, &'static str) {
        match self {
            Self::Tempo => (4217, "https://rpc.tempo.xyz"),
            Self::TempoTestnet => (42431, "https://rpc.moderato.tempo.xyz"),
        }
    }
}

impl Escrow {
    /// The endpoint, and the contract on its chain. One that is not a preset's is asked for its id.
    pub async fn locate(&self, signer: &Signer) -> anyhow::Result<(Url, Domain)> {
        let named = self.network.map(Network::facts);
        let (rpc, chain_id) = match (&self.rpc, named) {
            (Some(rpc), _) => (rpc.clone(), Wallet::connect(rpc.clone(), signer).await?.chain_id()),
            (None, Some((chain_id, rpc))) => (rpc.parse()?, chain_id),
            (None, None) => bail!("give --network or --rpc"),
        };
        ensure!(
            named.is_none_or(|(id, _)| id == chain_id),
            "--rpc or EARNEST_RPC is on chain {chain_id}, which is not that network"
        );
        Ok((rpc, Domain { chain_id, contract: self.escrow }))
    }
}

/// What the upstream's certificate may end at.
#[derive(clap::Args)]
pub struct Roots {
    /// The upstream's root certificates in PEM, in place of the public ones
    #[arg(long, value_name = "FILE", env = "EARNEST_CA")]
    ca: Option<PathBuf>,
}

impl Roots {
    pub fn own(&self) -> anyhow::Result<Option<String>> {
        self.ca.as_deref().map(files::roots).transpose()
    }
}
