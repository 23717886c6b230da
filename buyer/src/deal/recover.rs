//! Carrying on from the books after a restart.

use std::sync::Arc;

use super::{Deal, screen::verified};
use crate::{
    audit::{Auditor, Purpose},
    books::{Placed, StoredDeal},
    budget::Share,
    context::Context,
    counterparty::Counterparty,
    error::Error,
    life::{Event, Life},
    priced::Priced,
    reply::Outlet,
};

impl Deal {
    /// Takes up a deal that is not settled, and every order of it that had not ended.
    pub(crate) async fn resume(
        StoredDeal { agreed, account, pool, shape, pulse }: StoredDeal,
        context: Arc<Context>,
        seller: Arc<Counterparty>,
    ) -> Result<Arc<Self>, Error> {
        let (books, id, terms) = (&context.books, agreed.id, agreed.terms().clone());
        if terms.buyer != context.inputs.signer.address() {
            return Err(earnest_books::Error::new(format!(
                "deal {id}: it was made with another key"
            ))
            .into());
        }
        let rate = context.config.audit.challenge_rate;
        let of_pool = |pool| {
            Auditor::of_private_pool(terms.audit.clone(), pool, shape, account.max_price, rate)
        };
        let mut auditor = pool.map(of_pool).unwrap_or_default();
        if let Some(pulse) = pulse {
            let randomness = verified(&context, terms.audit.round, &pulse)?;
            auditor.begin(pulse, &randomness);
        }
        for (purpose, outcome) in books.outcomes(id).await? {
            auditor.restore(purpose, outcome);
        }
        let mut pending = Vec::new();
        for (order, purpose, call) in books.pending(id).await? {
            pending.push(Placed { order, purpose, request: Priced::new(&agreed.manifest, call)? });
        }

        let life = Life::new(terms, account, books.orders(id).await?, auditor);
        context.budget.revise(Share::spent(account.spent()), life.share());
        let deal = Self::new(agreed, life, context, seller);
        deal.raise(Event::Resumed);
        pending.into_iter().for_each(|placed| deal.resume_order(placed));
        Ok(deal)
    }

    /// The screen still wants its items. Any other order is only asked about, which voids it if it has not run.
    fn resume_order(self: &Arc<Self>, placed: Placed) {
        if !matches!(placed.purpose, Purpose::Screen(_)) {
            return self.inquire_in_background(placed);
        }
        let deal = self.clone();
        self.context.tasks.background(async move {
            let _ = deal.follow(placed, &mut Outlet::unread(), true).await;
        });
    }
}
