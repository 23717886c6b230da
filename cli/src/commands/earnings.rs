//! `earnest earnings`

use std::{fmt, process::ExitCode};

use anyhow::ensure;
use earnest_escrow::{Error::Reverted, Phase, Revert};
use earnest_money::Usd;
use earnest_proxy::{StockRecord, read_stock};
use serde::Serialize;
use serde_json::json;

use super::money::{BookedDeal, Consent, Party, Place, Plan};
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

#[derive(Default, Serialize)]
struct Earnings {
    held: u64,
    redeemable: u64,
    credit: u64,
    wallet: u64,
    bond: u64,
    reserved: u64,
    stock: StockRecord,
    /// The deals that have something to redeem.
    #[serde(skip)]
    released: Vec<BookedDeal>,
}

pub async fn run(Args { withdraw, identity, consent }: Args) -> anyhow::Result<ExitCode> {
    let seller = Party::seller(&identity).await?;
    let earnings = Earnings::read(&seller).await?;
    if !withdraw {
        return consent.show(&earnings);
    }

    let Earnings { redeemable, credit, released, .. } = earnings;
    ensure!(redeemable + credit > 0, "there is nothing to withdraw");
    let plan = Plan::to("withdraw the seller's earnings")
        .moving(redeemable, Place::Deposit, Place::Credit)
        .moving(redeemable + credit, Place::Credit, Place::Wallet);
    // A running proxy may get to any of these first.
    let unless_done = |sent| match sent {
        Err(Reverted(Revert::NothingNew | Revert::DealNotLive)) => Ok(()),
        sent => sent,
    };
    let send = async {
        for deal in &released {
            if let Some(release) = &deal.release {
                unless_done(seller.escrow.redeem(deal.terms(), release).await)?;
            }
        }
        seller.escrow.withdraw_any().await?;
        Ok(json!({}))
    };
    consent.carry_out(plan, send).await
}

impl Earnings {
    async fn read(seller: &Party) -> anyhow::Result<Self> {
        let (escrow, account) = (&seller.escrow, seller.escrow.account());
        let mut earnings = Self { stock: read_stock(&seller.books).await?, ..Self::default() };
        for deal in seller.deals().await?.into_iter().filter(|deal| !deal.settled) {
            let chain = escrow.deal(deal.id).await?;
            if chain.phase == Phase::Settled {
                continue;
            }
            // After a fault, what was not released is the buyer's.
            if !chain.faulted {
                earnings.held += deal.billed.saturating_sub(deal.released.max(chain.redeemed));
            }
            if deal.redeemable(&chain) > 0 {
                earnings.redeemable += deal.redeemable(&chain);
                earnings.released.push(deal);
            }
        }
        let (credit, wallet, bond) = tokio::try_join!(
            escrow.credit(account),
            escrow.token_balance(account),
            escrow.bond_of(account)
        )?;
        Ok(Self { credit, wallet, bond: bond.total, reserved: bond.reserved, ..earnings })
    }
}

impl fmt::Display for Earnings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = [
            ("held", self.held, "billed, and not released by its buyer yet"),
            ("redeemable", self.redeemable, "released, and still in a deposit"),
            ("credit", self.credit, "in the escrow, ready to withdraw"),
            ("wallet", self.wallet, "outside the escrow"),
            ("bond", self.bond, "in all"),
            ("reserved", self.reserved, "of the bond, by unsettled deals"),
            ("stock", self.stock.sold, "sold on MPP's stock rails, which pay the wallet"),
            ("channels", self.stock.in_channels, "of that, to come when its channel is closed"),
            ("refunds", self.stock.to_refund, "charged for nothing, and being paid back"),
        ];
        lines.into_iter().try_for_each(|(name, amount, meaning)| {
            writeln!(f, "{name:10}  {:>16}  {meaning}", Usd(amount))
        })
    }
}
