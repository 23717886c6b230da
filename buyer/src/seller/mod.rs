//! All of the buyer's business with one seller: its client, its record and its deals.

mod calibrate;
mod lanes;
mod negotiate;
mod once;
mod request;

use std::{collections::HashMap, sync::Arc};

use earnest_harness::Manifest;
use earnest_signed::{Address, B256};
use parking_lot::Mutex;

use self::lanes::{Lanes, OWN_LANE};
pub use self::once::Question;
use crate::{
    books::StoredDeal,
    context::Context,
    counterparty::{Counterparty, ProxyClient, Record, WantedFeatures},
    deal::Deal,
    error::Error,
    life::Stage,
};

pub(crate) struct Seller {
    pub(crate) account: Address,
    context: Arc<Context>,
    party: Arc<Counterparty>,
    pub(crate) lanes: Lanes,
    /// Every deal that is not settled.
    deals: Mutex<HashMap<B256, Arc<Deal>>>,
}

impl Seller {
    /// The seller with this account, as the books know it.
    pub(crate) async fn open(context: Arc<Context>, account: Address) -> Result<Arc<Self>, Error> {
        let party = Counterparty {
            client: ProxyClient::new(&context.config.proxy, account, context.inputs.trust.clone())?,
            record: Record::new(account, context.books.stop(account).await?),
            wanted: WantedFeatures::default(),
        };
        let (lanes, deals) = (Lanes::new(context.tasks.clone()), Mutex::default());
        Ok(Arc::new(Self { account, context, party: party.into(), lanes, deals }))
    }

    /// Takes up a deal after a restart. Unless the seller is `wanted`, that is only to close it.
    pub(crate) async fn resume_deal(
        self: &Arc<Self>,
        stored: StoredDeal,
        wanted: bool,
    ) -> Result<(), Error> {
        let deal = Deal::resume(stored, self.context.clone(), self.party.clone()).await?;
        match deal.read(|life| life.account().stage) {
            _ if !wanted || deal.agreed.lane == OWN_LANE => deal.retire(),
            Stage::Opening | Stage::Screening => self.lanes.resume(deal.clone()),
            Stage::Active => self.lanes.promote(&deal),
            Stage::Closing | Stage::Settled => {}
        }
        self.adopt(deal);
        Ok(())
    }

    /// Its manifest, which is fetched only if none is known.
    pub(crate) async fn manifest(&self) -> Result<Manifest, Error> {
        self.party.client.manifest().await
    }

    pub(crate) fn record(&self) -> &Record {
        &self.party.record
    }

    pub(crate) fn deal(&self, id: B256) -> Option<Arc<Deal>> {
        self.deals.lock().get(&id).cloned()
    }

    pub(crate) fn close_deals(&self) {
        let deals: Vec<_> = self.deals.lock().values().cloned().collect();
        deals.iter().for_each(Deal::retire);
    }

    /// Buys from it again after a stop.
    pub(crate) async fn forgive(&self) -> Result<(), Error> {
        self.context.books.remove_stop(self.account).await?;
        self.record().clear();
        Ok(())
    }

    /// Runs a deal until it is settled.
    fn adopt(self: &Arc<Self>, deal: Arc<Deal>) {
        self.deals.lock().insert(deal.agreed.id, deal.clone());
        if self.record().stop().is_some() {
            deal.retire();
        }
        let seller = self.clone();
        self.context.tasks.background(async move {
            deal.run().await;
            seller.deals.lock().remove(&deal.agreed.id);
            seller.lanes.remove(&deal);
            seller.context.forget_prompts().await;
        });
    }
}
