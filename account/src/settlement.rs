//! Settling a deal whose dispute window is over.

use earnest_escrow::{Escrow, Phase};

use crate::{BookedDeal, Error, Party};

/// What settling a deal now would move.
pub struct Settlement<'a> {
    /// From the deposit to the seller, besides what it has redeemed already.
    pub paid: u64,
    /// From the deposit back to the buyer.
    pub refunded: u64,
    /// From the seller's bond to the buyer.
    pub slashed: u64,
    /// What a seller with no fault has billed and not proved on chain, and so loses.
    pub unproved: u64,
    escrow: &'a Escrow,
    deal: &'a BookedDeal,
    redeemable: u64,
}

impl<'a> Settlement<'a> {
    /// Fails unless the deal can be settled now.
    pub async fn prepare(
        Party { escrow, .. }: &'a Party,
        deal: &'a BookedDeal,
    ) -> Result<Self, Error> {
        let (mut chain, now) = tokio::try_join!(escrow.deal(deal.id), escrow.now())?;
        match chain.phase {
            Phase::Closing if now >= chain.window_ends => {}
            Phase::Closing => return Err(Error::WindowOpen(chain.window_ends - now)),
            phase => return Err(Error::Phase(phase)),
        }
        let redeemable = deal.release.as_ref().map_or(0, |_| deal.redeemable(&chain));
        let before = chain.redeemed;
        chain.redeemed += redeemable;
        let after = chain.once_settled(deal.terms());
        Ok(Self {
            paid: after.paid - before,
            refunded: after.refunded,
            slashed: after.slashed,
            unproved: if chain.faulted { 0 } else { deal.billed.saturating_sub(after.paid) },
            escrow,
            deal,
            redeemable,
        })
    }

    /// Settles the deal. A seller's release is worthless after that, so it is redeemed first.
    pub async fn send(&self) -> Result<(), Error> {
        if let Some(release) = self.deal.release.as_ref().filter(|_| self.redeemable > 0) {
            self.escrow.redeem(self.deal.terms(), release).await?;
        }
        Ok(self.escrow.settle(self.deal.terms()).await?)
    }
}
