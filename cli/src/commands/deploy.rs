//! `earnest deploy`

use std::{path::PathBuf, process::ExitCode};

use anyhow::ensure;
use earnest_escrow::{Escrow, Params, Wallet};
use earnest_signed::{Address, Signer};
use serde_json::json;
use url::Url;

use super::{
    flags::Beacon,
    plan::{Consent, Plan},
};
use crate::files;

const HOUR: u32 = 60 * 60;

#[derive(clap::Args)]
pub struct Args {
    /// The chain's JSON-RPC endpoint
    #[arg(long, value_name = "URL", env = "EARNEST_RPC", hide_env_values = true)]
    rpc: Url,
    /// The file of the key that pays the fee. It gets no power over the contract
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// The six-decimal token that the escrow holds
    #[arg(long, value_name = "ADDRESS")]
    token: Address,
    #[command(flatten)]
    beacon: Beacon,
    /// The least time from a deal's opening to its beacon round
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    beacon_margin: u32,
    /// How long a closing deal waits for disputes and claims
    #[arg(long, value_name = "SECONDS", default_value_t = 24 * HOUR, value_parser = clap::value_parser!(u32).range(1..))]
    dispute_window: u32,
    /// How long a bond takes to leave [default: three windows]
    #[arg(long, value_name = "SECONDS")]
    unbond_delay: Option<u32>,
    #[command(flatten)]
    consent: Consent,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { token, beacon_margin, dispute_window, .. } = args;
    let beacon = args.beacon.chain()?;
    let unbond_delay = args.unbond_delay.unwrap_or(dispute_window.saturating_mul(3));
    ensure!(unbond_delay > dispute_window, "--unbond-delay must be longer than the dispute window");
    let params = Params {
        beacon: beacon.hash,
        beacon_genesis: beacon.genesis,
        beacon_period: beacon.period,
        beacon_margin,
        dispute_window,
        unbond_delay,
    };
    let wallet = Wallet::connect(args.rpc, &files::key::<Signer>(&args.key)?).await?;

    let (chain_id, deployer) = (wallet.chain_id(), wallet.address());
    let mut plan = Plan::to(format!("deploy an escrow on chain {chain_id}, from {deployer}"))
        .noting(format!("It holds the token {token}, and uses the beacon {}.", beacon.hash))
        .noting(format!(
            "Beacon margin {beacon_margin} s, dispute window {dispute_window} s, unbond delay {unbond_delay} s."
        ))
        .noting("None of this can ever be changed.");
    if dispute_window <= HOUR {
        plan = plan
            .noting("A call may run for an hour, and one that outlasts the window can go unpaid.");
    }
    let deploy = async {
        let escrow = Escrow::deploy(wallet, token, params).await?;
        Ok(json!({"chain_id": chain_id, "contract": escrow.domain().contract}))
    };
    args.consent.confirm_and_run(plan, deploy).await
}
