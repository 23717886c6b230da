//! `earnest bond`

use std::{fmt, process::ExitCode};

use anyhow::ensure;
use earnest_escrow::{Bond, Escrow};
use earnest_money::Usd;
use serde::Serialize;
use serde_json::json;

use super::plan::{Consent, Place, Plan};
use crate::identity::Identity;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    identity: Identity,
    #[command(flatten)]
    consent: Consent,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Clone, Copy, clap::Subcommand)]
enum Action {
    /// Move dollars from the seller's wallet into its bond
    Add { amount: Usd },
    /// Set how much of the bond is leaving, and start the delay. Zero cancels
    Remove { amount: Usd },
    /// Take out what is leaving, once the delay is over
    Withdraw,
}

#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    bond: Bond,
    free: u64,
    /// Seconds until what is leaving can be withdrawn.
    wait: u64,
    wallet: u64,
}

pub async fn run(Args { identity, consent, action }: Args) -> anyhow::Result<ExitCode> {
    let escrow = identity.seller().await?.escrow;
    let summary = Summary::read(&escrow).await?;
    let Some(action) = action else { return consent.show(&summary, describe) };
    let send = async {
        match action {
            Action::Add { amount } => escrow.bond(amount.0).await?,
            Action::Remove { amount } => escrow.request_unbond(amount.0).await?,
            Action::Withdraw => escrow.unbond().await?,
        }
        Ok(json!({}))
    };
    consent.confirm_and_run(summary.plan(action, escrow.params().unbond_delay)?, send).await
}

impl Summary {
    async fn read(escrow: &Escrow) -> anyhow::Result<Self> {
        let seller = escrow.account();
        let (bond, wallet, now) =
            tokio::try_join!(escrow.bond_of(seller), escrow.token_balance(seller), escrow.now())?;
        Ok(Self { bond, free: bond.free(), wait: bond.unbond_at.saturating_sub(now), wallet })
    }

    fn plan(&self, action: Action, delay: u32) -> anyhow::Result<Plan> {
        let Self { bond, wait, wallet, .. } = *self;
        Ok(match action {
            Action::Add { amount } => {
                ensure!(amount.0 <= wallet, "the wallet holds only {}", Usd(wallet));
                Plan::to("add to the bond")
                    .moving(amount.0, Place::Wallet, Place::Bond)
                    .noting(format!("Taking it out again takes {delay} s."))
            }
            Action::Remove { amount } => {
                let unreserved = Usd(bond.total - bond.reserved);
                ensure!(
                    amount <= unreserved,
                    "only {unreserved} of the bond is not reserved by a deal"
                );
                Plan::to(format!(
                    "set {amount} of the bond to leave, in place of {}",
                    Usd(bond.unbonding)
                ))
                .noting(format!("It backs no new deal, and can be withdrawn in {delay} s."))
            }
            Action::Withdraw => {
                ensure!(
                    bond.unbonding > 0,
                    "nothing is leaving the bond; run: earnest bond remove AMOUNT"
                );
                ensure!(wait == 0, "the unbonding delay has {wait} s to run");
                Plan::to("withdraw from the bond").moving(
                    bond.unbonding,
                    Place::Bond,
                    Place::Wallet,
                )
            }
        })
    }
}

fn describe(summary: &Summary, f: &mut fmt::Formatter) -> fmt::Result {
    let Summary { bond, free, wait, wallet } = *summary;
    writeln!(f, "bond        {:>16}", Usd(bond.total))?;
    writeln!(f, "  free      {:>16}  for new deals", Usd(free))?;
    writeln!(f, "  reserved  {:>16}  by unsettled deals", Usd(bond.reserved))?;
    if bond.unbonding > 0 {
        writeln!(f, "  leaving   {:>16}  can be withdrawn in {wait} s", Usd(bond.unbonding))?;
    }
    writeln!(f, "wallet      {:>16}", Usd(wallet))
}
