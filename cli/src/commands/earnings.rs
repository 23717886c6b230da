//! `earnest earnings`

use std::{fmt, process::ExitCode};

use anyhow::ensure;
use earnest_account::Earnings;
use earnest_money::Usd;
use serde_json::json;

use super::plan::{Consent, Place, Plan};
use crate::identity::Identity;

#[derive(clap::Args)]
pub struct Args {
    /// Redeem every release, and move all credit to the seller's wallet
    #[arg(long)]
    withdraw: bool,
    #[command(flatten)]
    identity: Identity,
    #[command(flatten)]
    consent: Consent,
}

pub async fn run(Args { withdraw, identity, consent }: Args) -> anyhow::Result<ExitCode> {
    let seller = identity.seller().await?;
    let earnings = Earnings::read(&seller).await?;
    if !withdraw {
        return consent.show(&earnings, describe);
    }

    let Earnings { redeemable, credit, .. } = earnings;
    ensure!(redeemable + credit > 0, "there is nothing to withdraw");
    let plan = Plan::to("withdraw the seller's earnings")
        .moving(redeemable, Place::Deposit, Place::Credit)
        .moving(redeemable + credit, Place::Credit, Place::Wallet);
    let send = async {
        earnings.withdraw(&seller).await?;
        Ok(json!({}))
    };
    consent.confirm_and_run(plan, send).await
}

fn describe(earnings: &Earnings, f: &mut fmt::Formatter) -> fmt::Result {
    let lines = [
        ("held", earnings.held, "billed, and not released by its buyer yet"),
        ("redeemable", earnings.redeemable, "released, and still in a deposit"),
        ("credit", earnings.credit, "in the escrow, ready to withdraw"),
        ("wallet", earnings.wallet, "outside the escrow"),
        ("bond", earnings.bond, "in all"),
        ("reserved", earnings.reserved, "of the bond, by unsettled deals"),
        ("stock", earnings.stock.sold, "sold on MPP's stock rails, which pay the wallet"),
        ("channels", earnings.stock.in_channels, "of that, to come when its channel is closed"),
        ("refunds", earnings.stock.to_refund, "charged for nothing, and being paid back"),
    ];
    lines.into_iter().try_for_each(|(name, amount, meaning)| {
        writeln!(f, "{name:10}  {:>16}  {meaning}", Usd(amount))
    })
}
