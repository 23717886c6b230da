//! One side's key on the chain, and the deals in its books.

use earnest_buyer::Records;
use earnest_escrow::{DealState, Escrow};
use earnest_evidence::{dispute::SignedTerms, trust::Trust};
use earnest_signed::{B256, Release, Signed, Signer, Terms};

use crate::Error;

/// A buyer or a seller.
pub struct Party {
    /// The escrow, under its key.
    pub escrow: Escrow,
    /// Where its books are.
    pub(crate) books: String,
    is_seller: bool,
}

/// A deal as one side's books have it.
pub struct BookedDeal {
    /// The digest of its terms.
    pub id: B256,
    /// The terms.
    pub signed: SignedTerms,
    /// The prices of its orders.
    pub billed: u64,
    /// What the buyer has released of that.
    pub released: u64,
    /// The signature over `released`, which only the seller keeps.
    pub release: Option<Signed<Release>>,
    /// Whether the buyer holds evidence against the seller, which only it knows.
    pub disputed: bool,
    /// Whether it is known to be settled.
    pub settled: bool,
}

impl Party {
    /// The buyer with these settings.
    pub async fn buyer(
        config: earnest_buyer::Config,
        signer: &Signer,
        trust: &Trust,
    ) -> Result<Self, Error> {
        let escrow = Escrow::connect(config.rpc, trust.domain.contract, signer).await?;
        if escrow.domain() != trust.domain {
            return Err(Error::OtherChain);
        }
        Ok(Self { escrow, books: config.books, is_seller: false })
    }

    /// The seller with these settings.
    pub async fn seller(config: earnest_proxy::Config, signer: &Signer) -> Result<Self, Error> {
        let escrow = Escrow::connect(config.rpc, config.escrow, signer).await?;
        Ok(Self { escrow, books: config.books, is_seller: true })
    }

    /// Every deal in its books.
    pub async fn deals(&self) -> Result<Vec<BookedDeal>, Error> {
        let id = |signed: &SignedTerms| self.escrow.domain().digest(&signed.terms);
        Ok(if self.is_seller {
            let deals = earnest_proxy::read_deals(&self.books).await?.into_iter();
            let deals =
                deals.map(|earnest_proxy::DealRecord { signed, billed, release, settled }| {
                    let released = release.as_ref().map_or(0, |release| release.message.total);
                    BookedDeal {
                        id: id(&signed),
                        signed,
                        billed,
                        released,
                        release,
                        disputed: false,
                        settled,
                    }
                });
            deals.collect()
        } else {
            let deals = Records::open(&self.books).await?.deals().await?.into_iter();
            let deals = deals.map(|deal| {
                let earnest_buyer::DealRecord { signed, billed, released, disputed, settled } =
                    deal;
                BookedDeal {
                    id: id(&signed),
                    signed,
                    billed,
                    released,
                    release: None,
                    disputed,
                    settled,
                }
            });
            deals.collect()
        })
    }

    /// The one deal whose id starts with `prefix`.
    pub async fn deal(&self, prefix: &str) -> Result<BookedDeal, Error> {
        let digits = prefix.trim_start_matches("0x").to_lowercase();
        if digits.is_empty() {
            return Err(Error::EmptyPrefix);
        }
        let mut deals = self.deals().await?;
        deals.retain(|deal| format!("{:x}", deal.id).starts_with(&digits));
        match deals.len() {
            0 => Err(Error::NoSuchDeal(prefix.into())),
            1 => Ok(deals.swap_remove(0)),
            count => Err(Error::AmbiguousPrefix(count, prefix.into())),
        }
    }
}

impl BookedDeal {
    /// The terms, without their signatures.
    pub fn terms(&self) -> &Terms {
        &self.signed.terms
    }

    /// What redeeming its release would credit the seller.
    pub(crate) fn redeemable(&self, chain: &DealState) -> u64 {
        self.released.min(chain.deposit).saturating_sub(chain.redeemed)
    }
}
