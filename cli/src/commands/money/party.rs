//! One side's key on the chain, and the deals in its books.

use anyhow::{bail, ensure};
use earnest_buyer::Records;
use earnest_escrow::{DealState, Escrow};
use earnest_evidence::{dispute::SignedTerms, trust::Trust};
use earnest_signed::{B256, Release, Signed, Signer, Terms};

use crate::{files, identity::Identity};

/// A buyer or a seller. Its books are only read, so its process may be running.
pub struct Party {
    pub escrow: Escrow,
    /// Where its books are.
    pub books: String,
    is_seller: bool,
}

/// A deal as one side's books have it.
pub struct BookedDeal {
    pub id: B256,
    pub signed: SignedTerms,
    pub billed: u64,
    pub released: u64,
    /// The signature over `released`, which only the seller keeps.
    pub release: Option<Signed<Release>>,
    /// Whether the buyer holds evidence against the seller, which only it knows.
    pub disputed: bool,
    pub settled: bool,
}

impl Party {
    /// The buyer of `buyer.toml`, and what it pins.
    pub async fn buyer(identity: &Identity) -> anyhow::Result<(Self, Trust)> {
        let (config, signer): (earnest_buyer::Config, Signer) = identity.load("buyer")?;
        config.check()?;
        let trust: Trust = files::json(&config.trust)?;
        let escrow = Escrow::connect(config.rpc, trust.domain.contract, &signer).await?;
        ensure!(escrow.domain() == trust.domain, "the RPC's chain is not the trust file's");
        Ok((Self { escrow, books: config.books, is_seller: false }, trust))
    }

    /// The seller of `proxy.toml`.
    pub async fn seller(identity: &Identity) -> anyhow::Result<Self> {
        let (config, signer): (earnest_proxy::Config, Signer) = identity.load("proxy")?;
        let escrow = Escrow::connect(config.rpc, config.escrow, &signer).await?;
        Ok(Self { escrow, books: config.books, is_seller: true })
    }

    /// Every deal in its books.
    pub async fn deals(&self) -> anyhow::Result<Vec<BookedDeal>> {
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
    pub async fn deal(&self, prefix: &str) -> anyhow::Result<BookedDeal> {
        let digits = prefix.trim_start_matches("0x").to_lowercase();
        ensure!(!digits.is_empty(), "a deal is named by the first digits of its id");
        let mut deals = self.deals().await?;
        deals.retain(|deal| format!("{:x}", deal.id).starts_with(&digits));
        match deals.len() {
            0 => bail!("the books have no deal whose id starts with {prefix}"),
            1 => Ok(deals.swap_remove(0)),
            count => bail!("the ids of {count} deals start with {prefix}"),
        }
    }
}

impl BookedDeal {
    pub fn terms(&self) -> &Terms {
        &self.signed.terms
    }

    /// What redeeming its release would credit the seller.
    pub fn redeemable(&self, chain: &DealState) -> u64 {
        self.released.min(chain.deposit).saturating_sub(chain.redeemed)
    }
}
