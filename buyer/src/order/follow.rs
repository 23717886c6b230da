//! Seeing an order through failures, so that it is answered and paid once, or not at all.

use std::time::{Duration, Instant};

use earnest_escrow::method::{Code, Payment};
use earnest_harness::delivery::Unpriced;
use earnest_service::Backoff;
use earnest_signed::Inquiry;
use futures_util::FutureExt;

use super::{
    Placed,
    receive::{Received, receive},
};
use crate::{Buyer, Error, Stop, reply::Outlet, seller::Undelivered};

/// How long a caller waits for a seller that cannot be reached.
const PATIENCE: Duration = Duration::from_secs(10);

/// How long a caller waits for an order that the seller says is running.
const RUNNING_PATIENCE: Duration = Duration::from_secs(600);

/// How often an audited deal runs an order again after an upstream's passing error, as the SDKs would.
const UPSTREAM_RETRIES: u32 = 2;
const MAX_RETRY_PAUSE: Duration = Duration::from_secs(10);

impl Buyer {
    /// Sends the order until it has ended. If the seller will not say how, it stalls: the caller
    /// gets an error, and the question is put again in the background.
    pub(crate) async fn follow(&self, placed: Placed, outlet: &mut Outlet) -> Result<(), Error> {
        self.see_through(placed, outlet, false).await
    }

    /// Like [`follow`](Self::follow), for an order that may have been sent before a restart.
    pub(crate) async fn follow_in_doubt(
        &self,
        placed: Placed,
        outlet: &mut Outlet,
    ) -> Result<(), Error> {
        self.see_through(placed, outlet, true).await
    }

    async fn see_through(
        &self,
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
        self.settle(&placed, received, outlet).await
    }

    /// Finds out what became of an order that nobody is waiting for.
    pub(crate) fn inquire_in_background(&self, placed: Placed) {
        let buyer = self.clone();
        self.background(
            placed
                .deal
                .ended
                .clone()
                .run_until_cancelled_owned(async move {
                    let (mut outlet, _unread) = Outlet::new();
                    let doubt = Error::Unreachable("the order was lost on its way".into());
                    let mut received =
                        buyer.inquire(&placed, &mut outlet, doubt.clone(), Some(PATIENCE)).await;
                    if received.is_err() {
                        buyer.stall(&placed).await;
                        received = buyer.inquire(&placed, &mut outlet, doubt, None).await;
                    }
                    if let Ok(received) = received {
                        let _ = buyer.settle(&placed, received, &mut outlet).await;
                    }
                })
                .map(drop),
        );
    }

    /// Sends the same order as often as it takes: the seller runs it once, and repeats its result.
    /// An error means that the seller may have run it, and only an inquiry can tell.
    async fn send(
        &self,
        placed: &Placed,
        outlet: &mut Outlet,
        mut in_doubt: bool,
    ) -> Result<Received, Error> {
        let (started, mut backoff) = (Instant::now(), Backoff::default());
        let mut retries = 0;
        loop {
            let release = self.undelivered_release(&placed.deal);
            let payment = Payment { order: placed.order.clone(), release };
            let mut received = match self.seller.order(&placed.request.call, &payment).await {
                Ok(response) => receive(placed, response, outlet).await,
                Err(Undelivered::Unknown(error)) => Received::Broken(error),
                Err(Undelivered::NotRun(error)) => Received::Unpriced(error),
            };

            let may_pass = match &mut received {
                Received::Sold(..) | Received::Fraud(..) => {
                    // A repeat is answered from the books, with its release unread.
                    if let Some(release) = payment.release.filter(|_| !in_doubt) {
                        placed.deal.ledger().note_delivered(release.message.total);
                    }
                    return Ok(received);
                }
                Received::Unbound(failure) => return Err(failure.clone().into()),
                Received::Broken(_) => {
                    in_doubt = true;
                    true
                }
                // The agent's own retries would tell the seller which orders are real.
                Received::Unpriced(Error::Upstream(unpriced)) if placed.deal.pool.is_some() => {
                    if retries < UPSTREAM_RETRIES && unpriced.is_passing() && !outlet.has_begun() {
                        tokio::time::sleep(retry_pause(unpriced, retries)).await;
                        retries += 1;
                        continue;
                    }
                    unpriced.headers.insert(0, ("x-should-retry".into(), "false".into()));
                    false
                }
                Received::Unpriced(Error::Refused(refusal)) => match refusal.code {
                    Code::InvalidChallenge | Code::PaymentExpired => {
                        self.seller.forget_offer().await;
                        true
                    }
                    code => code == Code::RateLimited,
                },
                Received::Unpriced(error) => matches!(error, Error::Unreachable(_)),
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
        &self,
        placed: &Placed,
        outlet: &mut Outlet,
        doubt: Error,
        mut patience: Option<Duration>,
    ) -> Result<Received, Error> {
        let (deal, number) = (&placed.deal, placed.order.message.number);
        let inquiry =
            self.inputs.signer.sign(deal.manifest.domain(), Inquiry { deal: deal.id, number });
        let (started, mut backoff) = (Instant::now(), Backoff::default());
        loop {
            let error = match self.seller.inquire(&inquiry).await {
                Ok(None) => return Ok(Received::Unpriced(doubt)),
                Ok(Some(response)) => match receive(placed, response, outlet).await {
                    Received::Broken(error) | Received::Unpriced(error) => error,
                    Received::Unbound(failure) => {
                        self.stop(deal, Stop::from(&failure)).await;
                        return Err(failure.into());
                    }
                    received => return Ok(received),
                },
                Err(Error::Refused(refusal)) if refusal.code == Code::DealClosed => {
                    self.retire(deal);
                    return Err(Error::Unreachable(format!(
                        "the seller no longer knows this call: {refusal}"
                    )));
                }
                Err(Error::Refused(refusal)) if refusal.code == Code::Running => {
                    patience = patience.and(Some(RUNNING_PATIENCE));
                    Error::Unreachable("the seller says that the call is still running".into())
                }
                Err(error) => error,
            };
            if patience.is_some_and(|patience| started.elapsed() > patience) {
                return Err(Error::Unreachable(format!(
                    "the call's outcome is not known yet: {error}"
                )));
            }
            backoff.wait().await;
        }
    }
}

fn retry_pause(unpriced: &Unpriced, retries: u32) -> Duration {
    let asked = unpriced
        .header("retry-after")
        .and_then(|seconds| seconds.parse().ok())
        .map(Duration::from_secs);
    asked.unwrap_or(Duration::from_millis(500 << retries)).min(MAX_RETRY_PAUSE)
}
