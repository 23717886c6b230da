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
    books::Agreed,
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
    writes: Option<JoinHandle<Option<()>>>,
    chores: Vec<Chore>,
}

/// An effect that waits on the books.
enum Write {
    Entry(Entry),
    Release(u64),
    Stop(Stop),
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

        let (record, mut writes, mut chores) = (&self.seller.record, Vec::new(), Vec::new());
        for effect in effects {
            match effect {
                Effect::Book(entry) => writes.push(Write::Entry(entry)),
                Effect::Release(total) => writes.push(Write::Release(total)),
                Effect::Stop(stop) => writes.push(self.impose(stop)),
                Effect::Strike(reason) => {
                    writes.extend(record.strike(&reason).map(|stop| self.impose(stop)))
                }
                Effect::ClearStrikes => record.clear_strikes(),
                Effect::Do(chore) => chores.push(chore),
            }
        }
        self.publish(stage);
        self.changed.notify_waiters();

        let writes =
            (!writes.is_empty()).then(|| self.context.tasks.background(self.clone().write(writes)));
        Aftermath { writes, chores }
    }

    fn impose(&self, stop: Stop) -> Write {
        self.seller.record.impose(&stop);
        Write::Stop(stop)
    }

    fn publish(&self, stage: Stage) {
        self.stage.send_if_modified(|shown| {
            let is_further = *shown < stage;
            *shown = stage.max(*shown);
            is_further
        });
    }

    /// Makes each write in turn, however long the books take to accept it.
    async fn write(self: Arc<Self>, writes: Vec<Write>) {
        let (books, id) = (&self.context.books, self.agreed.id);
        for write in writes {
            match write {
                Write::Stop(stop) => {
                    let seller = self.agreed.terms().seller;
                    persist("booking the stop", || books.add_stop(seller, &stop)).await;
                }
                Write::Entry(entry) => {
                    if let (Entry::Faulted, Some(proof)) = (entry, self.proof.get()) {
                        persist("booking a bad receipt", || books.add_dispute(id, proof)).await;
                    }
                    persist("booking a change to a deal", || books.post(id, entry)).await;
                }
                Write::Release(total) => {
                    let more = Usd(total.saturating_sub(self.read(|life| life.account().released)));
                    persist("booking a release", || books.post(id, Entry::Released(total))).await;
                    tracing::info!("the evidence confirms effort: {more} released");
                    self.raise(Event::Booked(Entry::Released(total)));
                }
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
