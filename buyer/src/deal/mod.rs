//! One deal at work.
//!
//! A [`Deal`] holds a [`Life`], tells it what happens, and carries out what it calls for. Every
//! decision is the life's, and all the I/O is here.

mod activate;
mod chores;
mod conclude;
mod dispute;
mod follow;
mod order;
mod receive;
mod recover;
mod screen;

use std::sync::{Arc, OnceLock};

use earnest_evidence::dispute::Bundle;
use earnest_money::Usd;
use earnest_service::{persist, unix_time};
use earnest_signed::{B256, Release, Signed};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    task::JoinHandle,
};

use crate::{
    books::{Agreed, Change},
    context::Context,
    counterparty::Counterparty,
    error::Stop,
    life::{Chore, Effect, Entry, Event, Life, Stage},
};

pub(crate) struct Deal {
    pub(crate) agreed: Agreed,
    context: Arc<Context>,
    seller: Arc<Counterparty>,
    life: Mutex<Life>,
    /// Wakes what waits on this deal's orders.
    changed: Notify,
    /// Its life's stage, for what waits on that alone. It is settled only once the books say so.
    stage: watch::Sender<Stage>,
    /// The proof of a fault, and the latest release, each kept so that it is made once.
    proof: OnceLock<Bundle>,
    release: Mutex<Option<Signed<Release>>>,
    topping_up: tokio::sync::Mutex<()>,
}

/// What is still to come of an event. Its writes go on if this is dropped.
struct Aftermath {
    writes: Option<JoinHandle<()>>,
    chores: Vec<Chore>,
}

impl Deal {
    /// A deal that is in the books, and whose share the budget has. Nothing closes it unless it is
    /// [`run`](Self::run).
    pub(crate) fn new(
        agreed: Agreed,
        life: Life,
        context: Arc<Context>,
        seller: Arc<Counterparty>,
    ) -> Arc<Self> {
        Arc::new(Self {
            agreed,
            context,
            seller,
            stage: watch::Sender::new(life.account().stage),
            life: Mutex::new(life),
            changed: Notify::new(),
            proof: OnceLock::new(),
            release: Mutex::default(),
            topping_up: tokio::sync::Mutex::default(),
        })
    }

    /// Looks at its life.
    pub(crate) fn read<T>(&self, look: impl FnOnce(&Life) -> T) -> T {
        look(&self.life.lock())
    }

    pub(crate) fn takes_orders(&self) -> bool {
        self.read(|life| life.takes_orders(unix_time()))
    }

    /// Whether a request under this manifest, at this worst case, can be ordered here.
    pub(crate) fn serves(&self, manifest: B256, worst_case: u64) -> bool {
        self.takes_orders()
            && manifest == self.agreed.manifest.digest()
            && worst_case <= self.agreed.terms().trancheCap
    }

    /// Has it take no more orders, and close once those in flight have ended.
    pub(crate) fn retire(self: &Arc<Self>) {
        self.raise(Event::Retired);
    }

    /// Retires it, and holds the `reason` against the seller if it had shown no effort yet.
    pub(crate) fn cut_short(self: &Arc<Self>, reason: String) {
        self.raise(Event::CutShort(reason));
    }

    /// Returns once it has come as far as `stage`.
    pub(crate) async fn reaches(&self, stage: Stage) {
        let _ = self.stage.subscribe().wait_for(|&reached| reached >= stage).await;
    }

    /// Waits until `holds`, which is tried again after each event.
    pub(crate) async fn until(&self, holds: impl Fn(&Life) -> bool) {
        loop {
            let changed = self.changed.notified();
            if self.read(&holds) {
                return;
            }
            changed.await;
        }
    }

    /// Tells the life of `event`. What needs no I/O is done at once, and the writes are begun.
    fn raise(self: &Arc<Self>, event: Event) -> Aftermath {
        let (effects, stage) = {
            let mut life = self.life.lock();
            let before = life.share();
            let effects = life.handle(event, unix_time());
            self.context.budget.revise(before, life.share());
            (effects, life.account().stage.min(Stage::Closing))
        };

        let (record, mut changes, mut chores) = (&self.seller.record, Vec::new(), Vec::new());
        for effect in effects {
            match effect {
                Effect::Book(entry) => changes.push(Change::Entry(entry)),
                Effect::Release(total) => changes.push(Change::Entry(Entry::Released(total))),
                Effect::Stop(stop) => changes.push(self.impose(stop)),
                Effect::Strike(reason) => {
                    changes.extend(record.strike(&reason).map(|stop| self.impose(stop)))
                }
                Effect::ClearStrikes => record.clear_strikes(),
                Effect::Do(chore) => chores.push(chore),
            }
        }
        self.publish(stage);
        self.changed.notify_waiters();

        let writes =
            (!changes.is_empty()).then(|| self.context.tasks.finish(self.clone().write(changes)));
        Aftermath { writes, chores }
    }

    fn impose(&self, stop: Stop) -> Change {
        self.seller.record.impose(&stop);
        Change::Stop(stop)
    }

    fn publish(&self, stage: Stage) {
        self.stage.send_if_modified(|shown| {
            let is_further = *shown < stage;
            *shown = stage.max(*shown);
            is_further
        });
    }

    /// Books one event's changes together, however long the books take to accept them.
    async fn write(self: Arc<Self>, mut changes: Vec<Change>) {
        if changes.iter().any(|change| matches!(change, Change::Entry(Entry::Faulted))) {
            changes.extend(self.proof.get().map(Change::proof));
        }
        persist("booking a change to a deal", || {
            self.context.books.change(&self.agreed, changes.clone())
        })
        .await;
        for change in changes {
            if let Change::Entry(release @ Entry::Released(total)) = change {
                let more = Usd(total.saturating_sub(self.read(|life| life.account().released)));
                tracing::info!("the evidence confirms effort: {more} released");
                self.raise(Event::Booked(release));
            }
        }
    }
}

impl Aftermath {
    /// Waits until the books have all that the event called for.
    async fn booked(self) {
        if let Some(writes) = self.writes {
            let _ = writes.await;
        }
    }
}
