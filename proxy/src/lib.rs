//! The proxy: sells calls over HTTP 402, and proves them.
//!
//! A [`Proxy`] signs deals, admits each order against its books, has a [`Fulfil`] service run it
//! through the notary, and signs the receipt. In the background it follows its deals on chain and
//! collects what it is owed.

mod books;
mod checkup;
mod config;
mod deals;
mod fulfil;
mod graph;
mod keeper;
mod observed;
mod secrets;
mod sell;
mod server;
mod stock;
mod strays;
mod terms;

use std::{ops::Deref, sync::Arc};

use earnest_escrow::{Escrow, method::Issuer};
use earnest_harness::{InvalidManifest, Manifest};
use earnest_service::Server;
use earnest_signed::{Signer, digest};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{books::Books, deals::Deals};
pub use self::{
    books::records::{DealRecord, StockRecord, read_deals, read_stock},
    config::Config,
    fulfil::{Fulfil, Job, Runner, Sale, Sink},
    secrets::Secrets,
    stock::StockConfig,
};

/// A seller. Cheap to clone.
#[derive(Clone)]
pub struct Proxy(Arc<Parts>);

#[doc(hidden)]
pub struct Parts {
    signer: Signer,
    manifest: Manifest,
    escrow: Escrow,
    issuer: Issuer,
    books: Books,
    deals: Deals,
    service: Box<dyn Fulfil>,
    /// Orders in progress, which outlive the connections that brought them.
    running: TaskTracker,
    keep_prompts: bool,
    stock: stock::Stock,
}

/// Why a proxy did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// A secret is missing.
    #[error("{0} is not set, in the environment or in .env")]
    Unset(String),
    /// The manifest is not valid.
    #[error("the manifest is not valid: {0}")]
    Manifest(#[from] InvalidManifest),
    /// The chain or the contract is not there.
    #[error(transparent)]
    Chain(#[from] earnest_escrow::Error),
    /// The books did not open.
    #[error(transparent)]
    Books(#[from] earnest_books::Error),
    /// The realm cannot go in a challenge.
    #[error("no challenge can be issued: {0}")]
    Challenge(#[from] mpp::MppError),
    /// The notary cannot be used.
    #[error("the notary cannot be used: {0}")]
    Notary(String),
    /// The chain cannot carry the stock rails that are turned on.
    #[error("[stock] needs a Tempo chain, and {0}")]
    Stock(&'static str),
    /// An upstream cannot be attested, or its key does not fit the manifest.
    #[error("the upstream {0:?} cannot be used: {1}")]
    Upstream(String, String),
}

impl Proxy {
    /// Signs the manifest, opens the books, and checks that each upstream can be attested.
    pub async fn start(
        config: &Config,
        manifest: String,
        secrets: Secrets,
    ) -> Result<Self, StartError> {
        Self::start_wrapped(config, manifest, secrets, |runner| runner).await
    }

    /// Like [`start`](Self::start), with a layer around the service that runs orders.
    pub async fn start_wrapped<F: Fulfil>(
        config: &Config,
        manifest: String,
        Secrets { signer, notary_token, upstream_keys }: Secrets,
        wrap: impl FnOnce(Runner) -> F,
    ) -> Result<Self, StartError> {
        let escrow = Escrow::connect(config.rpc.clone(), config.escrow, &signer).await?;
        let manifest = Manifest::sign(manifest, &escrow.domain(), &signer)?;
        let runner = Runner::start(&manifest, notary_token, upstream_keys).await?;
        let secret = digest::of_fields("earnest/challenge-secret/1", [signer.secret()]);
        Ok(Self(Arc::new(Parts {
            issuer: Issuer::new(secret, config.realm.clone(), &manifest)?,
            books: Books::open(&config.books, &manifest).await?,
            deals: Deals::default(),
            service: Box::new(wrap(runner)),
            running: TaskTracker::new(),
            keep_prompts: config.keep_prompts,
            stock: stock::Stock::start(config, &escrow, &signer).await?,
            signer,
            manifest,
            escrow,
        })))
    }

    /// Serves until `shutdown`, and then finishes the orders in progress.
    pub async fn serve(
        self,
        server: impl Into<Server>,
        shutdown: CancellationToken,
    ) -> std::io::Result<()> {
        let server: Server = server.into();
        let serving = async {
            let router = server.throttle(server::router(self.clone()));
            server.serve(router, self.clone(), shutdown).await;
            self.running.close();
            self.running.wait().await;
            Ok(())
        };
        tokio::select! {
            served = serving => served,
            never = self.keep() => match never {},
            never = self.close_strays() => match never {},
            never = stock::Rails(self.clone()).keep() => match never {},
        }
    }
}

impl Deref for Proxy {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}
