//! From a payment to its answer, and to the receipt behind its link.

use axum::{
    Json,
    http::header,
    response::{IntoResponse, Response},
};
use earnest_escrow::method::{Code, Refusal};
use earnest_harness::{Manifest, Purchase, ReceiptFile, delivery::Frame};
use earnest_llm::Call;
use earnest_money::Quote;
use earnest_service::unix_time;
use earnest_signed::{B256, Order};
use tokio::sync::{mpsc, oneshot};

use super::{Payment, Rails, answer, chain::POLL};
use crate::{
    Job, Sink,
    books::{Admission, Standing, unavailable},
};

/// Where a receipt is served, with its link's secret after a slash.
pub(crate) const RECEIPTS: &str = "/earnest/receipts";

/// Time for every leg of a route to start.
const DEADLINE_SECONDS: u64 = 60 * 60;

impl Rails {
    /// Runs a payment's call, or finds what an earlier copy of it gave.
    pub(super) async fn sell_for(
        &self,
        payment: &Payment,
        call: &Call,
        quote: &Quote,
    ) -> Result<Response, Refusal> {
        loop {
            // Its own task, so that a call is never started and then dropped with its connection.
            let (tell, admission) = oneshot::channel();
            let (sink, frames) = Sink::channel();
            let (rails, paid, job) =
                (self.clone(), payment.clone(), self.job(payment, call, quote));
            let order = job.order.clone();
            self.running.spawn(async move {
                let admitted = rails.books.start(paid.clone()).await;
                let run = admitted == Ok(Admission::Run);
                let _ = tell.send(admitted);
                if run {
                    rails.run_for(&paid, job, &sink).await;
                }
            });

            match admission.await.map_err(unavailable)?? {
                Admission::Run => {
                    return answer::respond(&self.manifest, call, &order, frames, payment.link)
                        .await;
                }
                Admission::Sold => return self.repeat(payment).await,
                Admission::Running => {
                    while let Some((_, Standing::Running)) =
                        self.books.payment(payment.id).await.map_err(unavailable)?
                    {
                        tokio::time::sleep(POLL).await;
                    }
                }
            }
        }
    }

    /// The receipt file behind a link.
    pub(crate) async fn receipt(&self, link: &str) -> Result<Response, Refusal> {
        let missing = || Code::NotFound.because("there is no such receipt");
        let link: B256 = link.parse().map_err(|_| missing())?;
        match self.books.linked(link).await.map_err(unavailable)? {
            Some((payment, Standing::Sold)) => {
                let (manifest, purchase) = self.bought(&payment).await?;
                let file = Json(ReceiptFile::new(&manifest, purchase));
                Ok(([(header::CACHE_CONTROL, "no-store")], file).into_response())
            }
            Some((_, Standing::Running)) => Err(Code::Running.because("the call is still running")),
            _ => Err(missing()),
        }
    }

    /// The order that a payment stands for.
    fn job(&self, payment: &Payment, call: &Call, quote: &Quote) -> Job {
        let order = Order {
            buyer: payment.payer,
            nonce: payment.id,
            manifest: self.manifest.digest(),
            request: call.digest(),
            maxPrice: payment.amount,
            deadline: unix_time() + DEADLINE_SECONDS,
            ..Order::default()
        };
        let digest = self.manifest.domain().digest(&order);
        Job { call: call.clone(), quote: quote.clone(), order, digest }
    }

    /// Runs a call, books its result, and only then sends the last frame.
    async fn run_for(&self, payment: &Payment, job: Job, sink: &Sink) {
        let domain = self.manifest.domain();
        let (call, order) = (job.call.clone(), self.signer.sign(domain, job.order.clone()));
        match self.fulfil(job, sink).await {
            Ok(sale) => {
                let receipt = self.signer.sign(domain, sale.receipt);
                let purchase = Purchase { call, order, legs: sale.legs, receipt };
                let due = unix_time() + u64::from(self.stock.config.receipt_seconds);
                if self.books.payment_sold(payment, &purchase, sale.stored, due).await {
                    sink.send(&Frame::Receipt(purchase.receipt));
                }
            }
            Err(failure) => {
                let status = failure.status;
                tracing::warn!(payment = %payment.id, status, "a call failed, and costs nothing");
                self.books.payment_failed(payment).await;
                sink.send(&Frame::Unpriced(failure));
            }
        }
    }

    async fn repeat(&self, payment: &Payment) -> Result<Response, Refusal> {
        let (manifest, purchase) = self.bought(payment).await?;
        let (sender, frames) = mpsc::unbounded_channel();
        purchase.delivery().into_iter().for_each(|piece| drop(sender.send(piece)));
        answer::respond(&manifest, &purchase.call, &purchase.order.message, frames, payment.link)
            .await
    }

    /// A sale, and the manifest that it was made under.
    async fn bought(&self, payment: &Payment) -> Result<(Manifest, Purchase), Refusal> {
        let purchase = self.books.bought(payment.id).await.map_err(unavailable)?;
        let signed = self.books.manifest(purchase.order.message.manifest).await;
        let manifest = Manifest::open(signed.map_err(unavailable)?, self.manifest.domain());
        Ok((manifest.map_err(unavailable)?, purchase))
    }
}
