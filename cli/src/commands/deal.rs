//! `earnest deal`

use std::{fmt, process::ExitCode};

use anyhow::{bail, ensure};
use earnest_escrow::{DealState, Phase};
use earnest_money::Usd;
use earnest_signed::{Address, B256};
use serde::Serialize;
use serde_json::json;

use super::money::{BookedDeal, Consent, Party, Place, Plan};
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

#[derive(Serialize)]
struct Listing {
    deals: Vec<Line>,
    /// What can be withdrawn.
    credit: u64,
}

#[derive(Serialize)]
struct Line {
    id: B256,
    buyer: Address,
    seller: Address,
    model: String,
    expiry: u64,
    billed: u64,
    released: u64,
    disputed: bool,
    chain: DealState,
}

pub async fn run(Args { seller, identity, consent, action }: Args) -> anyhow::Result<ExitCode> {
    let party = match seller {
        true => Party::seller(&identity).await?,
        false => Party::buyer(&identity).await?.0,
    };
    match action.unwrap_or(Action::List { all: false }) {
        Action::List { all } => consent.show(&list(&party, all).await?),
        Action::Close { deal } => close(&party, &party.deal(&deal).await?, &consent).await,
        Action::Settle { deal } => settle(&party, &party.deal(&deal).await?, &consent).await,
        Action::Withdraw => withdraw(&party, &consent).await,
    }
}

async fn list(party: &Party, all: bool) -> anyhow::Result<Listing> {
    let mut deals = Vec::new();
    for BookedDeal { id, signed, billed, released, disputed, settled, .. } in party.deals().await? {
        if all || !settled {
            let (terms, chain) = (signed.terms, party.escrow.deal(id).await?);
            let (buyer, seller, model, expiry) =
                (terms.buyer, terms.seller, terms.model, terms.expiry);
            deals.push(Line {
                id,
                buyer,
                seller,
                model,
                expiry,
                billed,
                released,
                disputed,
                chain,
            });
        }
    }
    Ok(Listing { deals, credit: party.escrow.credit(party.escrow.account()).await? })
}

async fn close(
    Party { escrow, .. }: &Party,
    deal: &BookedDeal,
    consent: &Consent,
) -> anyhow::Result<ExitCode> {
    let chain = escrow.deal(deal.id).await?;
    ensure!(chain.phase == Phase::Open, "the deal is {}", chain.phase);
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
    consent.carry_out(plan, send).await
}

async fn settle(
    Party { escrow, .. }: &Party,
    deal: &BookedDeal,
    consent: &Consent,
) -> anyhow::Result<ExitCode> {
    let (mut chain, now) = tokio::try_join!(escrow.deal(deal.id), escrow.now())?;
    match chain.phase {
        Phase::Closing if now >= chain.window_ends => {}
        Phase::Closing => bail!("the dispute window has {} s to run", chain.window_ends - now),
        phase => bail!("the deal is {phase}"),
    }
    // A seller's release is worthless once the deal is settled, so it goes first.
    let release = deal.release.as_ref().filter(|_| deal.redeemable(&chain) > 0);
    let before = chain.redeemed;
    chain.redeemed += release.map_or(0, |_| deal.redeemable(&chain));
    let after = chain.once_settled(deal.terms());

    let mut plan = Plan::to(format!("settle the deal {}", deal.id))
        .moving(after.paid - before, Place::Deposit, Place::SellerCredit)
        .moving(after.refunded, Place::Deposit, Place::BuyerCredit)
        .moving(after.slashed, Place::Bond, Place::BuyerCredit);
    if after.paid < deal.billed && !chain.faulted {
        let unproved = Usd(deal.billed - after.paid);
        plan = plan
            .noting(format!("The seller loses {unproved} that its proxy has not proved on chain."));
    }
    let send = async {
        if let Some(release) = release {
            escrow.redeem(deal.terms(), release).await?;
        }
        escrow.settle(deal.terms()).await?;
        Ok(json!({}))
    };
    consent.carry_out(plan, send).await
}

async fn withdraw(Party { escrow, .. }: &Party, consent: &Consent) -> anyhow::Result<ExitCode> {
    let credit = escrow.credit(escrow.account()).await?;
    ensure!(credit > 0, "there is nothing to withdraw");
    let send = async {
        escrow.withdraw().await?;
        Ok(json!({}))
    };
    consent.carry_out(Plan::to("withdraw").moving(credit, Place::Credit, Place::Wallet), send).await
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{:12}  {:8}  {:>14}  {:>14}  {:>14}  {:>14}  model",
            "deal", "phase", "deposit", "billed", "released", "redeemed"
        )?;
        for Line { id, model, billed, released, disputed, chain, .. } in &self.deals {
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
        writeln!(f, "{} can be withdrawn.", Usd(self.credit))
    }
}
