//! Following an order through failures, so that it is answered and paid once, or not at all.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use earnest_escrow::method::{Code, Payment};
use earnest_harness::delivery::Unpriced;
use earnest_llm::headers::SHOULD_RETRY;
use earnest_service::Backoff;
use earnest_signed::Inquiry;

use super::{
    Deal,
    receive::{Received, receive},
};
use crate::{
    books::Placed,
    counterparty::Undelivered,
    error::{Error, SellerError, Stop},
    life::{Event, Stage},
    reply::Outlet,
};

/// How long a caller waits for a seller that cannot be reached.
const PATIENCE: Duration = Duration::from_secs(10);

/// How long a caller waits for an order that the seller says is running.
const RUNNING_PATIENCE: Duration = Duration::from_secs(600);

/// How often an audited deal runs an order again after an upstream's passing error, as the SDKs would.
const UPSTREAM_RETRIES: u32 = 2;
const FIRST_RETRY_PAUSE: Duration = Duration::from_millis(500);
const MAX_RETRY_PAUSE: Duration = Duration::from_secs(10);

impl Deal {
    /// Sends the order until it has ended. If the seller will not say how, it stalls: the caller
    /// gets an error, and the question is put again in the background.
    ///
    /// It is `in_doubt` from the start if it may have been sent before a restart.
    pub(super) async fn follow(
        self: &Arc<Self>,
        placed: Placed,
        outlet: &mut Outlet,
        in_doubt: bool,
    ) -> Result<(), Error> {
        let received = match self.send(&placed, outlet, in_doubt).await {
            Ok(received) => received,
            Err(doubt) => match self.inquire(&placed, outlet, doubt, Some(PATIENCE)).await {
                Ok(received) => received,
                Err(error) => {
                    self.stall(&placed).await;
                    self.inquire_in_background(placed);
                    return Err(error);
                }
            },
        };
        self.conclude(&placed, received, outlet).await
    }

    /// Finds out what became of an order that nobody is waiting for, unless the deal is settled first.
    pub(super) fn inquire_in_background(self: &Arc<Self>, placed: Placed) {
        let deal = self.clone();
        self.context.tasks.background(async move {
            let (mut outlet, doubt) = (Outlet::unread(), in_doubt("the order was lost on its way"));
            let inquiries = async {
                let first = deal.inquire(&placed, &mut outlet, doubt.clone(), Some(PATIENCE)).await;
                if first.is_ok() {
                    return first;
                }
                deal.stall(&placed).await;
                deal.inquire(&placed, &mut outlet, doubt, None).await
            };
            let received = tokio::select! {
                received = inquiries => received,
                () = deal.reaches(Stage::Settled) => return,
            };
            if let Ok(received) = received {
                let _ = deal.conclude(&placed, received, &mut outlet).await;
            }
        });
    }

    /// Sends the same order as often as it takes: the seller runs it once, and repeats its result.
    /// An error means that the seller may have run it, and only an inquiry can tell.
    async fn send(
        self: &Arc<Self>,
        placed: &Placed,
        outlet: &mut Outlet,
        mut in_doubt: bool,
    ) -> Result<Received, Error> {
        let (client, started, mut backoff) =
            (&self.seller.client, Instant::now(), Backoff::default());
        let (mut retries, mut retry_pauses) =
            (0, Backoff::between(FIRST_RETRY_PAUSE, MAX_RETRY_PAUSE));
        loop {
            let payment =
                Payment { order: placed.order.clone(), release: self.undelivered_release() };
            let mut received = match client.order(&placed.request.call, &payment).await {
                Ok(response) => receive(&self.agreed.manifest, placed, response, outlet).await,
                Err(Undelivered::Unknown(error)) => Received::Broken(error),
                Err(Undelivered::NotRun(error)) => Received::Unpriced(error),
            };

            let may_pass = match &mut received {
                Received::Sold(..) | Received::Fraud(..) => {
                    // A repeat is answered from the books, with its release unread.
                    if let Some(release) = payment.release.filter(|_| !in_doubt) {
                        self.raise(Event::ReleaseDelivered(release.message.total));
                    }
                    return Ok(received);
                }
                Received::Unbound(failure) => return Err(failure.clone().into()),
                Received::Broken(_) => {
                    in_doubt = true;
                    true
                }
                // The buyer retries in the agent's place, whose own retries would show which orders are real.
                Received::Unpriced(Error::Upstream(unpriced))
                    if self.read(|life| life.auditor().hides_challenges()) =>
                {
                    if retries < UPSTREAM_RETRIES && unpriced.is_passing() && !outlet.has_begun() {
                        tokio::time::sleep(
                            asked_pause(unpriced).unwrap_or(retry_pauses.next_pause()),
                        )
                        .await;
                        retries += 1;
                        continue;
                    }
                    unpriced.headers.insert(0, (SHOULD_RETRY.into(), "false".into()));
                    false
                }
                Received::Unpriced(Error::Seller(SellerError::Refused(refusal))) => {
                    match refusal.code {
                        Code::InvalidChallenge | Code::PaymentExpired => {
                            client.forget_offer().await;
                            true
                        }
                        code => code == Code::RateLimited,
                    }
                }
                Received::Unpriced(error) => matches!(error, Error::Seller(_)),
            };

            // Once part of an answer is out, a second run would give another, so none is asked for.
            if !may_pass || outlet.has_begun() || started.elapsed() > PATIENCE {
                return match received {
                    Received::Unpriced(error) | Received::Broken(error) if in_doubt => Err(error),
                    received => Ok(received),
                };
            }
            backoff.wait().await;
        }
    }

    /// Asks until the seller gives the delivery or voids the order. With no patience, for ever.
    async fn inquire(
        self: &Arc<Self>,
        placed: &Placed,
        outlet: &mut Outlet,
        doubt: Error,
        mut patience: Option<Duration>,
    ) -> Result<Received, Error> {
        let inquiry =
            self.sign(Inquiry { deal: self.agreed.id, number: placed.order.message.number });
        let (started, mut backoff) = (Instant::now(), Backoff::default());
        loop {
            let error = match self.seller.client.inquire(&inquiry).await {
                Ok(None) => return Ok(Received::Unpriced(doubt)),
                Ok(Some(response)) => {
                    match receive(&self.agreed.manifest, placed, response, outlet).await {
                        Received::Broken(error) | Received::Unpriced(error) => error,
                        Received::Unbound(failure) => {
                            self.raise(Event::Misbehaved(Stop::from(&failure))).booked().await;
                            return Err(failure.into());
                        }
                        received => return Ok(received),
                    }
                }
                Err(Error::Seller(SellerError::Refused(refusal)))
                    if refusal.code == Code::DealClosed =>
                {
                    self.retire();
                    return Err(in_doubt(format!(
                        "the seller no longer knows this call: {refusal}"
                    )));
                }
                Err(error) if error.refusal_code() == Some(Code::Running) => {
                    patience = patience.and(Some(RUNNING_PATIENCE));
                    in_doubt("the seller says that the call is still running")
                }
                Err(error) => error,
            };
            if patience.is_some_and(|patience| started.elapsed() > patience) {
                return Err(in_doubt(format!("the call's outcome is not known yet: {error}")));
            }
            backoff.wait().await;
        }
    }
}

fn in_doubt(why: impl Into<String>) -> Error {
    SellerError::InDoubt(why.into()).into()
}

/// The pause that an upstream's error asks for, within our own limit.
fn asked_pause(unpriced: &Unpriced) -> Option<Duration> {
    let seconds = unpriced.header("retry-after")?.parse().ok()?;
    Some(Duration::from_secs(seconds).min(MAX_RETRY_PAUSE))
}
