//! Booking the way that an order ended, and telling the deal's life.

use std::sync::Arc;

use earnest_evidence::dispute::{Bundle, Claim};
use earnest_service::persist;
use earnest_signed::Order;

use super::{Deal, receive::Received};
use crate::{
    books::Placed,
    error::{Error, Stop},
    life::Event,
    reply::Outlet,
};

impl Deal {
    /// Books the result, and only then lets the caller have it.
    pub(super) async fn conclude(
        self: &Arc<Self>,
        placed: &Placed,
        received: Received,
        outlet: &mut Outlet,
    ) -> Result<(), Error> {
        let (books, id, purpose) = (&self.context.books, placed.id(), placed.purpose);
        let Order { number, maxPrice: max_price, .. } = placed.order.message;
        match received {
            Received::Sold(purchase, verified) => {
                let (sale, challenge) = self.read(|life| {
                    (
                        life.sale(purpose, verified.price(), max_price),
                        life.auditor().challenge(purpose),
                    )
                });
                let grade = challenge.map(|it| it.grade(verified.answer().completion.as_ref()));
                let delivery = purchase.stored();
                drop(purchase);
                if persist("booking a receipt", || {
                    books.verified(id, sale, grade, delivery.clone())
                })
                .await
                {
                    self.raise(Event::Answered { number, sale, grade }).booked().await;
                }
                outlet.finish(verified.answer(), placed.request.call.api(), id);
                Ok(())
            }
            // The order is never acknowledged, since the seller's books have it as sold.
            Received::Fraud(purchase, failure) => {
                let (manifest, terms) = (&self.agreed.manifest, self.agreed.signed.clone());
                self.proof
                    .get_or_init(|| Bundle::new(manifest, Some(terms), Claim::Receipt(purchase)));
                let accused = self.raise(Event::Defrauded(Stop::from(&failure)));
                tokio::join!(accused.booked(), self.stall(placed));
                Err(failure.into())
            }
            Received::Unbound(failure) => Err(failure.into()),
            Received::Unpriced(error) | Received::Broken(error) => {
                persist("booking a failed order", || books.unanswered(id)).await;
                self.raise(Event::Unanswered { number, purpose }).booked().await;
                Err(error)
            }
        }
    }

    /// Stops waiting for an order.
    pub(super) async fn stall(self: &Arc<Self>, placed: &Placed) {
        let (id, purpose) = (placed.id(), placed.purpose);
        if purpose.is_challenge() {
            persist("booking a stalled order", || self.context.books.missing(id)).await;
        }
        self.raise(Event::Stalled { number: id.number, purpose }).booked().await;
    }
}
