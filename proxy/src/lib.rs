//! The proxy: sells calls over HTTP 402, and proves them.
//!
//! A [`Proxy`] signs deals, admits each order against its books, has a [`Fulfil`] service run it
//! through the notary, and signs the receipt. In the background it follows its deals on chain and
//! collects what it is owed.

mod account;
mod books;
mod checkup;
mod collect;
mod config;
mod deals;
mod error;
mod fulfil;
mod http;
mod observed;
mod runner;
mod sales;
mod secrets;
mod server;
mod stock;
mod supplier;
mod tempo;
mod vet;
mod wanted;

use std::sync::Arc;

use earnest_escrow::{Escrow, method::Issuer};
use earnest_harness::Manifest;
use earnest_service::Server;
use earnest_signed::digest;
use tokio_util::sync::CancellationToken;

use self::{
    books::Books,
    collect::Collector,
    deals::{Deals, KnownDeals},
    observed::Health,
    sales::Sales,
    server::Shop,
    stock::{Rails, Settler},
};
pub use self::{
    books::records::{DealRecord, StockRecord, read_deals, read_stock},
    checkup::{KeyStanding, Unusable, empty_request},
    config::{Config, StockConfig},
    error::StartError,
    fulfil::{Fulfil, Job, Sale, Sink},
    runner::Runner,
    secrets::Secrets,
    supplier::Supplier,
};

/// A seller. Cheap to clone.
#[derive(Clone)]
pub struct Proxy {
    shop: Arc<Shop>,
    sales: Sales,
    collector: Collector,
    settler: Settler,
    health: Health,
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
        manifest.document().check_current()?;
        let runner = Runner::start(&manifest, notary_token, upstream_keys).await?;
        let secret = digest::of_fields("earnest/challenge-secret/1", [signer.secret()]);
        let issuer = Issuer::new(secret, config.realm.clone(), &manifest)?;
        let books = Books::open(&config.books, &manifest).await?;
        let sales = Sales::new(manifest.clone(), signer.clone(), books.clone(), wrap(runner));
        let rails = Rails::start(config, &manifest, &signer, &escrow, &books, &sales).await?;

        let known = Arc::new(KnownDeals::new(books.clone(), escrow.clone()));
        let deals = Deals {
            manifest: manifest.clone(),
            signer,
            escrow: escrow.clone(),
            books: books.clone(),
            known: known.clone(),
            sales: sales.clone(),
        };
        let notaries = manifest.document().notaries.clone();
        Ok(Self {
            health: Health {
                books: books.clone(),
                escrow: escrow.clone(),
                notary: notaries[0].clone(),
                sales: sales.clone(),
            },
            collector: Collector {
                escrow,
                books,
                known,
                notaries,
                keep_prompts: config.keep_prompts,
            },
            settler: rails.settler(),
            shop: Arc::new(Shop { manifest, issuer, deals, rails }),
            sales,
        })
    }

    /// Serves until `shutdown`, and then finishes the orders in progress.
    pub async fn serve(
        self,
        server: impl Into<Server>,
        shutdown: CancellationToken,
    ) -> std::io::Result<()> {
        let server: Server = server.into();
        let serving = async {
            let router = server.throttle(server::router(self.shop));
            server.serve(router, self.health, shutdown).await;
            self.sales.drain().await;
            Ok(())
        };
        tokio::select! {
            served = serving => served,
            never = self.collector.run() => match never {},
            never = self.settler.run() => match never {},
        }
    }
}
