//! Selling a call for an order on a deal.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use earnest_books::Error;
use earnest_escrow::method::{Payment, Refusal};
use earnest_harness::Purchase;
use earnest_llm::Call;
use earnest_signed::{B256, Order, Signed};
use tokio::sync::mpsc;

use super::{Deals, KnownDeal};
use crate::{
    account::Admission,
    books::Books,
    sales::{Funding, Selling},
    vet,
};

/// A payment whose signatures are good, for a deal that this seller knows.
pub(crate) struct Authorized {
    payment: Payment,
    deal: Arc<KnownDeal>,
}

/// An order's frames.
pub(crate) enum Delivery {
    /// As they come.
    Live(mpsc::UnboundedReceiver<Bytes>),
    /// From the books.
    Stored(Bytes),
}

impl Deals {
    /// The checks that need no body, so that a stranger's is never read.
    pub(crate) async fn authorize(&self, payment: Payment) -> Result<Authorized, Refusal> {
        let deal = self.authenticate(payment.order.message.deal, &payment.order).await?;
        vet::payment(&self.manifest, deal.terms(), &payment)?;
        self.known.ensure_fresh(&deal).await?;
        Ok(Authorized { payment, deal })
    }

    /// Admits the order and starts it, or finds what an earlier copy of it gave.
    pub(crate) async fn sell(
        &self,
        authorized: Authorized,
        call: Call,
    ) -> Result<Delivery, Refusal> {
        let order = &authorized.payment.order.message;
        let quote = vet::call(&self.manifest, authorized.deal.terms(), order, &call)?;
        let Order { deal, number, buyer, .. } = *order;
        self.sales.check_stored(buyer, &quote).await?;
        match self.sales.sell(authorized, &call, &quote).await? {
            Selling::Started(_, frames) => Ok(Delivery::Live(frames)),
            Selling::AlreadySold => self.books.delivery(deal, number).await.map(Delivery::Stored),
        }
    }
}

impl Funding for Authorized {
    const POLL: Duration = Duration::from_millis(20);

    fn order(&self) -> Signed<Order> {
        self.payment.order.clone()
    }

    async fn admit(&self, books: &Books, digest: B256) -> Result<Admission, Refusal> {
        books.admit_order(self.payment.clone(), digest, self.deal.terms().trancheCap).await
    }

    async fn is_running(&self, books: &Books) -> Result<bool, Error> {
        books.is_running(self.deal.id, self.payment.order.message.number).await
    }

    async fn book_sale(&self, books: &Books, purchase: &Purchase, stored: Vec<String>) -> bool {
        books.order_sold(purchase, stored).await
    }

    async fn book_failure(&self, books: &Books, status: u16) {
        let Order { deal, number, .. } = self.payment.order.message;
        tracing::warn!(%deal, number, status, "an order failed, and costs nothing");
        books.order_failed(deal, number).await;
    }
}
