//! The buyer: pays, verifies and audits.
//!
//! [`Buyer::buy`] takes an agent's request and returns only what has been proven to come from the
//! upstream. Behind it, the buyer agrees a deal for each model, screens the seller, hides
//! challenges among the agent's orders, releases money as the evidence allows, and takes a cheat to
//! the notary and the contract. [`Buyer::serve`] offers the same as a local LLM API.

mod books;
mod calibrate;
mod checkup;
mod config;
mod deal;
mod error;
mod history;
mod lanes;
mod once;
mod order;
mod purse;
mod reply;
mod request;
mod seller;
mod server;
mod status;
mod stop;

use std::{
    ops::Deref,
    sync::{Arc, atomic::AtomicU32},
};

use earnest_direct::Drand;
use earnest_escrow::Escrow;
use earnest_evidence::{calibrate::Profile, item::Item, trust::Trust};
use earnest_llm::Call;
use earnest_signed::Signer;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{books::Books, lanes::Lanes, purse::Purse, seller::Seller};
pub use self::{
    books::records::{DealRecord, Records},
    config::{AuditConfig, Config, Ratio},
    error::{Error, Stop},
    once::Question,
    reply::{Part, ReceiptId, Reply},
    server::{API_KEY_VARIABLE, ApiKey},
    status::{DealStatus, Evidence, Stage, State, Status},
};

/// A buyer from one seller, within one budget. Cheap to clone.
#[derive(Clone)]
pub struct Buyer(Arc<Parts>);

#[doc(hidden)]
pub struct Parts {
    config: Config,
    inputs: Inputs,
    escrow: Escrow,
    seller: Seller,
    drand: Drand,
    books: Books,
    purse: Purse,
    lanes: Lanes,
    unordered: request::Unordered,
    stop: Mutex<Option<Stop>>,
    /// Audited deals in a row that have ended early with no release.
    strikes: AtomicU32,
    /// Wakes whatever waits for room in a deal or in the budget.
    changed: Notify,
    /// Orders in progress, which outlive the callers that asked for them.
    orders: TaskTracker,
    shutdown: CancellationToken,
}

/// What a buyer is given besides its settings: the contents of the files that they name.
pub struct Inputs {
    /// The buyer's key.
    pub signer: Signer,
    /// What it pins.
    pub trust: Trust,
    /// Its own questions. A model that has none here gets generated ones.
    pub pool: Vec<Item>,
    /// A calibration made elsewhere.
    pub profile: Option<Profile>,
}

impl Buyer {
    /// Opens the books, and carries on with every deal and order that they show as unfinished.
    pub async fn start(config: Config, inputs: Inputs) -> Result<Self, Error> {
        config.check()?;
        let trust = &inputs.trust;
        let escrow =
            Escrow::connect(config.rpc.clone(), trust.domain.contract, &inputs.signer).await?;
        if escrow.domain() != trust.domain || escrow.params().beacon != trust.beacon.hash {
            return Err(Error::Config(
                "the RPC's chain, or its escrow's beacon, is not the trust file's".into(),
            ));
        }
        let books = Books::open(&config.books).await?;
        let buyer = Self(Arc::new(Parts {
            seller: Seller::new(&config, trust.clone())?,
            drand: Drand::new(&config.drand, trust.beacon.clone())?,
            purse: Purse::new(config.budget.0, books.totals().await?.spent),
            stop: Mutex::new(books.stop(config.seller).await?),
            strikes: AtomicU32::default(),
            lanes: Lanes::default(),
            unordered: request::Unordered::default(),
            changed: Notify::new(),
            orders: TaskTracker::new(),
            shutdown: CancellationToken::new(),
            config,
            inputs,
            escrow,
            books,
        }));
        buyer.recover().await?;
        Ok(buyer)
    }

    /// Buys one call. Dropping the reply does not cancel an order that has been placed.
    pub fn buy(&self, call: Call) -> Reply {
        self.buy_again(call, 0)
    }

    /// Lets the orders in progress end, for up to half a minute, and stops all background work.
    ///
    /// Deals stay open, for the next start to carry on with.
    pub async fn shut_down(&self) {
        self.orders.close();
        let _ = tokio::time::timeout(std::time::Duration::from_secs(30), self.orders.wait()).await;
        self.shutdown.cancel();
    }

    /// Runs work that the next start would take up again, until shutdown.
    fn background(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.shutdown.clone().run_until_cancelled_owned(work));
    }

    /// Waits until `poll` gives something. It is tried again after each change to a deal or the budget.
    async fn until<T>(&self, mut poll: impl FnMut() -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            match poll() {
                Some(value) => return value,
                None => changed.await,
            }
        }
    }
}

impl Deref for Buyer {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}
