//! `earnest deal`

use std::{fmt, process::ExitCode};

use anyhow::ensure;
use earnest_account::{BookedDeal, Error, ListedDeal, Listing, Party, Settlement};
use earnest_escrow::Phase;
use earnest_money::Usd;
use serde_json::json;

use super::plan::{Consent, Place, Plan};
use crate::identity::Identity;

#[derive(clap::Args)]
pub struct Args {
    /// Act as the seller of proxy.toml, and not as the buyer of buyer.toml
    #[arg(long, global = true)]
    seller: bool,
    #[command(flatten)]
    identity: Identity,
    #[command(flatten)]
    consent: Consent,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the unsettled deals, as the books and the chain have them (the default)
    List {
        /// Include settled deals
        #[arg(long)]
        all: bool,
    },
    /// Start a deal's dispute window
    Close {
        /// The deal's id, or its first digits
        deal: String,
    },
    /// Settle a deal whose window is over
    Settle {
        /// The deal's id, or its first digits
        deal: String,
    },
    /// Move what settled deals have credited you into your wallet
    Withdraw,
}

pub async fn run(Args { seller, identity, consent, action }: Args) -> anyhow::Result<ExitCode> {
    let party = match seller {
        true => identity.seller().await?,
        false => identity.buyer().await?.0,
    };
    match action.unwrap_or(Action::List { all: false }) {
        Action::List { all } => consent.show(&Listing::read(&party, all).await?, describe),
        Action::Close { deal } => close(&party, &party.deal(&deal).await?, &consent).await,
        Action::Settle { deal } => settle(&party, &party.deal(&deal).await?, &consent).await,
        Action::Withdraw => withdraw(&party, &consent).await,
    }
}

async fn close(
    Party { escrow, .. }: &Party,
    deal: &BookedDeal,
    consent: &Consent,
) -> anyhow::Result<ExitCode> {
    let chain = escrow.deal(deal.id).await?;
    ensure!(chain.phase == Phase::Open, Error::Phase(chain.phase));
    let (window, billed, deposit) =
        (escrow.params().dispute_window, Usd(deal.billed), Usd(chain.deposit));
    let mut plan = Plan::to(format!("close the deal {}", deal.id))
        .noting(format!("It takes no more orders, and can be settled in {window} s."))
        .noting(format!("The books have {billed} billed, of a deposit of {deposit}."));
    if deal.disputed {
        plan = plan.noting(
            "You hold evidence against the seller. Run `earnest dispute` within the window.",
        );
    }
    let send = async {
        escrow.request_close(deal.terms()).await?;
        Ok(json!({}))
    };
    consent.confirm_and_run(plan, send).await
}

async fn settle(party: &Party, deal: &BookedDeal, consent: &Consent) -> anyhow::Result<ExitCode> {
    let settlement = Settlement::prepare(party, deal).await?;
    let mut plan = Plan::to(format!("settle the deal {}", deal.id))
        .moving(settlement.paid, Place::Deposit, Place::SellerCredit)
        .moving(settlement.refunded, Place::Deposit, Place::BuyerCredit)
        .moving(settlement.slashed, Place::Bond, Place::BuyerCredit);
    if settlement.unproved > 0 {
        let unproved = Usd(settlement.unproved);
        plan = plan
            .noting(format!("The seller loses {unproved} that its proxy has not proved on chain."));
    }
    let send = async {
        settlement.send().await?;
        Ok(json!({}))
    };
    consent.confirm_and_run(plan, send).await
}

async fn withdraw(Party { escrow, .. }: &Party, consent: &Consent) -> anyhow::Result<ExitCode> {
    let credit = escrow.credit(escrow.account()).await?;
    ensure!(credit > 0, "there is nothing to withdraw");
    let send = async {
        escrow.withdraw().await?;
        Ok(json!({}))
    };
    consent
        .confirm_and_run(Plan::to("withdraw").moving(credit, Place::Credit, Place::Wallet), send)
        .await
}

fn describe(listing: &Listing, f: &mut fmt::Formatter) -> fmt::Result {
    writeln!(
        f,
        "{:12}  {:8}  {:>14}  {:>14}  {:>14}  {:>14}  model",
        "deal", "phase", "deposit", "billed", "released", "redeemed"
    )?;
    for ListedDeal { id, model, billed, released, disputed, chain, .. } in &listing.deals {
        let [deposit, billed, released, redeemed] =
            [chain.deposit, *billed, *released, chain.redeemed].map(Usd);
        let (id, phase) = (&format!("{id:x}")[..12], chain.phase);
        let dispute = match (chain.faulted, disputed) {
            (true, _) => " (ruled against the seller)",
            (false, true) => " (dispute not filed)",
            (false, false) => "",
        };
        writeln!(
            f,
            "{id}  {phase:8}  {deposit:>14}  {billed:>14}  {released:>14}  {redeemed:>14}  {model}{dispute}"
        )?;
    }
    writeln!(f, "{} can be withdrawn.", Usd(listing.credit))
}
