//! What a seller has earned, and where it is.

use earnest_escrow::{Error::Reverted, Phase, Revert};
use earnest_proxy::{StockRecord, read_stock};
use serde::Serialize;

use crate::{BookedDeal, Error, Party};

/// A seller's money.
#[derive(Default, Serialize)]
pub struct Earnings {
    /// Billed, and not released yet.
    pub held: u64,
    /// Released, and still in a deposit.
    pub redeemable: u64,
    /// In the escrow, ready to withdraw.
    pub credit: u64,
    /// Outside the escrow.
    pub wallet: u64,
    /// The whole bond.
    pub bond: u64,
    /// What unsettled deals reserve of the bond.
    pub reserved: u64,
    /// Sales on MPP's stock rails.
    pub stock: StockRecord,
    /// The deals that have something to redeem.
    #[serde(skip)]
    released: Vec<BookedDeal>,
}

impl Earnings {
    /// Reads the seller's books and the chain.
    pub async fn read(seller: &Party) -> Result<Self, Error> {
        let (escrow, account) = (&seller.escrow, seller.escrow.account());
        let mut earnings = Self { stock: read_stock(&seller.books).await?, ..Self::default() };
        for deal in seller.deals().await?.into_iter().filter(|deal| !deal.settled) {
            let chain = escrow.deal(deal.id).await?;
            if chain.phase == Phase::Settled {
                continue;
            }
            // After a fault, what was not released is the buyer's.
            if !chain.faulted {
                earnings.held += deal.billed.saturating_sub(deal.released.max(chain.redeemed));
            }
            if deal.redeemable(&chain) > 0 {
                earnings.redeemable += deal.redeemable(&chain);
                earnings.released.push(deal);
            }
        }
        let (credit, wallet, bond) = tokio::try_join!(
            escrow.credit(account),
            escrow.token_balance(account),
            escrow.bond_of(account)
        )?;
        Ok(Self { credit, wallet, bond: bond.total, reserved: bond.reserved, ..earnings })
    }

    /// Redeems every release, and moves all credit to the seller's wallet.
    pub async fn withdraw(&self, seller: &Party) -> Result<(), Error> {
        for deal in &self.released {
            let Some(release) = &deal.release else { continue };
            match seller.escrow.redeem(deal.terms(), release).await {
                // A running proxy has redeemed it first.
                Err(Reverted(Revert::NothingNew | Revert::DealNotLive)) => {}
                sent => sent?,
            }
        }
        Ok(seller.escrow.withdraw_any().await?)
    }
}
