//! The buyer as its callers see it: it keeps the budget and the books, and routes calls to a seller.

use std::sync::Arc;

use earnest_evidence::{calibrate::Profile, trust::Trust};
use earnest_harness::{ReceiptFile, verify};
use earnest_llm::Call;
use earnest_signed::B256;

use crate::{
    books::OrderState,
    config::Config,
    context::{Context, Inputs},
    deal::Deal,
    error::{Error, SellerError},
    priced::Priced,
    reply::{Outlet, Reply},
    seller::{Question, Seller},
};

/// A buyer from one seller, within one budget. Cheap to clone.
#[derive(Clone)]
pub struct Buyer {
    pub(crate) context: Arc<Context>,
    /// The seller in the settings, and then any former one with which a deal was still open.
    sellers: Arc<[Arc<Seller>]>,
}

impl Buyer {
    /// Opens the books, and carries on with every deal and order that they show as unfinished.
    pub async fn start(config: Config, inputs: Inputs) -> Result<Self, Error> {
        let context = Arc::new(Context::open(config, inputs).await?);
        let mut sellers = vec![Seller::open(context.clone(), context.config.seller).await?];
        for id in context.books.unsettled().await? {
            let Some(stored) = context.books.deal(id, &context.escrow.domain()).await? else {
                continue;
            };
            let account = stored.agreed.terms().seller;
            let place = sellers
                .iter()
                .position(|seller| seller.account == account)
                .unwrap_or(sellers.len());
            if place == sellers.len() {
                sellers.push(Seller::open(context.clone(), account).await?);
            }
            sellers[place].resume_deal(stored, place == 0).await?;
        }
        let tidying = context.clone();
        context.tasks.background(async move { tidying.forget_prompts().await });
        Ok(Self { context, sellers: sellers.into() })
    }

    /// Buys one call. Dropping the reply does not cancel an order that has been placed.
    pub fn buy(&self, call: Call) -> Reply {
        self.buy_again(call, 0)
    }

    /// Like [`buy`](Self::buy), for an SDK's `retry`th repeat of a call. If an earlier try was
    /// ordered, this gives that order's answer and costs nothing more.
    pub fn buy_again(&self, call: Call, retry: u32) -> Reply {
        let (mut outlet, reply) = Outlet::new();
        let buyer = self.clone();
        self.context.tasks.finish(async move {
            if let Err(error) = buyer.answer(call, retry, &mut outlet).await {
                outlet.fail(error);
            }
        });
        reply
    }

    /// Opens an unaudited deal, buys one answer within the budget, and closes the deal.
    ///
    /// It returns once the deposit is back, or after a minute of waiting for that. Dropping the
    /// future cancels none of it.
    pub async fn buy_once(&self, question: Question) -> Result<ReceiptFile, Error> {
        let seller = self.seller().clone();
        let bought = self.context.tasks.finish(async move { seller.buy_once(&question).await });
        bought.await.map_err(|_| Error::Interrupted)?
    }

    /// Starts on a deal for requests like `sample`, so that the first of them need not wait.
    /// The [`status`](Self::status) shows how it goes.
    pub async fn prepare(&self, sample: Call) -> Result<(), Error> {
        self.seller().prepare(sample).await
    }

    /// Calibrates through the seller for requests like `sample`, or gives what the books have on it.
    pub async fn calibrate(&self, sample: Call) -> Result<Profile, Error> {
        self.seller().calibrate(sample).await
    }

    /// Buys again after a stop, and forgets any calibration that found no effort gap.
    pub async fn resume(&self) -> Result<(), Error> {
        self.context.books.forget_failed_calibrations().await?;
        self.seller().forgive().await
    }

    /// Closes every deal once its orders have ended, which returns the deposits. A later call opens a new one.
    pub fn close_deals(&self) {
        self.sellers.iter().for_each(|seller| seller.close_deals());
    }

    /// Lets the orders in progress end, for up to half a minute, and stops all background work.
    ///
    /// Deals stay open, for the next start to carry on with.
    pub async fn shut_down(&self) {
        self.context.tasks.shut_down().await;
    }

    /// What it pins, and so what its receipts and bundles are checked against.
    pub fn trust(&self) -> &Trust {
        &self.context.inputs.trust
    }

    /// The seller that calls go to.
    pub(crate) fn seller(&self) -> &Arc<Seller> {
        &self.sellers[0]
    }

    /// A deal that is not settled.
    pub(crate) fn deal(&self, id: B256) -> Option<Arc<Deal>> {
        self.sellers.iter().find_map(|seller| seller.deal(id))
    }

    async fn answer(&self, call: Call, retry: u32, outlet: &mut Outlet) -> Result<(), Error> {
        let (seller, unordered) = (self.seller(), &self.context.unordered);
        let request = seller.price(&call).await?;
        outlet.hides_usage = request.is_edited;
        if retry > 0
            && !unordered.take(request.digest, retry - 1)
            && self.rejoin(&request, retry, outlet).await?
        {
            return Ok(());
        }
        unordered.add(request.digest, retry);
        seller.buy(call, request, retry, outlet).await
    }

    /// Answers a retry from the order that an earlier try placed. False if there is none to use.
    async fn rejoin(
        &self,
        request: &Priced,
        retry: u32,
        outlet: &mut Outlet,
    ) -> Result<bool, Error> {
        let Context { books, escrow, .. } = &*self.context;
        let Some(id) = books.claim_earlier(request.digest, retry).await? else { return Ok(false) };
        if let Some(deal) = self.deal(id.deal) {
            deal.until(|life| !life.orders().is_in_flight(id.number)).await;
        }
        match books.order_state(id).await? {
            // Ordering again could pay twice.
            OrderState::Pending => {
                let why = "the seller has not yet said what became of this call";
                return Err(SellerError::InDoubt(why.into()).into());
            }
            OrderState::Unanswered => return Ok(false),
            OrderState::Verified => {}
        }
        let Some((manifest, purchase)) = books.purchase(id, escrow.domain()).await? else {
            return Ok(false);
        };
        outlet.finish(verify(&manifest, &purchase)?.answer(), request.call.api(), id);
        Ok(true)
    }
}
