//! From a payment to its answer, and to the receipt behind its link.

use std::time::Duration;

use axum::{
    Json,
    http::header,
    response::{IntoResponse, Response},
};
use earnest_books::Error;
use earnest_escrow::method::{Code, Refusal};
use earnest_harness::{Manifest, Purchase, ReceiptFile};
use earnest_llm::Call;
use earnest_money::Quote;
use earnest_service::unix_time;
use earnest_signed::{Address, B256, Order, Signed, Signer};
use tokio::sync::mpsc;

use super::{Rails, answer};
use crate::{
    account::Admission,
    books::{Books, Rail, Standing, StockPayment},
    error::unavailable,
    sales::{Funding, Selling},
    tempo,
};

/// Time for every leg of a route to start.
const DEADLINE_SECONDS: u64 = 60 * 60;

/// A payment for one request. The payer signs no order, so the seller signs one in its place.
struct StockFunding {
    payment: StockPayment,
    request: B256,
    manifest: Manifest,
    signer: Signer,
    receipt_seconds: u32,
}

impl Rails {
    pub(super) fn payment(
        &self,
        id: B256,
        payer: Address,
        amount: u64,
        rail: Rail,
    ) -> StockPayment {
        StockPayment { id, link: self.challenges.receipt_link(id), payer, amount, rail }
    }

    /// Runs a payment's call, or finds what an earlier copy of it gave.
    pub(super) async fn sell(
        &self,
        payment: &StockPayment,
        call: &Call,
        quote: &Quote,
    ) -> Result<Response, Refusal> {
        let funding = StockFunding {
            payment: payment.clone(),
            request: call.digest(),
            manifest: self.manifest.clone(),
            signer: self.signer.clone(),
            receipt_seconds: self.receipt_seconds,
        };
        match self.sales.sell(funding, call, quote).await? {
            Selling::Started(order, frames) => {
                answer::respond(&self.manifest, call, &order, frames, payment.link).await
            }
            Selling::AlreadySold => self.answer_again(payment).await,
        }
    }

    /// The receipt file behind a link.
    pub(crate) async fn receipt(&self, link: &str) -> Result<Response, Refusal> {
        let missing = || Code::NotFound.because("there is no such receipt");
        let link: B256 = link.parse().map_err(|_| missing())?;
        match self.books.payment_by_link(link).await.map_err(unavailable)? {
            Some((payment, Standing::Sold)) => {
                let (manifest, purchase) = self.bought(&payment).await?;
                let file = Json(ReceiptFile::new(&manifest, purchase));
                Ok(([(header::CACHE_CONTROL, "no-store")], file).into_response())
            }
            Some((_, Standing::Running)) => Err(Code::Running.because("the call is still running")),
            _ => Err(missing()),
        }
    }

    async fn answer_again(&self, payment: &StockPayment) -> Result<Response, Refusal> {
        let (manifest, purchase) = self.bought(payment).await?;
        let (sender, frames) = mpsc::unbounded_channel();
        purchase.delivery().into_iter().for_each(|piece| drop(sender.send(piece)));
        answer::respond(&manifest, &purchase.call, &purchase.order.message, frames, payment.link)
            .await
    }

    /// A sale, and the manifest that it was made under.
    async fn bought(&self, payment: &StockPayment) -> Result<(Manifest, Purchase), Refusal> {
        let purchase = self.books.bought(payment.id).await.map_err(unavailable)?;
        let signed = self.books.manifest(purchase.order.message.manifest).await;
        let manifest = Manifest::open(signed.map_err(unavailable)?, self.manifest.domain());
        Ok((manifest.map_err(unavailable)?, purchase))
    }
}

impl Funding for StockFunding {
    const POLL: Duration = tempo::POLL;

    fn order(&self) -> Signed<Order> {
        let order = Order {
            buyer: self.payment.payer,
            nonce: self.payment.id,
            manifest: self.manifest.digest(),
            request: self.request,
            maxPrice: self.payment.amount,
            deadline: unix_time() + DEADLINE_SECONDS,
            ..Order::default()
        };
        self.signer.sign(self.manifest.domain(), order)
    }

    async fn admit(&self, books: &Books, _: B256) -> Result<Admission, Refusal> {
        books.admit_payment(self.payment.clone()).await
    }

    async fn is_running(&self, books: &Books) -> Result<bool, Error> {
        Ok(matches!(books.payment(self.payment.id).await?, Some((_, Standing::Running))))
    }

    async fn book_sale(&self, books: &Books, purchase: &Purchase, stored: Vec<String>) -> bool {
        let due = unix_time() + u64::from(self.receipt_seconds);
        books.payment_sold(&self.payment, purchase, stored, due).await
    }

    async fn book_failure(&self, books: &Books, status: u16) {
        tracing::warn!(payment = %self.payment.id, status, "a call failed, and costs nothing");
        books.payment_failed(&self.payment).await;
    }
}
