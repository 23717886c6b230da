//! What the commands read of a buyer's books, whether or not the buyer is running.

use earnest_books::{Error, query};
use earnest_evidence::{
    beacon::Chain,
    dispute::{Bundle, Dossier, SignedTerms},
    pool::Pool,
};
use earnest_harness::Manifest;
use earnest_signed::{B256, Domain};

use super::{Books, deals::Record};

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
        let select =
            query("SELECT signed, billed, released, faulted, stage FROM deals ORDER BY rowid");
        let rows = self.0.db.all(select).await?;
        let deals = rows.iter().map(|row| {
            Ok(DealRecord {
                signed: row.json("signed")?,
                billed: row.number("billed")?,
                released: row.number("released")?,
                disputed: row.number("faulted")? > 0,
                settled: row.number("stage")? == crate::Stage::Settled as u64,
            })
        });
        deals.collect()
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
        let Some(Record { signed, manifest, items: Some(items), pulse: Some(pulse), .. }) =
            self.0.deal(id).await?
        else {
            return Ok(None);
        };
        let manifest = Manifest::open(manifest, domain).map_err(Error::new)?;
        let pool = Pool::new(items).map_err(Error::new)?;
        let dossier =
            Dossier { manifest: &manifest, terms: &signed, chain, pulse: &pulse, pool: &pool };
        Ok(dossier.deficit(self.0.challenges(id, false).await?).ok())
    }
}
