//! From a paid call to its receipt, on any rail.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use earnest_escrow::method::{Code, Refusal};
use earnest_harness::{Manifest, Purchase, delivery::Frame};
use earnest_llm::Call;
use earnest_money::Quote;
use earnest_signed::{Address, B256, Order, Signed, Signer};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::TaskTracker;

use crate::{
    account::Admission,
    books::Books,
    error::unavailable,
    fulfil::{Fulfil, Job, MAX_CALL, Sink, unpriced},
    wanted::Wanted,
};

/// Runs calls that are paid for, and signs their receipts. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Sales {
    manifest: Manifest,
    signer: Signer,
    books: Books,
    service: Arc<dyn Fulfil>,
    /// Calls in progress, which outlive the connections that brought them.
    running: TaskTracker,
    /// What buyers asked for and could not be sold.
    pub(crate) wanted: Wanted,
}

/// What pays for one call, and how the books record it: an order on a deal, or a stock payment.
pub(crate) trait Funding: Send + Sync + 'static {
    /// How often a repeated call looks for the result of its first copy, which another replica may have.
    const POLL: Duration;

    /// The order under which the call runs if it starts now.
    fn order(&self) -> Signed<Order>;

    /// Decides on the call. `digest` is its order's.
    fn admit(
        &self,
        books: &Books,
        digest: B256,
    ) -> impl Future<Output = Result<Admission, Refusal>> + Send;

    fn is_running(
        &self,
        books: &Books,
    ) -> impl Future<Output = Result<bool, earnest_books::Error>> + Send;

    /// False if the call has been given up for lost in the meantime.
    fn book_sale(
        &self,
        books: &Books,
        purchase: &Purchase,
        stored_reply: Vec<String>,
    ) -> impl Future<Output = bool> + Send;

    fn book_failure(&self, books: &Books, status: u16) -> impl Future<Output = ()> + Send;
}

/// Where a call's answer is.
pub(crate) enum Selling {
    /// The call has started under this order, and these are its frames as they come.
    Started(Box<Order>, mpsc::UnboundedReceiver<Bytes>),
    /// An earlier copy was sold, and is in the books.
    AlreadySold,
}

impl Sales {
    pub(crate) fn new(
        manifest: Manifest,
        signer: Signer,
        books: Books,
        service: impl Fulfil,
    ) -> Self {
        let (running, wanted) = Default::default();
        Self { manifest, signer, books, service: Arc::new(service), running, wanted }
    }

    /// Admits the call and starts it. If a copy is running, this first waits for that to end.
    pub(crate) async fn sell<F: Funding>(
        &self,
        funding: F,
        call: &Call,
        quote: &Quote,
    ) -> Result<Selling, Refusal> {
        let funding = Arc::new(funding);
        loop {
            let signed = funding.order();
            let (order, digest) = (signed.message.clone(), signed.digest(self.manifest.domain()));
            let job =
                Job { call: call.clone(), quote: quote.clone(), order: order.clone(), digest };

            // Its own task, so that a call is never admitted and then dropped with its connection.
            let (tell, admission) = oneshot::channel();
            let (sink, frames) = Sink::channel();
            let (sales, paid) = (self.clone(), funding.clone());
            self.running.spawn(async move {
                let admitted = paid.admit(&sales.books, digest).await;
                let must_run = admitted == Ok(Admission::Run);
                let _ = tell.send(admitted);
                if must_run {
                    sales.run(&*paid, job, signed, &sink).await;
                }
            });

            match admission.await.map_err(unavailable)?? {
                Admission::Run => return Ok(Selling::Started(order.into(), frames)),
                Admission::Sold => return Ok(Selling::AlreadySold),
                Admission::Running => {
                    while funding.is_running(&self.books).await.map_err(unavailable)? {
                        tokio::time::sleep(F::POLL).await;
                    }
                }
            }
        }
    }

    /// Calls run in the seller's account, so each buyer may name only what its own calls stored there.
    pub(crate) async fn check_stored(&self, buyer: Address, quote: &Quote) -> Result<(), Refusal> {
        for id in quote.ask.iter().flat_map(|ask| &ask.stored) {
            if !self.books.is_stored_by(buyer, id).await.map_err(unavailable)? {
                let detail =
                    format!("{id:?} names something stored that this buyer did not create");
                return Err(Code::BadRequest.because(detail));
            }
        }
        Ok(())
    }

    /// How many calls are in progress on this replica.
    pub(crate) fn running(&self) -> u64 {
        self.running.len() as u64
    }

    /// Waits for the calls in progress to end.
    pub(crate) async fn drain(&self) {
        self.running.close();
        self.running.wait().await;
    }

    /// Runs an admitted call, books its result, and only then sends the last frame.
    async fn run(&self, funding: &impl Funding, job: Job, order: Signed<Order>, sink: &Sink) {
        let call = job.call.clone();
        let sale = tokio::time::timeout(MAX_CALL, self.service.fulfil(job, sink)).await;
        match sale.unwrap_or_else(|_| Err(unpriced(&call, &"it ran for over an hour"))) {
            Ok(sale) => {
                let receipt = self.signer.sign(self.manifest.domain(), sale.receipt);
                let purchase = Purchase { call, order, legs: sale.legs, receipt };
                // A sale that was not booked gets no last frame, and the buyer then asks about it.
                if funding.book_sale(&self.books, &purchase, sale.stored).await {
                    sink.send(&Frame::Receipt(purchase.receipt));
                }
            }
            Err(failure) => {
                funding.book_failure(&self.books, failure.status).await;
                sink.send(&Frame::Unpriced(failure));
            }
        }
    }
}
