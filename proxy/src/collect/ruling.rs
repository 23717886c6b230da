//! Proves, by a notary's ruling, the sales that the buyer has not acknowledged.

use std::sync::atomic::Ordering::Relaxed;

use earnest_evidence::dispute::{Bundle, Claim};
use earnest_harness::{Manifest, Purchase, manifest::Notary};
use earnest_notary::client::{RulingError, request_ruling};
use earnest_signed::{B256, Ruling, Signed};

use super::Collector;
use crate::{account::Account, deals::KnownDeal, error::Setback};

/// The size at which a claim goes on in another bundle. Even the smallest sales reach it long before
/// a bundle's limit on their count.
const BUNDLE_BYTES: usize = 4 << 20;

impl Collector {
    /// Files a ruling if it is for more than `proved`. A notary's answer is final, so one that adds
    /// nothing is not asked for again until more is billed.
    pub(super) async fn claim_by_ruling(
        &self,
        deal: &KnownDeal,
        account: &Account,
        proved: u64,
    ) -> Result<(), Setback> {
        if deal.claimed_in_vain.load(Relaxed) == account.billed {
            return Ok(());
        }
        match self.ruling_on_owed(deal, account).await? {
            Some(ruling) if ruling.message.amount > proved => {
                self.escrow.submit_ruling(deal.terms(), &ruling).await?
            }
            _ => deal.claimed_in_vain.store(account.billed, Relaxed),
        }
        Ok(())
    }

    /// A ruling on the acknowledgement and every later sale, in as many bundles as those take.
    /// If one is refused, the ruling is on those before it.
    async fn ruling_on_owed(
        &self,
        deal: &KnownDeal,
        account: &Account,
    ) -> Result<Option<Signed<Ruling>>, Setback> {
        let manifest = self.books.manifest(deal.terms().manifest).await?;
        let manifest = Manifest::open(manifest, &self.escrow.domain())?;
        let notaries = self.notaries_of(&manifest);
        let (mut after, mut ruling) = (account.settled_through(), None);
        loop {
            let purchases = self.bundle_of_sales(deal.id, after).await?;
            let Some(last) = purchases.last() else { return Ok(ruling) };
            after = last.order.message.number;
            let claim = match ruling.clone() {
                Some(earlier) => Claim::MoreOwed { earlier, purchases },
                None => Claim::Owed {
                    acknowledgement: account.acknowledgement.clone().map(Box::new),
                    purchases,
                },
            };
            let bundle = Bundle::new(&manifest, Some(deal.agreement.clone()), claim);
            match request_ruling(&notaries, &bundle).await {
                Err(cause @ RulingError::Refused(_)) => {
                    tracing::error!(deal = %deal.id, %cause, "the notary refused the claim");
                    return Ok(ruling);
                }
                next => ruling = Some(next?),
            }
        }
    }

    /// A deal's notaries, at the addresses that they have now.
    fn notaries_of(&self, manifest: &Manifest) -> Vec<Notary> {
        let current = |old: &Notary| {
            self.notaries.iter().find(|new| new.ruling_key == old.ruling_key).unwrap_or(old).clone()
        };
        manifest.document().notaries.iter().map(current).collect()
    }

    /// The sales above a number, until they fill a bundle.
    async fn bundle_of_sales(&self, deal: B256, mut after: u64) -> Result<Vec<Purchase>, Setback> {
        let (mut purchases, mut bytes) = (Vec::new(), 0);
        while bytes < BUNDLE_BYTES
            && let Some(purchase) = self.books.next_sale(deal, after).await?
        {
            after = purchase.order.message.number;
            bytes += purchase.call.body.len()
                + purchase.delivery().iter().map(|piece| piece.len()).sum::<usize>();
            purchases.push(purchase);
        }
        Ok(purchases)
    }
}
