//! An agent's request, from its price to its order.

use std::{collections::HashMap, time::Duration};

use earnest_escrow::method::Code;
use earnest_evidence::audit::MILLION;
use earnest_harness::{Manifest, Unserved, verify};
use earnest_llm::{Call, headers::belongs_to_an_api, with_stream_usage};
use earnest_money::{Quote, Usd};
use earnest_signed::B256;
use parking_lot::Mutex;
use rand::RngExt;

use crate::{
    Buyer, Error, Reply,
    books::Earlier,
    deal::Deal,
    order::{Purpose, Wanted},
    reply::Outlet,
};

/// How many deals one request may be offered to, when each ends before taking it.
const DEALS_PER_REQUEST: usize = 3;

/// A call as it will be sent, and its price.
#[derive(Clone, Debug)]
pub(crate) struct Priced {
    pub(crate) call: Call,
    pub(crate) digest: B256,
    pub(crate) quote: Quote,
    /// The digest of the manifest that gave the quote.
    manifest: B256,
    /// Whether the call now asks for usage that its sender did not.
    is_edited: bool,
}

/// Tries that have placed no order, by request and retry number. The next try of one must not be
/// given the answer of some earlier, identical call.
#[derive(Default)]
pub(crate) struct Unordered(Mutex<HashMap<(B256, u32), u32>>);

impl Unordered {
    const LIMIT: usize = 100_000;

    fn add(&self, request: B256, retry: u32) {
        let mut tries = self.0.lock();
        if tries.len() >= Self::LIMIT {
            tries.clear();
        }
        *tries.entry((request, retry)).or_default() += 1;
    }

    fn take(&self, request: B256, retry: u32) -> bool {
        let mut tries = self.0.lock();
        let Some(count) = tries.remove(&(request, retry)) else { return false };
        tries.extend((count > 1).then_some(((request, retry), count - 1)));
        true
    }
}

impl Priced {
    /// Makes the one edit that a buyer ever makes: it asks for usage where the price needs it.
    pub(crate) fn new(manifest: &Manifest, mut call: Call) -> Result<Self, Unserved> {
        let mut quote = manifest.quote(&call);
        let is_edited = matches!(quote, Err(Unserved::NoPrice(earnest_money::NoPrice::NoUsage)));
        if is_edited {
            call.body = with_stream_usage(&call.body)?;
            quote = manifest.quote(&call);
        }
        Ok(Self {
            quote: quote?,
            digest: call.digest(),
            call,
            manifest: manifest.digest(),
            is_edited,
        })
    }
}

impl Buyer {
    /// Like [`buy`](Self::buy), for an SDK's `retry`th repeat of a call. If an earlier try was
    /// ordered, this gives that order's answer and costs nothing more.
    pub fn buy_again(&self, call: Call, retry: u32) -> Reply {
        let (mut outlet, reply) = Outlet::new();
        let buyer = self.clone();
        self.orders.spawn(async move {
            if let Err(error) = buyer.answer(call, retry, &mut outlet).await {
                outlet.fail(error);
            }
        });
        reply
    }

    /// Starts on a deal for requests like `sample`, so that the first of them need not wait.
    /// The [`status`](Self::status) shows how it goes.
    pub async fn prepare(&self, sample: Call) -> Result<(), Error> {
        self.seek_deal(&self.price(sample).await?).await.map(drop)
    }

    async fn answer(&self, call: Call, retry: u32, outlet: &mut Outlet) -> Result<(), Error> {
        let mut request = self.price(call.clone()).await?;
        outlet.hides_usage = request.is_edited;
        if retry > 0
            && !self.unordered.take(request.digest, retry - 1)
            && self.rejoin(&request, retry, outlet).await?
        {
            return Ok(());
        }

        self.unordered.add(request.digest, retry);
        let wait = self.config.wait_seconds;
        for _ in 0..DEALS_PER_REQUEST {
            let deal =
                tokio::time::timeout(Duration::from_secs(wait), self.deal_for(&request)).await;
            let deal = match deal.map_err(|_| Error::NotReady(wait))? {
                Err(Error::DealOver) => continue,
                deal => deal?,
            };
            // A new deal may be under a newer manifest, and only its price is due.
            if request.manifest != deal.manifest.digest() {
                request = self.price_under(&deal.manifest, call.clone())?;
            }
            outlet.hides_usage = request.is_edited;
            match self.order_request(&deal, &request, retry, outlet).await {
                Err(Error::DealOver) => {}
                Err(Error::Refused(refusal))
                    if matches!(
                        refusal.code,
                        Code::DealClosed | Code::Conflict | Code::PaymentInsufficient
                    ) =>
                {
                    self.seller.forget_offer().await;
                    self.abandon(&deal, &format!("the seller refused an order: {refusal}")).await;
                }
                result => return result,
            }
            request = self.price(call.clone()).await?;
        }
        Err(Error::DealOver)
    }

    async fn price(&self, call: Call) -> Result<Priced, Error> {
        self.price_under(&self.seller.offer().await?.manifest, call)
    }

    pub(crate) fn price_under(&self, manifest: &Manifest, mut call: Call) -> Result<Priced, Error> {
        // Or a seller could list a header that changes with each request, and so tell which are real.
        if self.config.audit.enabled && call.api().is_some() {
            call.headers.retain(|name, _| belongs_to_an_api(name));
        }
        let request = Priced::new(manifest, call)?;
        self.check_ceiling(request.quote.worst_case)?;
        Ok(request)
    }

    pub(crate) fn check_ceiling(&self, worst_case: u64) -> Result<(), Error> {
        let (worst_case, ceiling) = (Usd(worst_case), self.config.ceiling);
        if worst_case > ceiling { Err(Error::Ceiling { worst_case, ceiling }) } else { Ok(()) }
    }

    /// Before each order a fresh coin decides whether a challenge goes ahead of the request. So
    /// every order is a challenge with the same chance, whenever it comes and whatever came before,
    /// and the deal never has more orders in flight than the agent has calls.
    async fn order_request(
        &self,
        deal: &Deal,
        request: &Priced,
        retry: u32,
        outlet: &mut Outlet,
    ) -> Result<(), Error> {
        let max_price = deal.max_price_for(&request.quote, self.config.ceiling.0);
        let rate = self.config.audit.challenge_rate.0;
        while deal.trial().is_some() && rand::rng().random_ratio(rate, rate + MILLION) {
            self.challenge(deal, Wanted::Audit, max_price).await?;
            self.compare_shape(deal, request);
        }
        let ticket = self.reserve(deal, Wanted::Call(Purpose::Request), max_price).await?;
        // Asked after the last wait: an SDK that gave up has tried again, and both would be bought.
        if outlet.is_abandoned() {
            self.give_back(deal, ticket);
            return Ok(());
        }
        self.unordered.take(request.digest, retry);
        self.place(deal, ticket, request.clone(), retry, outlet).await
    }

    /// Answers a retry from the order that an earlier try placed. False if there is none to use.
    async fn rejoin(
        &self,
        Priced { call, digest, .. }: &Priced,
        retry: u32,
        outlet: &mut Outlet,
    ) -> Result<bool, Error> {
        let Some(id) = self.books.claim_earlier(*digest, retry).await? else {
            return Ok(false);
        };
        loop {
            let changed = self.changed.notified();
            match self.books.earlier(id).await? {
                Earlier::Pending
                    if self
                        .lanes
                        .deal(id.deal)
                        .is_some_and(|deal| deal.ledger().is_live(id.number)) =>
                {
                    changed.await;
                }
                // Ordering again could pay twice.
                Earlier::Pending => {
                    return Err(Error::Unreachable(
                        "the seller has not yet said what became of this call".into(),
                    ));
                }
                Earlier::Unanswered => return Ok(false),
                Earlier::Verified => break,
            }
        }
        let Some((manifest, purchase)) = self.books.purchase(id, self.escrow.domain()).await?
        else {
            return Ok(false);
        };
        outlet.finish(verify(&manifest, &purchase)?.answer(), call.api(), id);
        Ok(true)
    }
}
