//! One order: room for it, its signature, and its place in the books.

mod follow;
mod receive;
mod settle;

use earnest_evidence::{item::Item, pool};
use earnest_money::Usd;
use earnest_service::unix_time;
use earnest_signed::{B256, Order, Release, Signed};

use crate::{
    Buyer, Error, ReceiptId,
    deal::{Deal, Ledger, ORDER_SECONDS, Room},
    reply::Outlet,
    request::Priced,
};

/// Why an order is placed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Purpose {
    Request,
    Calibration,
    /// The item at this position from the front of the schedule.
    Screen(u32),
    /// The item at this position from the back.
    Audit(u32),
}

/// What to reserve room for. An item is drawn only once it has room, so that none is skipped.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Wanted {
    Call(Purpose),
    Screen,
    Audit,
}

/// Room for one order, which must now be placed.
#[must_use]
pub(crate) struct Ticket {
    number: u64,
    purpose: Purpose,
    max_price: u64,
    acknowledgement: (u64, u64),
}

/// An order that is in the books.
#[derive(Clone)]
pub(crate) struct Placed {
    pub(crate) deal: Deal,
    pub(crate) order: Signed<Order>,
    pub(crate) purpose: Purpose,
    pub(crate) request: Priced,
}

/// What stands between an order and its room.
enum Obstacle {
    Deposit,
    Cap,
    Failed(Error),
}

impl Placed {
    pub(crate) fn id(&self) -> ReceiptId {
        ReceiptId { deal: self.deal.id, number: self.order.message.number }
    }
}

impl Deal {
    /// The item that an order for `purpose` asks, and its index.
    pub(crate) fn item(&self, purpose: Purpose) -> Option<(&Item, u32)> {
        let index = self.trial()?.index(purpose)?;
        Some((self.pool.as_ref()?.item(index)?, index))
    }
}

impl Buyer {
    /// Waits until the budget, the deposit and the tranche cap all have room.
    pub(crate) async fn reserve(
        &self,
        deal: &Deal,
        wanted: Wanted,
        max_price: u64,
    ) -> Result<Ticket, Error> {
        loop {
            match self.until(|| self.try_reserve(deal, wanted, max_price).transpose()).await {
                Ok(ticket) => return Ok(ticket),
                Err(Obstacle::Failed(error)) => return Err(error),
                Err(Obstacle::Deposit) => self.top_up(deal, max_price).await?,
                Err(Obstacle::Cap) => {
                    let held = deal.ledger().held();
                    // With little held, it is only that the agent's requests have grown.
                    if held > deal.terms().trancheCap / 2 && self.config.audit.challenge_rate.0 > 0
                    {
                        self.abandon(deal, &format!("{} was held", Usd(held))).await;
                    }
                    self.retire(deal);
                    return Err(Error::DealOver);
                }
            }
        }
    }

    /// `None` if there may be room once another order has ended.
    fn try_reserve(
        &self,
        deal: &Deal,
        wanted: Wanted,
        max_price: u64,
    ) -> Result<Option<Ticket>, Obstacle> {
        self.check_not_stopped().map_err(Obstacle::Failed)?;
        // Asked first, since a ledger is never locked while another is.
        let others_may_end = self.lanes.has_live_orders();
        self.purse.afford(max_price).map_err(Obstacle::Failed)?;

        let mut ledger = deal.ledger();
        if !deal.takes_orders() || ledger.items_left() == Some(0) {
            self.retire(deal);
            return Err(Obstacle::Failed(Error::DealOver));
        }
        match ledger.room(max_price, deal.terms().trancheCap) {
            Room::Busy => return Ok(None),
            Room::Full => return Err(Obstacle::Cap),
            Room::NoDeposit if others_may_end && self.purse.is_short_of(max_price) => {
                return Ok(None);
            }
            Room::NoDeposit => return Err(Obstacle::Deposit),
            Room::Free => {}
        }
        match self.purse.reserve(max_price) {
            Ok(()) => Ok(Some(ticket(&mut ledger, wanted, max_price))),
            Err(_) if others_may_end || ledger.has_live_orders() => Ok(None),
            Err(error) => Err(Obstacle::Failed(error)),
        }
    }

    /// Frees room that will not be used. Its number is acknowledged with no price, like any void one.
    pub(crate) fn give_back(&self, deal: &Deal, ticket: Ticket) {
        let reserved = deal.ledger().settle(ticket.number, 0);
        self.purse.settle(reserved.unwrap_or(0), 0);
        self.changed.notify_waiters();
    }

    /// Draws an item, orders it and grades it. An item that gets no answer is no error.
    pub(crate) async fn challenge(
        &self,
        deal: &Deal,
        wanted: Wanted,
        max_price: u64,
    ) -> Result<(), Error> {
        let ticket = self.reserve(deal, wanted, max_price).await?;
        let (item, _) = deal.item(ticket.purpose).expect("an item is drawn only while one is left");
        let request = Priced::new(&deal.manifest, item.call.clone())
            .expect("every item was priced for the terms");
        let (mut outlet, _unread) = Outlet::new();
        match self.place(deal, ticket, request, 0, &mut outlet).await {
            Err(Error::Upstream(_) | Error::Unverified(_) | Error::Unreachable(_)) => Ok(()),
            result => result,
        }
    }

    /// Signs the order, books it, and follows it until it has ended or stalled.
    pub(crate) async fn place(
        &self,
        deal: &Deal,
        Ticket { number, purpose, max_price, acknowledgement }: Ticket,
        request: Priced,
        retry: u32,
        outlet: &mut Outlet,
    ) -> Result<(), Error> {
        let order = Order {
            deal: deal.id,
            buyer: self.inputs.signer.address(),
            number,
            nonce: deal.item(purpose).map_or_else(
                || B256::new(rand::random()),
                |(item, index)| pool::nonce(item, index),
            ),
            manifest: deal.manifest.digest(),
            request: request.digest,
            maxPrice: max_price,
            deadline: (unix_time() + ORDER_SECONDS).min(deal.terms().expiry),
            settledThrough: acknowledgement.0,
            settledTotal: acknowledgement.1,
        };
        let order = self.inputs.signer.sign(deal.manifest.domain(), order);
        let placed = Placed { deal: deal.clone(), order, purpose, request };
        if let Err(error) = self.books.add_order(&placed, retry).await {
            self.enter(&placed, 0, earnest_evidence::audit::Outcome::Missing).await;
            return Err(error.into());
        }
        self.follow(placed, outlet).await
    }

    /// The signed release, unless the seller is known to have it.
    pub(crate) fn undelivered_release(&self, deal: &Deal) -> Option<Signed<Release>> {
        let mut ledger = deal.ledger();
        let total = ledger.released;
        if total <= ledger.release_delivered {
            return None;
        }
        ledger.release.take_if(|release| release.message.total != total);
        let sign =
            || self.inputs.signer.sign(deal.manifest.domain(), Release { deal: deal.id, total });
        Some(ledger.release.get_or_insert_with(sign).clone())
    }
}

fn ticket(ledger: &mut Ledger, wanted: Wanted, max_price: u64) -> Ticket {
    let purpose = match (wanted, &mut ledger.scores) {
        (Wanted::Call(purpose), _) => purpose,
        (Wanted::Screen, Some(scores)) => scores.draw_for_screen(),
        (Wanted::Audit, Some(scores)) => scores.draw_for_audit(),
        (_, None) => unreachable!("items are wanted only once the trial has begun"),
    };
    let acknowledgement = ledger.acknowledgement();
    Ticket { number: ledger.begin(max_price), purpose, max_price, acknowledgement }
}
