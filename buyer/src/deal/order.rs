//! Placing orders: room for each, its signature, and its place in the books.

use std::sync::Arc;

use alloy_sol_types::SolStruct;
use earnest_evidence::generate;
use earnest_harness::Answer;
use earnest_service::unix_time;
use earnest_signed::{B256, Order, Signed};

use super::Deal;
use crate::{
    audit::{Wanted, identity},
    books::Placed,
    error::{Error, SellerError},
    life::{Event, ORDER_SECONDS, Room, Ticket},
    priced::Priced,
    reply::{Outlet, ReceiptId},
};

impl Deal {
    /// Orders an agent's request, after any challenges that the coin puts ahead of it. So the deal
    /// never has more orders in flight than the agent has calls.
    pub(crate) async fn order_request(
        self: &Arc<Self>,
        request: &Priced,
        retry: u32,
        outlet: &mut Outlet,
    ) -> Result<(), Error> {
        let max_price = self.life.lock().max_price(&request.quote, self.context.config.ceiling);
        while self.read(|life| life.auditor().challenges_first(&mut rand::rng())) {
            self.challenge(Wanted::Audit, max_price).await?;
            if self.read(|life| life.auditor().shape().is_some()) {
                self.raise(Event::ChallengedBefore(generate::shape(&request.call)));
            }
        }
        let ticket = self.reserve(Wanted::Request, max_price).await?;
        // An SDK that gave up during the wait has tried again, and both tries would be bought.
        if outlet.is_abandoned() {
            self.raise(Event::Unanswered { number: ticket.number, purpose: ticket.purpose });
            return Ok(());
        }
        self.context.unordered.take(request.digest, retry);
        self.place(ticket, request.clone(), retry, outlet).await
    }

    /// Orders a call of the buyer's own making, with no challenge ahead of it, and waits for all of it.
    pub(crate) async fn buy_whole(
        self: &Arc<Self>,
        wanted: Wanted,
        request: Priced,
    ) -> Result<(Answer, ReceiptId), Error> {
        let ticket = self.reserve(wanted, request.quote.worst_case).await?;
        let (mut outlet, reply) = Outlet::new();
        self.place(ticket, request, 0, &mut outlet).await?;
        reply.whole().await
    }

    /// Draws an item, orders it and grades it. An item that gets no answer is no error.
    pub(super) async fn challenge(
        self: &Arc<Self>,
        wanted: Wanted,
        max_price: u64,
    ) -> Result<(), Error> {
        let ticket = self.reserve(wanted, max_price).await?;
        let challenge = self.read(|life| life.auditor().challenge(ticket.purpose));
        let item = challenge.expect("an item is drawn only while one is left").item;
        let request = Priced::new(&self.agreed.manifest, item.call)
            .expect("every item was priced for the terms");
        match self.place(ticket, request, 0, &mut Outlet::unread()).await {
            Err(refused @ Error::Seller(SellerError::Refused(_))) => Err(refused),
            Err(Error::Seller(_) | Error::Upstream(_) | Error::Unverified(_)) => Ok(()),
            result => result,
        }
    }

    pub(super) fn sign<T: SolStruct>(&self, message: T) -> Signed<T> {
        self.context.inputs.signer.sign(self.agreed.manifest.domain(), message)
    }

    /// Waits until the budget, the deposit and the tranche cap all have room.
    async fn reserve(self: &Arc<Self>, wanted: Wanted, max_price: u64) -> Result<Ticket, Error> {
        let budget = &self.context.budget;
        loop {
            let (changed, revised) = (self.changed.notified(), budget.revised());
            self.seller.record.check_not_stopped()?;
            budget.afford(max_price)?;
            let room = {
                let mut life = self.life.lock();
                let room = life.room(max_price, unix_time());
                if room == Room::Free && budget.reserve(max_price)? {
                    return Ok(life.begin(wanted, max_price));
                }
                room
            };
            match room {
                Room::Busy => changed.await,
                Room::NoDeposit if !budget.would_wait(max_price) => self.top_up(max_price).await?,
                // The budget is taken up by orders that may yet end for less.
                Room::Free | Room::NoDeposit => {
                    tokio::select! { () = changed => {}, () = revised => {} }
                }
                Room::Full | Room::Over => {
                    self.raise(if room == Room::Full { Event::Filled } else { Event::Retired });
                    return Err(Error::DealOver);
                }
            }
        }
    }

    /// Signs the order, books it, and follows it until it has ended or stalled.
    async fn place(
        self: &Arc<Self>,
        Ticket { number, purpose, max_price, acknowledgement }: Ticket,
        request: Priced,
        retry: u32,
        outlet: &mut Outlet,
    ) -> Result<(), Error> {
        let (nonce, digest) = match self.read(|life| life.auditor().challenge(purpose)) {
            Some(challenge) => (challenge.nonce, identity(&challenge.item)),
            None => (B256::new(rand::random()), request.digest),
        };
        let order = self.sign(Order {
            deal: self.agreed.id,
            buyer: self.agreed.terms().buyer,
            number,
            nonce,
            manifest: self.agreed.manifest.digest(),
            request: request.digest,
            maxPrice: max_price,
            deadline: (unix_time() + ORDER_SECONDS).min(self.agreed.terms().expiry),
            settledThrough: acknowledgement.0,
            settledTotal: acknowledgement.1,
        });
        let placed = Placed { order, purpose, request };
        if let Err(error) = self.context.books.add_order(&placed, digest, retry).await {
            self.raise(Event::Unanswered { number, purpose });
            return Err(error.into());
        }
        self.follow(placed, outlet, false).await
    }
}
