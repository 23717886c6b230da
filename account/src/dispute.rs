//! Taking evidence of a seller's fault to a notary and the contract.

use earnest_buyer::Records;
use earnest_escrow::{DealState, Escrow, Phase};
use earnest_evidence::{
    dispute::{Bundle, Claim, Finding},
    trust::Trust,
};
use earnest_harness::{Manifest, Purchase, ReceiptFile};
use earnest_notary::client::request_ruling;
use earnest_signed::{B256, Ruling, Signed, Terms};

use crate::{Error, Party};

/// Evidence that has been checked here, and shows a fault.
pub struct Case {
    bundle: Bundle,
    manifest: Manifest,
    trust: Trust,
    charge: String,
}

/// A case that the contract would take now.
pub struct Dispute<'a> {
    /// What winning it would move.
    pub remedy: Remedy<'a>,
    case: &'a Case,
    escrow: &'a Escrow,
}

/// What the buyer gets for a fault.
pub enum Remedy<'a> {
    /// A deal pays when it is settled, less any release that the seller redeems by then.
    Deal {
        /// The deal's terms.
        terms: &'a Terms,
        /// From the deposit.
        refunded: u64,
        /// From the seller's bond.
        slashed: u64,
    },
    /// On a stock rail there is no deal, and the bond pays at once.
    Bond {
        /// The purchase with the bad receipt.
        purchase: &'a Purchase,
        /// From the seller's bond.
        amount: u64,
    },
}

impl Party {
    /// The evidence that a buyer's books hold against the seller of a deal.
    pub async fn bundle_of_deal(&self, id: B256, trust: &Trust) -> Result<Bundle, Error> {
        let records = Records::open(&self.books).await?;
        records.dispute(id, &trust.domain, &trust.beacon).await?.ok_or(Error::NoEvidence)
    }

    /// A receipt, with the terms that the books have for its deal.
    pub async fn bundle_of_receipt(&self, file: ReceiptFile) -> Result<Bundle, Error> {
        let ReceiptFile { domain, manifest, purchase, .. } = file;
        let terms = match purchase.order.message.deal {
            deal if deal.is_zero() => None,
            deal => Some(self.deal(&deal.to_string()).await?.signed),
        };
        Ok(Bundle::new(&Manifest::open(manifest, &domain)?, terms, Claim::Receipt(purchase.into())))
    }
}

impl Case {
    /// Fails unless `bundle` proves a bad receipt or a deficit.
    pub fn check(bundle: Bundle, trust: Trust) -> Result<Self, Error> {
        let manifest = bundle.open_manifest()?;
        trust.check_manifest(&manifest)?;
        let charge = match bundle.check(&trust.beacon)?.finding {
            Finding::BadReceipt { failure, .. } => format!("a bad receipt: {failure}"),
            Finding::Deficit { audit, .. } => {
                format!("a deficit: {} of {} challenges failed", audit.failed, audit.items)
            }
            _ => return Err(Error::NoFault),
        };
        Ok(Self { bundle, manifest, trust, charge })
    }

    /// The fault, in words. It may quote the seller.
    pub fn charge(&self) -> &str {
        &self.charge
    }

    /// How many calls' prompts and answers a notary would read.
    pub fn calls(&self) -> usize {
        self.bundle.claim.purchases().len()
    }
}

impl<'a> Dispute<'a> {
    /// Fails if it is too late, or there is nothing to gain.
    pub async fn prepare(Party { escrow, .. }: &'a Party, case: &'a Case) -> Result<Self, Error> {
        let remedy = match (&case.bundle.terms, &case.bundle.claim) {
            (Some(signed), _) => Remedy::in_deal(escrow, &signed.terms).await?,
            (None, Claim::Receipt(purchase)) => {
                Remedy::from_bond(escrow, &case.manifest, purchase).await?
            }
            (None, _) => return Err(Error::NoTerms),
        };
        Ok(Self { remedy, case, escrow })
    }

    /// Asks the notaries at the buyer's own addresses for them, and files the first ruling.
    pub async fn send(&self) -> Result<Ruling, Error> {
        let Case { bundle, manifest, trust, .. } = self.case;
        let ruling = request_ruling(&trust.judges_of(manifest)?, bundle).await?;
        match self.remedy {
            Remedy::Deal { terms, .. } => self.escrow.submit_ruling(terms, &ruling).await?,
            Remedy::Bond { purchase: Purchase { order, receipt, .. }, .. } => {
                let offer =
                    Signed { message: manifest.offer(), signature: manifest.signed().signature };
                self.escrow.claim(&offer, &order.message, receipt, &ruling).await?;
            }
        }
        Ok(ruling.message)
    }
}

impl<'a> Remedy<'a> {
    async fn in_deal(escrow: &Escrow, terms: &'a Terms) -> Result<Self, Error> {
        let id = escrow.domain().digest(terms);
        let (chain, now) = tokio::try_join!(escrow.deal(id), escrow.now())?;
        match chain.phase {
            _ if chain.faulted => return Err(Error::AlreadyRuled),
            Phase::Closing if now >= chain.window_ends => return Err(Error::WindowOver),
            Phase::Open | Phase::Closing => {}
            phase => return Err(Error::Phase(phase)),
        }
        let after = DealState { faulted: true, ..chain }.once_settled(terms);
        Ok(Self::Deal { terms, refunded: after.refunded, slashed: after.slashed })
    }

    async fn from_bond(
        escrow: &Escrow,
        manifest: &Manifest,
        purchase: &'a Purchase,
    ) -> Result<Self, Error> {
        if escrow.claimed(purchase.receipt.digest(&escrow.domain())).await? != 0 {
            return Err(Error::AlreadyClaimed);
        }
        match escrow.bond_of(manifest.seller()).await?.claimable(purchase.order.message.maxPrice) {
            0 => Err(Error::NothingToClaim),
            amount => Ok(Self::Bond { purchase, amount }),
        }
    }
}
