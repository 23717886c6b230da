//! `earnest dispute`

use std::{path, process::ExitCode};

use anyhow::Context;
use earnest_account::{Case, Dispute, Remedy};
use serde_json::json;

use super::plan::{Consent, Place, Plan};
use crate::{files, identity::Identity};

#[derive(clap::Args)]
pub struct Args {
    /// A bundle's or a receipt's file, or the first digits of the id of a deal in the buyer's books
    #[arg(value_name = "FILE|DEAL")]
    evidence: String,
    #[command(flatten)]
    identity: Identity,
    #[command(flatten)]
    consent: Consent,
}

pub async fn run(Args { evidence, identity, consent }: Args) -> anyhow::Result<ExitCode> {
    // Loading the settings changes the working directory.
    let file = path::absolute(&evidence)?;
    let (buyer, trust) = identity.buyer().await?;
    let bundle = if file.exists() {
        match files::json(&file) {
            Ok(receipt) => buyer.bundle_of_receipt(receipt).await?,
            Err(_) => files::json(&file)?,
        }
    } else {
        let deal =
            buyer.deal(&evidence).await.with_context(|| format!("{evidence} is not a file"))?;
        buyer.bundle_of_deal(deal.id, &trust).await?
    };
    let case = Case::check(bundle, trust)?;
    let dispute = Dispute::prepare(&buyer, &case).await?;

    let (calls, window) = (case.calls(), buyer.escrow.params().dispute_window);
    let plan = Plan::to(format!("dispute {}", case.charge())).noting(format!(
        "A notary will read the prompts and answers in the evidence ({calls} in all)."
    ));
    let plan = match dispute.remedy {
        Remedy::Deal { refunded, slashed, .. } => plan
            .moving(refunded, Place::Deposit, Place::BuyerCredit)
            .moving(slashed, Place::Bond, Place::BuyerCredit)
            .noting(format!(
                "This moves when the deal is settled in {window} s, less any release that the seller redeems by then."
            )),
        Remedy::Bond { purchase, amount } => plan
            .moving(amount, Place::Bond, Place::BuyerCredit)
            .noting(format!("The order's buyer is {}.", purchase.order.message.buyer)),
    };
    let send = async {
        let ruling = dispute.send().await?;
        Ok(json!({"verdict": ruling.verdict, "subject": ruling.subject}))
    };
    consent.confirm_and_run(plan, send).await
}
