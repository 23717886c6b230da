//! Which orders belong to a deal, and what they add up to.

use std::collections::HashSet;

use earnest_harness::{Manifest, Purchase, Verified, verify};
use earnest_signed::{B256, Order, Ruling, Signed, Terms};

use super::{Finding, Flaw, Reach, Refusal, RulingKind, SignedTerms};

/// Terms that both sides signed, with the manifest that they name.
pub(super) struct DisputedDeal<'a> {
    pub(super) id: B256,
    pub(super) terms: &'a Terms,
    pub(super) manifest: &'a Manifest,
}

impl<'a> DisputedDeal<'a> {
    pub(super) fn open(signed: &'a SignedTerms, manifest: &'a Manifest) -> Result<Self, Refusal> {
        let (terms, domain) = (&signed.terms, manifest.domain());
        if !domain.verifies(terms, &signed.buyer_signature, terms.buyer) {
            return Err(Refusal::NotSignedByBuyer);
        }
        if !domain.verifies(terms, &signed.seller_signature, terms.seller) {
            return Err(Refusal::NotSignedBySeller);
        }
        // The manifest must be the deal's, so that a buyer cannot blame this seller for receipts
        // that it signed under a manifest of its own.
        if terms.manifest != manifest.digest() || terms.seller != manifest.seller() {
            return Err(Refusal::OtherManifest);
        }
        Ok(Self { id: domain.digest(terms), terms, manifest })
    }

    /// Checks what an order says. Its signature is left to `verify`.
    pub(super) fn check_order(&self, order: &Order) -> Result<(), Flaw> {
        if order.deal != self.id {
            return Err(Flaw::OtherDeal);
        }
        // Only the buyer's orders count, so that a seller cannot bill orders that it placed itself.
        if order.buyer != self.terms.buyer {
            return Err(Flaw::OtherBuyer);
        }
        if order.manifest != self.terms.manifest {
            return Err(Flaw::OtherManifest);
        }
        Ok(())
    }

    pub(super) fn verify(&self, purchase: &Purchase) -> Result<Verified, Flaw> {
        self.check_order(&purchase.order.message)?;
        Ok(verify(self.manifest, purchase)?)
    }

    pub(super) fn owed(
        &self,
        acknowledgement: Option<&Signed<Order>>,
        purchases: &[Purchase],
    ) -> Result<Finding, Refusal> {
        let (through, acknowledged) = match acknowledgement {
            Some(order) => self.acknowledged(order).map_err(Refusal::Acknowledgement)?,
            None => (0, 0),
        };
        self.add_up(Reach { acknowledged: through, counted: through }, acknowledged, purchases)
    }

    /// An earlier ruling's total, and each purchase past its reach once.
    pub(super) fn more_owed(
        &self,
        earlier: &Signed<Ruling>,
        purchases: &[Purchase],
    ) -> Result<Finding, Refusal> {
        let Ruling { deal, verdict, subject, amount } = earlier.message;
        let by_notary = earlier
            .signer(self.manifest.domain())
            .is_some_and(|notary| self.terms.notaries.contains(&notary));
        if !by_notary || deal != self.id || verdict != RulingKind::Owed as u8 {
            return Err(Refusal::EarlierRuling);
        }
        self.add_up(Reach::from_subject(subject), amount, purchases)
    }

    fn add_up(
        &self,
        start: Reach,
        earlier: u64,
        purchases: &[Purchase],
    ) -> Result<Finding, Refusal> {
        let mut counted = HashSet::new();
        let mut total = earlier;
        for purchase in purchases {
            let Order { number, settledThrough: claimed_through, .. } = purchase.order.message;
            let refuse = |flaw| Refusal::Order { number, flaw };
            if number <= start.counted {
                return Err(refuse(Flaw::Acknowledged));
            }
            // A claim must start from the latest acknowledgement that it shows, so that a seller
            // cannot bill orders that it had voided by then.
            if claimed_through > start.acknowledged {
                return Err(refuse(Flaw::AcknowledgesMore));
            }
            if !counted.insert(number) {
                return Err(refuse(Flaw::Repeated));
            }
            let price = self.verify(purchase).map_err(refuse)?.price();
            total = total.checked_add(price).ok_or(Refusal::TotalOverflows)?;
        }
        let reach = Reach { counted: counted.into_iter().max().unwrap_or(start.counted), ..start };
        Ok(Finding::Owed { earlier, total, reach })
    }

    fn acknowledged(&self, order: &Signed<Order>) -> Result<(u64, u64), Flaw> {
        self.check_order(&order.message)?;
        if !order.is_by(self.manifest.domain(), self.terms.buyer) {
            return Err(Flaw::Unsigned);
        }
        Ok((order.message.settledThrough, order.message.settledTotal))
    }
}
