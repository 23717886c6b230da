//! What the commands read of a buyer's books, whether or not the buyer is running.

use earnest_books::Error;
use earnest_evidence::{
    beacon::Chain,
    dispute::{Bundle, SignedTerms},
};
use earnest_signed::{B256, Domain};

use super::Books;

/// A buyer's books, open for reading only.
pub struct Records(Books);

/// A deal as the buyer's books have it. Money is in millionths of a dollar.
#[derive(Clone, Debug)]
pub struct DealRecord {
    /// The terms.
    pub signed: SignedTerms,
    /// The prices of its verified receipts.
    pub billed: u64,
    /// The running total that the seller may redeem.
    pub released: u64,
    /// Whether the buyer holds a bad receipt or a deficit against the seller.
    pub disputed: bool,
    /// Whether the buyer has booked its settlement.
    pub settled: bool,
}

impl Records {
    /// Opens the books at `location`.
    pub async fn open(location: &str) -> Result<Self, Error> {
        Ok(Self(Books { db: earnest_books::Books::view(location).await? }))
    }

    /// Every deal, oldest first.
    pub async fn deals(&self) -> Result<Vec<DealRecord>, Error> {
        let deals = self.0.latest_deals(u64::MAX).await?.into_iter().rev();
        let deals = deals.map(|(_, signed, account)| DealRecord {
            signed,
            billed: account.billed,
            released: account.released,
            disputed: account.is_disputed(),
            settled: account.is_settled(),
        });
        Ok(deals.collect())
    }

    /// The bundle against a deal's seller, if the books hold a bad receipt or enough failures.
    pub async fn dispute(
        &self,
        id: B256,
        domain: &Domain,
        chain: &Chain,
    ) -> Result<Option<Bundle>, Error> {
        if let Some(bundle) = self.0.dispute(id).await? {
            return Ok(Some(bundle));
        }
        let deal = self.0.deal(id, domain).await?;
        let Some(dossier) = deal.as_ref().and_then(|deal| deal.dossier(chain)) else {
            return Ok(None);
        };
        Ok(dossier.deficit(self.0.challenges(id, false).await?).ok())
    }
}
