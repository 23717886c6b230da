//! Which deal serves which requests, and when it is replaced.
//!
//! A lane is the requests that one deal can serve: those for one model at one effort.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use earnest_money::Quote;
use earnest_service::unix_time;
use futures_util::{
    FutureExt,
    future::{BoxFuture, Either, Ready, Shared, ready},
};
use parking_lot::Mutex;

use crate::{config::Config, deal::Deal, error::Error, progress::ProgressLine, tasks::Tasks};

/// The lane of the deals that the buyer opens for calls of its own. No agent's request is sent to
/// it, and a restart closes whatever it finds there.
pub(super) const OWN_LANE: &str = "calibration";

/// How long a deal that could not be prepared is not tried again.
const COOL_DOWN: Duration = Duration::from_secs(3);

type Prepared = Result<Arc<Deal>, Error>;

/// A deal that is ready, or the preparation of one, which goes on whether or not this is awaited.
pub(super) type Sought = Either<Ready<Prepared>, Preparation>;
type Preparation = Shared<BoxFuture<'static, Prepared>>;

/// Cheap to clone.
#[derive(Clone)]
pub(crate) struct Lanes {
    lanes: Arc<Mutex<HashMap<String, Lane>>>,
    tasks: Tasks,
}

#[derive(Default)]
struct Lane {
    current: Option<Arc<Deal>>,
    next: Option<(Preparation, ProgressLine)>,
    failed: Option<(Instant, Error)>,
}

/// The name of a request's lane. Unaudited deals have lanes of their own, so that changing the
/// settings never sends a request to the wrong kind.
pub(super) fn lane_of(config: &Config, quote: &Quote) -> String {
    match config.audited(quote) {
        Some(ask) => format!("audited {} {}", ask.model, ask.effort),
        None => format!("unaudited {}", quote.model()),
    }
}

impl Lanes {
    pub(super) fn new(tasks: Tasks) -> Self {
        Self { lanes: Arc::default(), tasks }
    }

    /// The lane's deal if it `serves`, and otherwise the next. Near a deal's end, the next is
    /// prepared meanwhile.
    pub(super) fn seek<F: Future<Output = Prepared> + Send + 'static>(
        &self,
        name: &str,
        serves: impl FnOnce(&Arc<Deal>) -> bool,
        prepare: impl FnOnce(ProgressLine) -> F,
    ) -> Result<Sought, Error> {
        let mut lanes = self.lanes.lock();
        let lane = lanes.entry(name.into()).or_default();
        let usable = lane.current.clone().filter(serves);
        let cooling = lane.failed.clone().filter(|(at, _)| at.elapsed() < COOL_DOWN);
        let is_ending = |deal: &Arc<Deal>| deal.read(|life| life.nears_its_end(unix_time()));
        if lane.next.is_none() && cooling.is_none() && usable.as_ref().is_none_or(is_ending) {
            self.begin(lane, name, prepare);
        }
        match (usable, &lane.next) {
            (Some(deal), _) => Ok(Either::Left(ready(Ok(deal)))),
            (None, Some((preparation, _))) => Ok(Either::Right(preparation.clone())),
            (None, None) => Err(cooling.map_or(Error::DealOver, |(_, error)| error)),
        }
    }

    /// Carries on with a deal whose preparation a restart cut short.
    pub(super) fn resume(&self, deal: Arc<Deal>) {
        let (name, mut lanes) = (deal.agreed.lane.clone(), self.lanes.lock());
        self.begin(lanes.entry(name.clone()).or_default(), &name, |progress| async move {
            deal.activate(&progress).await.map(|()| deal)
        });
    }

    /// Makes `deal` the one that serves its lane, and retires the one that did.
    pub(super) fn promote(&self, deal: &Arc<Deal>) {
        let name = deal.agreed.lane.clone();
        let replaced = self.lanes.lock().entry(name).or_default().current.replace(deal.clone());
        replaced.iter().for_each(Deal::retire);
    }

    pub(super) fn remove(&self, deal: &Arc<Deal>) {
        if let Some(lane) = self.lanes.lock().get_mut(&deal.agreed.lane) {
            lane.current.take_if(|current| Arc::ptr_eq(current, deal));
        }
    }

    /// What is being prepared for a lane whose calls must wait for it, if anything.
    pub(crate) fn awaited(&self) -> Option<String> {
        let lanes = self.lanes.lock();
        let is_served = |lane: &Lane| lane.current.as_ref().is_some_and(|deal| deal.takes_orders());
        lanes
            .values()
            .filter(|lane| !is_served(lane))
            .find_map(|lane| Some(lane.next.as_ref()?.1.latest()))
    }

    /// Why a lane has no deal, if one has none for want of a successful preparation.
    pub(crate) fn last_failure(&self) -> Option<Error> {
        let lanes = self.lanes.lock();
        lanes
            .values()
            .filter(|lane| lane.current.is_none())
            .find_map(|lane| Some(lane.failed.clone()?.1))
    }

    fn begin<F: Future<Output = Prepared> + Send + 'static>(
        &self,
        lane: &mut Lane,
        name: &str,
        prepare: impl FnOnce(ProgressLine) -> F,
    ) {
        let progress = ProgressLine::new("agreeing a deal");
        let (lanes, name) = (self.clone(), name.to_owned());
        let preparation =
            prepare(progress.clone()).inspect(move |prepared| lanes.finish(name, prepared));
        let preparation = preparation.boxed().shared();
        lane.next = Some((preparation.clone(), progress));
        self.tasks.background(preparation.map(drop));
    }

    fn finish(&self, name: String, prepared: &Prepared) {
        match prepared {
            Ok(deal) => self.promote(deal),
            Err(cause) => tracing::warn!(%cause, "no deal could be prepared"),
        }
        // These depend on the request or the moment, and are quick to find again.
        let is_passing = |error: &Error| {
            matches!(error, Error::Budget { .. } | Error::Ceiling { .. } | Error::DealOver)
        };
        let lasting = prepared.as_ref().err().filter(|error| !is_passing(error));
        let mut lanes = self.lanes.lock();
        let lane = lanes.entry(name).or_default();
        (lane.next, lane.failed) = (None, lasting.map(|error| (Instant::now(), error.clone())));
    }
}
