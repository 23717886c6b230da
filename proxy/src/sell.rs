//! From a paid request to its receipt.

use std::time::Duration;

use bytes::Bytes;
use earnest_escrow::method::{Code, Payment, Refusal};
use earnest_harness::{
    Purchase, Unserved,
    delivery::{Frame, Unpriced},
};
use earnest_llm::Call;
use earnest_money::{Quote, Usd};
use earnest_signed::{Address, Order, Signed};
use tokio::sync::{mpsc, oneshot};

use crate::{
    Job, Proxy, Sale, Sink,
    books::{Admission, check_number, unavailable},
    deals::KnownDeal,
    fulfil::unpriced,
};

/// The longest that one order may run.
pub(crate) const MAX_CALL: Duration = Duration::from_secs(60 * 60);

/// How often a repeated order looks for the result of its first copy, which another replica may have.
const REPEAT_POLL: Duration = Duration::from_millis(20);

/// A payment whose signatures are good, for a deal that this seller knows.
pub(crate) struct Authorized {
    payment: Payment,
    deal: KnownDeal,
}

/// An order's frames.
pub(crate) enum Delivery {
    /// As they come.
    Live(mpsc::UnboundedReceiver<Bytes>),
    /// From the books.
    Stored(Bytes),
}

impl Authorized {
    pub(crate) fn order(&self) -> &Order {
        &self.payment.order.message
    }
}

impl Proxy {
    /// The checks that need no body, so that a stranger's is never read.
    pub(crate) async fn authorize(&self, payment: Payment) -> Result<Authorized, Refusal> {
        let order = &payment.order.message;
        let deal = self.deal_of(order.deal, &payment.order).await?;
        if order.buyer != deal.terms().buyer || order.manifest != deal.terms().manifest {
            return Err(
                Code::VerificationFailed.because("the order's buyer or manifest is not the deal's")
            );
        }
        if order.manifest != self.manifest.digest() {
            return Err(
                Code::DealClosed.because("the deal is for a manifest that is no longer on sale")
            );
        }
        if let Some(release) = &payment.release
            && (release.message.deal != order.deal
                || !release.is_by(self.manifest.domain(), order.buyer))
        {
            return Err(
                Code::VerificationFailed.because("the release is not the buyer's for this deal")
            );
        }
        self.ensure_fresh(&deal).await?;
        Ok(Authorized { payment, deal })
    }

    /// Admits the order and starts it, or finds what an earlier copy of it gave.
    pub(crate) async fn sell(
        &self,
        authorized: Authorized,
        call: Call,
    ) -> Result<Delivery, Refusal> {
        let quote = self.check_call(&authorized, &call).await?;
        let order = authorized.order().clone();
        let job = Job { digest: self.manifest.domain().digest(&order), call, quote, order };
        loop {
            // Its own task, so that an order is never admitted and then dropped with its connection.
            let (answer, admission) = oneshot::channel();
            let (sink, frames) = Sink::channel();
            let (proxy, payment, deal, job) =
                (self.clone(), authorized.payment.clone(), authorized.deal.clone(), job.clone());
            self.running.spawn(async move {
                let order = payment.order.clone();
                let admitted =
                    proxy.books.admit(payment, job.digest, deal.terms().trancheCap).await;
                let run = matches!(admitted, Ok(Admission::Run));
                let _ = answer.send(admitted);
                if run {
                    proxy.run(job, order, &sink).await;
                }
            });

            let Order { deal, number, .. } = *authorized.order();
            match admission.await.map_err(|error| Code::Unavailable.because(error))?? {
                Admission::Run => return Ok(Delivery::Live(frames)),
                Admission::Sold => {
                    return self.books.delivery(deal, number).await.map(Delivery::Stored);
                }
                Admission::Running => {
                    while self.books.is_running(deal, number).await.map_err(unavailable)? {
                        tokio::time::sleep(REPEAT_POLL).await;
                    }
                }
            }
        }
    }

    async fn check_call(&self, authorized: &Authorized, call: &Call) -> Result<Quote, Refusal> {
        let (order, terms) = (authorized.order(), authorized.deal.terms());
        if order.request != call.digest() {
            return Err(Code::VerificationFailed.because("the order is for another request"));
        }
        let quote = self.manifest.quote(call).map_err(|error| match error {
            Unserved::TooLarge(_) => Code::TooLarge.because(error),
            _ => Code::BadRequest.because(error),
        })?;
        if quote.model() != terms.model {
            return Err(
                Code::BadRequest.because(format!("the deal is for the model {:?}", terms.model))
            );
        }
        if order.maxPrice < quote.worst_case {
            let detail =
                format!("the order's maximum is below the worst case, {}", Usd(quote.worst_case));
            return Err(Code::PaymentInsufficient.because(detail));
        }
        if order.deadline > terms.expiry || order.settledThrough >= order.number {
            return Err(
                Code::BadRequest.because("the order outlasts its deal, or acknowledges itself")
            );
        }
        check_number(order.number)?;
        self.check_stored(order.buyer, &quote).await?;
        Ok(quote)
    }

    /// Calls run in the seller's account, so each buyer may name only what its own calls stored there.
    pub(crate) async fn check_stored(&self, buyer: Address, quote: &Quote) -> Result<(), Refusal> {
        for id in quote.ask.iter().flat_map(|ask| &ask.stored) {
            if !self.books.created(buyer, id).await.map_err(unavailable)? {
                let detail =
                    format!("{id:?} names something stored that this buyer did not create");
                return Err(Code::BadRequest.because(detail));
            }
        }
        Ok(())
    }

    /// Has the service run a job, within the time limit.
    pub(crate) async fn fulfil(&self, job: Job, sink: &Sink) -> Result<Sale, Unpriced> {
        let call = job.call.clone();
        let sale = tokio::time::timeout(MAX_CALL, self.service.fulfil(job, sink)).await;
        sale.unwrap_or_else(|_| Err(unpriced(&call, &"it ran for over an hour")))
    }

    /// Runs an admitted order, books its result, and only then sends the last frame.
    async fn run(&self, job: Job, order: Signed<Order>, sink: &Sink) {
        let (call, Order { deal, number, .. }) = (job.call.clone(), order.message.clone());
        match self.fulfil(job, sink).await {
            Ok(sale) => {
                let receipt = self.signer.sign(self.manifest.domain(), sale.receipt);
                let purchase = Purchase { call, order, legs: sale.legs, receipt };
                // Otherwise the delivery just ends, and the buyer asks what the books say.
                if self.books.sold(&purchase, sale.stored).await {
                    sink.send(&Frame::Receipt(purchase.receipt));
                }
            }
            Err(failure) => {
                tracing::warn!(%deal, number, status = failure.status, "an order failed, and costs nothing");
                self.books.failed(deal, number).await;
                sink.send(&Frame::Unpriced(failure));
            }
        }
    }
}
