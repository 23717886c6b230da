//! Carrying on from the books after a restart.

use earnest_evidence::pool::Pool;
use earnest_harness::Manifest;
use earnest_signed::B256;

use super::Deal;
use crate::{
    Buyer, Error, Stage,
    calibrate::CALIBRATION_LANE,
    order::{Placed, Purpose},
    reply::Outlet,
    request::Priced,
};

impl Buyer {
    /// Takes up every deal that is not settled, and every order that had not ended.
    pub(crate) async fn recover(&self) -> Result<(), Error> {
        for id in self.books.unsettled().await? {
            let Some(deal) = self.load(id).await? else { continue };
            let mut pending = Vec::new();
            for (order, purpose, call) in self.books.pending(id).await? {
                self.purse.restore(order.message.maxPrice);
                let request = Priced::new(&deal.manifest, call)?;
                pending.push(Placed { deal: deal.clone(), order, purpose, request });
            }

            let (stage, faulted, deficit) = {
                let ledger = deal.ledger();
                (
                    ledger.stage,
                    ledger.faulted,
                    ledger.scores.as_ref().is_some_and(|scores| scores.bets.in_deficit()),
                )
            };
            if deficit && !faulted {
                deal.ledger().faulted = true;
                self.report_deficit(&deal).await;
            }
            let ours = deal.terms().seller == self.config.seller;
            match stage {
                _ if faulted || !ours || deal.lane == CALIBRATION_LANE => self.retire(&deal),
                Stage::Opening | Stage::Screening => self.resume_preparation(deal.clone()),
                Stage::Active => {
                    self.lanes.promote(&deal).iter().for_each(|older| self.retire(older))
                }
                Stage::Closing | Stage::Settled => self.retire(&deal),
            }
            self.tend(deal);
            pending.into_iter().for_each(|placed| self.take_up(placed));
        }
        let buyer = self.clone();
        self.background(async move { buyer.forget_prompts().await });
        Ok(())
    }

    /// The screen still wants its items. Any other order is only asked about, which voids it if it has not run.
    fn take_up(&self, placed: Placed) {
        if !matches!(placed.purpose, Purpose::Screen(_)) {
            return self.inquire_in_background(placed);
        }
        let buyer = self.clone();
        self.background(async move {
            let (mut outlet, _unread) = Outlet::new();
            let _ = buyer.follow_in_doubt(placed, &mut outlet).await;
        });
    }

    /// A deal as the books have it.
    pub(crate) async fn load(&self, id: B256) -> Result<Option<Deal>, Error> {
        let corrupt = |cause: &dyn std::fmt::Display| {
            earnest_books::Error::new(format!("deal {id}: {cause}"))
        };
        let Some(record) = self.books.deal(id).await? else { return Ok(None) };
        let manifest = Manifest::open(record.manifest, &self.escrow.domain());
        let manifest = manifest.map_err(|error| corrupt(&error))?;
        if record.signed.terms.buyer != self.inputs.signer.address() {
            return Err(corrupt(&"it was made with another key").into());
        }
        let pool = record.items.map(Pool::new).transpose().map_err(|error| corrupt(&error))?;
        let deal =
            Deal::new(record.lane, record.signed, manifest, pool, record.shape, record.ledger);
        if let Some(pulse) = record.pulse {
            deal.begin_trial(&self.inputs.trust.beacon, pulse)?;
            let outcomes = self.books.outcomes(id).await?;
            if let Some(scores) = &mut deal.ledger().scores {
                outcomes
                    .into_iter()
                    .for_each(|(purpose, outcome)| scores.restore(purpose, outcome));
            }
        }
        Ok(Some(deal))
    }
}
