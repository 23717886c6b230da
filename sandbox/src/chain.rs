//! A development chain in this process: revm behind the part of Ethereum's JSON-RPC that the escrow's client uses.
//!
//! It runs the real bytecode and checks signatures and nonces, but gas is free. Each transaction is mined at once in a
//! block of its own. Time follows the wall clock, so windows pass while nothing is sent.

mod anvil;
mod channels;
mod journal;
mod ledger;
mod rpc;

use std::{io, path::Path};

use alloy::hex;
use earnest_escrow::{Error, Escrow, Params, Wallet};
use earnest_signed::{Address, Signer};
use tokio::net::TcpListener;
use url::Url;

pub use self::anvil::Anvil;
use self::ledger::Ledger;

/// The embedded chain's EIP-155 id.
const CHAIN_ID: u64 = 1337;

/// Tempo's built-in dollar, which anvil also has in Tempo mode.
pub const PATH_USD: Address =
    alloy::primitives::address!("0x20c0000000000000000000000000000000000000");

/// The embedded chain, ready to serve.
pub struct Chain(Ledger);

impl Chain {
    /// Replays the journal in `folder`, or starts one. Fails if another chain is using it.
    pub fn open(folder: &Path) -> io::Result<Self> {
        Ledger::open(folder).map(Self)
    }

    /// Answers JSON-RPC on `listener` until the future is dropped.
    pub async fn serve(self, listener: TcpListener) -> io::Result<()> {
        axum::serve(listener, rpc::router(self.0)).await
    }
}

/// Deploys an escrow on the development chain at `rpc`, and sends each account in `funds` its amount of the token.
///
/// `token` is one that the deployer already holds, such as [`PATH_USD`]. Without it, a test dollar is deployed first
/// and the deployer gets the whole supply. On the embedded chain any key can deploy. Returns the deployer's client.
///
/// Start anvil with `--network tempo --hardfork T3 --mixed-mining --block-time 1 --disable-pool-balance-checks`, so
/// that its time passes and accounts need no native balance.
pub async fn provision(
    rpc: Url,
    deployer: &Signer,
    token: Option<Address>,
    params: Params,
    funds: &[(Address, u64)],
) -> Result<Escrow, Error> {
    let wallet = Wallet::connect(rpc, deployer).await?;
    let token = match token {
        Some(token) => token,
        None => {
            let code = hex::decode(include_str!("chain/test_dollar.hex").trim())
                .expect("the artifact is hex");
            wallet.deploy(code.into()).await?
        }
    };
    let escrow = Escrow::deploy(wallet, token, params).await?;
    for &(account, amount) in funds {
        escrow.transfer(account, amount).await?;
    }
    Ok(escrow)
}
