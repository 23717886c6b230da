//! Which deal serves which requests, and when it is replaced.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use earnest_evidence::generate;
use earnest_signed::B256;

use futures_util::{
    FutureExt,
    future::{BoxFuture, Either, Shared},
};
use parking_lot::Mutex;

use crate::{Buyer, Error, deal::Deal, request::Priced};

/// How long a deal that could not be prepared is not tried again.
const COOL_DOWN: Duration = Duration::from_secs(3);

/// How many challenges in a row may stand beside requests of another shape before the pool is made anew.
const SHAPE_MISSES: u32 = 8;

/// The requests that one deal can serve: those for one model at one effort.
pub(crate) type LaneKey = String;

pub(crate) type Preparation = Shared<BoxFuture<'static, Result<Deal, Error>>>;

#[derive(Default)]
pub(crate) struct Lanes {
    lanes: Mutex<HashMap<LaneKey, Lane>>,
    /// Every deal that is not settled.
    deals: Mutex<HashMap<B256, Deal>>,
}

#[derive(Default)]
struct Lane {
    current: Option<Deal>,
    next: Option<Preparation>,
    /// What the preparation is doing, in words.
    progress: String,
    failed: Option<(Instant, Error)>,
}

impl Lanes {
    pub(crate) fn deal(&self, id: B256) -> Option<Deal> {
        self.deals.lock().get(&id).cloned()
    }

    pub(crate) fn deals(&self) -> Vec<Deal> {
        self.deals.lock().values().cloned().collect()
    }

    pub(crate) fn has_live_orders(&self) -> bool {
        self.deals.lock().values().any(|deal| deal.ledger().has_live_orders())
    }

    pub(crate) fn add(&self, deal: &Deal) {
        self.deals.lock().insert(deal.id, deal.clone());
    }

    pub(crate) fn remove(&self, deal: &Deal) {
        self.deals.lock().remove(&deal.id);
        for lane in self.lanes.lock().values_mut() {
            lane.current.take_if(|current| current.id == deal.id);
        }
    }

    /// Makes `deal` the one that serves its lane, and returns the one that did.
    pub(crate) fn promote(&self, deal: &Deal) -> Option<Deal> {
        self.lanes.lock().entry(deal.lane.clone()).or_default().current.replace(deal.clone())
    }

    /// Says how a preparation is going, in the status and on the terminal.
    pub(crate) fn report(&self, lane: &LaneKey, progress: String) {
        tracing::info!("{progress}");
        self.lanes.lock().entry(lane.clone()).or_default().progress = progress;
    }

    /// What is being prepared for a lane whose calls must wait for it, if anything.
    pub(crate) fn awaited(&self) -> Option<String> {
        let lanes = self.lanes.lock();
        let waits = |lane: &&Lane| {
            lane.next.is_some() && !lane.current.as_ref().is_some_and(Deal::takes_orders)
        };
        lanes.values().find(waits).map(|lane| lane.progress.clone())
    }

    /// Why a lane has no deal, if one has none for want of a successful preparation.
    pub(crate) fn last_failure(&self) -> Option<Error> {
        let lanes = self.lanes.lock();
        lanes
            .values()
            .filter(|lane| lane.current.is_none())
            .find_map(|lane| Some(lane.failed.clone()?.1))
    }
}

impl Buyer {
    /// The lane for a request. Unaudited deals have lanes of their own, so that changing the
    /// settings never sends a request to the wrong kind.
    pub(crate) fn lane_of(&self, request: &Priced) -> LaneKey {
        match request.quote.ask.as_ref().filter(|_| self.config.audit.enabled) {
            Some(ask) => format!("audited {} {}", ask.model, ask.effort),
            None => format!("unaudited {}", request.quote.model()),
        }
    }

    /// The deal to order `request` on, once it is ready.
    pub(crate) async fn deal_for(&self, request: &Priced) -> Result<Deal, Error> {
        match self.seek_deal(request).await? {
            Either::Left(deal) => Ok(deal),
            Either::Right(preparation) => preparation.await,
        }
    }

    /// A deal that is ready, or the preparation of one. Near a deal's end, the next is prepared meanwhile.
    pub(crate) async fn seek_deal(
        &self,
        request: &Priced,
    ) -> Result<Either<Deal, Preparation>, Error> {
        self.check_not_stopped()?;
        let key = self.lane_of(request);
        let manifest = self.seller.offer().await?.manifest.digest();
        let mut lanes = self.lanes.lanes.lock();
        let lane = lanes.entry(key.clone()).or_default();
        let usable =
            lane.current.clone().filter(|deal| deal.serves(manifest, request.quote.worst_case));
        let cooling = lane.failed.clone().filter(|(at, _)| at.elapsed() < COOL_DOWN);
        if lane.next.is_none()
            && cooling.is_none()
            && usable.as_ref().is_none_or(Deal::nears_its_end)
        {
            self.begin(lane, key.clone(), self.clone().new_deal(key, request.clone()));
        }
        match (usable, lane.next.clone()) {
            (Some(deal), _) => Ok(Either::Left(deal)),
            (None, Some(preparation)) => Ok(Either::Right(preparation)),
            (None, None) => Err(cooling.map_or(Error::DealOver, |(_, error)| error)),
        }
    }

    /// Carries on with a deal whose preparation a restart cut short.
    pub(crate) fn resume_preparation(&self, deal: Deal) {
        let (key, buyer) = (deal.lane.clone(), self.clone());
        let mut lanes = self.lanes.lanes.lock();
        self.begin(lanes.entry(key.clone()).or_default(), key, async move {
            buyer.activate(deal).await
        });
    }

    /// Runs a preparation to its end, whether or not anyone still waits for it.
    fn begin(
        &self,
        lane: &mut Lane,
        key: LaneKey,
        prepare: impl Future<Output = Result<Deal, Error>> + Send + 'static,
    ) {
        let buyer = self.clone();
        let preparation = async move {
            let prepared = prepare.await;
            match &prepared {
                Ok(deal) => buyer.lanes.promote(deal).iter().for_each(|old| buyer.retire(old)),
                Err(cause) => tracing::warn!(%cause, "no deal could be prepared"),
            }
            let mut lanes = buyer.lanes.lanes.lock();
            let lane = lanes.entry(key).or_default();
            lane.next = None;
            // These depend on the request or the moment, and are quick to find again.
            let lasting = prepared.clone().err().filter(|error| {
                !matches!(error, Error::Budget { .. } | Error::Ceiling { .. } | Error::DealOver)
            });
            lane.failed = lasting.map(|error| (Instant::now(), error));
            prepared
        };
        let preparation = lane.next.insert(preparation.boxed().shared()).clone();
        lane.progress = "agreeing a deal".into();
        self.background(preparation.map(drop));
    }

    /// Notes whether the deal's generated challenges still look like the agent's requests.
    pub(crate) fn compare_shape(&self, deal: &Deal, request: &Priced) {
        let Some(shape) = deal.shape else { return };
        let alike = generate::shape(&request.call) == shape;
        let mut ledger = deal.ledger();
        ledger.shape_misses = if alike { 0 } else { ledger.shape_misses + 1 };
        // Only once the deal has paid its way, or an agent whose every request differs would renew for ever.
        ledger.outdated |= ledger.shape_misses >= SHAPE_MISSES
            && ledger.requests > 20 * u64::from(ledger.screened());
    }
}
