//! Bundles of evidence about a deal, and the rulings that follow from them.
//!
//! Either party makes a [`Bundle`]. Anyone can [check](Bundle::check) it offline, and a notary that
//! it names can [`judge`] it. Nothing in a bundle is taken on its maker's word: a claim holds only
//! through what the other side signed.

mod assemble;
mod bundle;
mod deal;
mod refusal;
mod report;
mod trial;

use earnest_harness::{Blame, Manifest, Purchase, verify};
use earnest_signed::{Address, B256, Domain, Ruling};

pub use self::{
    assemble::Dossier,
    bundle::{Bundle, BundleFormat, Claim, Entry, MAX_BUNDLE_BYTES, MAX_PURCHASES, SignedTerms},
    refusal::{Flaw, Refusal, Stage},
    report::{Finding, Reach, Report, RulingKind, Tally},
    trial::{check_audit, next_date_change},
};
use self::{deal::DisputedDeal, trial::Trial};
use crate::beacon::Chain;

/// Rules on a bundle as the notary with this ruling key, which then signs the result.
pub fn judge(bundle: &Bundle, chain: &Chain, notary: Address) -> Result<(Domain, Ruling), Refusal> {
    let named = match &bundle.terms {
        Some(signed) => signed.terms.notaries.contains(&notary),
        None => bundle.open_manifest()?.offer().notaries.contains(&notary),
    };
    if !named {
        return Err(Refusal::NotaryNotNamed(notary));
    }
    if matches!(bundle.claim, Claim::Effort { .. }) {
        return Err(Refusal::NothingToRule);
    }
    Ok((bundle.domain, bundle.check(chain)?.ruling().ok_or(Refusal::NothingToRule)?))
}

impl Bundle {
    /// Checks the claim, with `chain` as the only beacon that counts.
    ///
    /// Legs are checked against the notaries and roots of the bundle's own manifest, which both
    /// parties accepted. A third party must still decide whether it trusts those.
    pub fn check(&self, chain: &Chain) -> Result<Report, Refusal> {
        let purchases = self.claim.purchases().len();
        if purchases > MAX_PURCHASES {
            return Err(Refusal::TooManyPurchases(purchases));
        }
        let manifest = self.open_manifest()?;
        let deal =
            self.terms.as_ref().map(|terms| DisputedDeal::open(terms, &manifest)).transpose()?;

        let finding = match (&self.claim, &deal) {
            (Claim::Receipt(purchase), deal) => receipt(&manifest, deal.as_ref(), purchase)?,
            (_, None) => return Err(Refusal::NoTerms),
            (Claim::Deficit { pulse, screen, failures }, Some(deal)) => {
                Trial::open(deal, chain, pulse)?.deficit(screen, failures)?
            }
            (Claim::Effort { pulse, screen, audit }, Some(deal)) => {
                Trial::open(deal, chain, pulse)?.effort(screen, audit)?
            }
            (Claim::MoreOwed { earlier, purchases }, Some(deal)) => {
                deal.more_owed(earlier, purchases)?
            }
            (Claim::Owed { acknowledgement, purchases }, Some(deal)) => {
                deal.owed(acknowledgement.as_deref(), purchases)?
            }
        };
        Ok(Report::new(deal.map_or(B256::ZERO, |deal| deal.id), purchases, finding))
    }

    /// The bundle's manifest, once its signature is checked.
    pub fn open_manifest(&self) -> Result<Manifest, Refusal> {
        Manifest::open(self.manifest.clone(), &self.domain)
            .map_err(|error| Refusal::Manifest(error.to_string()))
    }
}

fn receipt(
    manifest: &Manifest,
    deal: Option<&DisputedDeal>,
    purchase: &Purchase,
) -> Result<Finding, Refusal> {
    let order = &purchase.order.message;
    match deal {
        Some(deal) => deal.check_order(order).map_err(Refusal::InvalidComplaint)?,
        None if order.deal.is_zero() => {}
        None => return Err(Refusal::NoTerms),
    }
    let receipt = purchase.receipt.digest(manifest.domain());
    let price = purchase.receipt.message.price;
    match verify(manifest, purchase) {
        Ok(_) => Ok(Finding::ValidReceipt { receipt, price }),
        Err(failure) if failure.blame() == Blame::Seller => {
            Ok(Finding::BadReceipt { receipt, price, failure })
        }
        Err(failure) => Err(Refusal::InvalidComplaint(failure.into())),
    }
}
