//! One deal, from its terms to its settlement.

mod activate;
mod close;
mod commit;
mod dispute;
mod ledger;
mod open;
mod recover;
mod screen;
mod sizing;
mod trial;

use std::{
    ops::Deref,
    sync::{Arc, OnceLock},
};

use earnest_evidence::{
    dispute::{Bundle, SignedTerms},
    pool::Pool,
};
use earnest_harness::Manifest;
use earnest_money::Quote;
use earnest_service::unix_time;
use earnest_signed::{B256, Terms};
use parking_lot::{Mutex, MutexGuard};
use tokio_util::sync::CancellationToken;

pub(crate) use self::{
    commit::{Plan, Questions, identity},
    ledger::{Ledger, Room},
    trial::{Trial, Verdict},
};
use crate::{Stage, lanes::LaneKey};

/// How long an order has to start, and so how long before its expiry a deal takes its last.
pub(crate) const ORDER_SECONDS: u64 = 120;

#[derive(Clone)]
pub(crate) struct Deal(Arc<Parts>);

pub(crate) struct Parts {
    pub(crate) id: B256,
    pub(crate) lane: LaneKey,
    pub(crate) signed: SignedTerms,
    pub(crate) manifest: Manifest,
    /// An audited deal's items.
    pub(crate) pool: Option<Pool>,
    /// The shape of the request that a generated pool imitates.
    pub(crate) shape: Option<[u8; 32]>,
    /// The proof of a fault, once it has been made.
    pub(crate) dispute: OnceLock<Bundle>,
    trial: OnceLock<Trial>,
    ledger: Mutex<Ledger>,
    /// Cancelled when the deal is to take no more orders.
    pub(crate) retired: CancellationToken,
    /// Cancelled when the chain has settled it.
    pub(crate) ended: CancellationToken,
    topping_up: tokio::sync::Mutex<()>,
}

impl Deal {
    fn new(
        lane: LaneKey,
        signed: SignedTerms,
        manifest: Manifest,
        pool: Option<Pool>,
        shape: Option<[u8; 32]>,
        ledger: Ledger,
    ) -> Self {
        Self(Arc::new(Parts {
            id: manifest.domain().digest(&signed.terms),
            lane,
            signed,
            manifest,
            pool,
            shape,
            dispute: OnceLock::new(),
            trial: OnceLock::new(),
            ledger: Mutex::new(ledger),
            retired: CancellationToken::new(),
            ended: CancellationToken::new(),
            topping_up: tokio::sync::Mutex::new(()),
        }))
    }

    pub(crate) fn terms(&self) -> &Terms {
        &self.signed.terms
    }

    pub(crate) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock()
    }

    /// The pool's order, once the beacon has given it.
    pub(crate) fn trial(&self) -> Option<&Trial> {
        self.trial.get()
    }

    pub(crate) fn takes_orders(&self) -> bool {
        !self.retired.is_cancelled() && unix_time() + ORDER_SECONDS / 2 < self.terms().expiry
    }

    /// Whether a request under this manifest, at this worst case, can be ordered here.
    pub(crate) fn serves(&self, manifest: B256, worst_case: u64) -> bool {
        self.takes_orders()
            && manifest == self.manifest.digest()
            && worst_case <= self.terms().trancheCap
    }

    /// Whether it is time to prepare the next deal: with a tenth of the time or of the pool left.
    pub(crate) fn nears_its_end(&self) -> bool {
        let (terms, ledger) = (self.terms(), self.ledger());
        let late = unix_time() > terms.expiry - terms.expiry.saturating_sub(terms.openBy) / 10;
        let drawn = ledger.items_left().is_some_and(|left| left < terms.audit.poolSize / 10);
        ledger.stage == Stage::Active && (late || drawn || ledger.outdated)
    }

    /// The maximum price for the next order, be it this request or a challenge that goes ahead of it.
    ///
    /// In an audited deal it covers every item and every request so far, so it tells neither apart.
    pub(crate) fn max_price_for(&self, quote: &Quote, ceiling: u64) -> u64 {
        if self.pool.is_none() {
            return quote.worst_case;
        }
        let mut ledger = self.ledger();
        if quote.worst_case > ledger.max_price {
            ledger.max_price = sizing::round_up(quote, ceiling.min(self.terms().trancheCap));
        }
        ledger.max_price
    }
}

impl Deref for Deal {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}
