//! `earnest dispute`

use std::{
    path::{self, Path},
    process::ExitCode,
};

use anyhow::{Context, bail, ensure};
use earnest_buyer::Records;
use earnest_escrow::{DealState, Escrow, Phase};
use earnest_evidence::{
    dispute::{Bundle, Claim, Finding},
    trust::Trust,
};
use earnest_harness::{Manifest, Purchase, ReceiptFile};
use earnest_notary::client::request_ruling;
use earnest_signed::{Ruling, Signed, Terms};
use serde_json::{Value, json};

use super::money::{Consent, Party, Place, Plan};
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

/// Evidence that has been checked here, and shows a fault.
struct Case {
    bundle: Bundle,
    manifest: Manifest,
    trust: Trust,
    charge: String,
}

pub async fn run(Args { evidence, identity, consent }: Args) -> anyhow::Result<ExitCode> {
    // Loading the settings changes the working directory.
    let file = path::absolute(&evidence)?;
    let (buyer, trust) = Party::buyer(&identity).await?;
    let bundle = if file.exists() {
        read(&file, &buyer).await?
    } else {
        let id =
            buyer.deal(&evidence).await.with_context(|| format!("{evidence} is not a file"))?.id;
        let bundle =
            Records::open(&buyer.books).await?.dispute(id, &trust.domain, &trust.beacon).await?;
        bundle.context("the books hold no bad receipt and no deficit for this deal")?
    };

    let case = Case::check(bundle, trust)?;
    match (&case.bundle.terms, &case.bundle.claim) {
        (Some(signed), _) => case.file(&buyer.escrow, &signed.terms, &consent).await,
        (None, Claim::Receipt(purchase)) => case.claim(&buyer.escrow, purchase, &consent).await,
        (None, _) => bail!("the claim needs the deal's signed terms"),
    }
}

/// A bundle as it is, or a receipt with the terms that the books have for its deal.
async fn read(file: &Path, buyer: &Party) -> anyhow::Result<Bundle> {
    let Ok(ReceiptFile { domain, manifest, purchase, .. }) = files::json(file) else {
        return files::json(file);
    };
    let terms = match purchase.order.message.deal {
        deal if deal.is_zero() => None,
        deal => Some(buyer.deal(&deal.to_string()).await?.signed),
    };
    Ok(Bundle::new(&Manifest::open(manifest, &domain)?, terms, Claim::Receipt(purchase.into())))
}

impl Case {
    fn check(bundle: Bundle, trust: Trust) -> anyhow::Result<Self> {
        let manifest = bundle.open_manifest()?;
        trust.check_manifest(&manifest)?;
        let charge = match bundle.check(&trust.beacon)?.finding {
            Finding::BadReceipt { failure, .. } => format!("a bad receipt: {failure}"),
            Finding::Deficit { audit, .. } => {
                format!("a deficit: {} of {} challenges failed", audit.failed, audit.items)
            }
            _ => bail!("the evidence shows no fault of the seller's"),
        };
        Ok(Self { bundle, manifest, trust, charge })
    }

    async fn file(
        &self,
        escrow: &Escrow,
        terms: &Terms,
        consent: &Consent,
    ) -> anyhow::Result<ExitCode> {
        let id = escrow.domain().digest(terms);
        let (chain, now) = tokio::try_join!(escrow.deal(id), escrow.now())?;
        ensure!(!chain.faulted, "a ruling already stands against the seller");
        match chain.phase {
            Phase::Open => {}
            Phase::Closing => ensure!(now < chain.window_ends, "the dispute window is over"),
            phase => bail!("the deal is {phase}"),
        }
        let after = DealState { faulted: true, ..chain }.once_settled(terms);
        let window = escrow.params().dispute_window;
        let plan = self
            .plan()
            .moving(after.refunded, Place::Deposit, Place::BuyerCredit)
            .moving(after.slashed, Place::Bond, Place::BuyerCredit)
            .noting(format!(
                "This moves when the deal is settled in {window} s, less any release that the seller redeems by then."
            ));
        let send = async {
            let ruling = self.ruling().await?;
            escrow.submit_ruling(terms, &ruling).await?;
            Ok(outcome(&ruling))
        };
        consent.carry_out(plan, send).await
    }

    /// On a stock rail there is no deal, and the bond pays at once.
    async fn claim(
        &self,
        escrow: &Escrow,
        purchase: &Purchase,
        consent: &Consent,
    ) -> anyhow::Result<ExitCode> {
        let (order, receipt) = (&purchase.order.message, &purchase.receipt);
        let claimed = escrow.claimed(receipt.digest(&escrow.domain())).await?;
        ensure!(claimed == 0, "the receipt has already been claimed");
        let amount = escrow.bond_of(self.manifest.seller()).await?.claimable(order.maxPrice);
        ensure!(amount > 0, "the order was free, or all of the seller's bond is reserved");
        let plan = self
            .plan()
            .moving(amount, Place::Bond, Place::BuyerCredit)
            .noting(format!("The order's buyer is {}.", order.buyer));
        let send = async {
            let ruling = self.ruling().await?;
            let offer = Signed {
                message: self.manifest.offer(),
                signature: self.manifest.signed().signature,
            };
            escrow.claim(&offer, order, receipt, &ruling).await?;
            Ok(outcome(&ruling))
        };
        consent.carry_out(plan, send).await
    }

    fn plan(&self) -> Plan {
        let calls = self.bundle.claim.purchases().len();
        Plan::to(format!("dispute {}", self.charge)).noting(format!(
            "A notary will read the prompts and answers in the evidence ({calls} in all)."
        ))
    }

    /// Asks the notaries at the buyer's own addresses for them, until one rules.
    async fn ruling(&self) -> anyhow::Result<Signed<Ruling>> {
        Ok(request_ruling(&self.trust.judges_of(&self.manifest)?, &self.bundle).await?)
    }
}

fn outcome(ruling: &Signed<Ruling>) -> Value {
    json!({"verdict": ruling.message.verdict, "subject": ruling.message.subject})
}
