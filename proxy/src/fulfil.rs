//! What it takes to run an order, whoever runs it.

use std::{fmt::Display, time::Duration};

use bytes::Bytes;
use earnest_harness::{
    Legs,
    delivery::{self, Frame, Unpriced},
};
use earnest_llm::Call;
use earnest_money::Quote;
use earnest_signed::{B256, Order, Receipt};
use futures_util::future::BoxFuture;
use tokio::sync::mpsc;

/// The longest that one order may run.
pub(crate) const MAX_CALL: Duration = Duration::from_secs(60 * 60);

/// Runs an order that has been admitted.
pub trait Fulfil: Send + Sync + 'static {
    /// Sends the evidence to `sink` as it arrives, and returns the receipt to sign.
    fn fulfil<'a>(&'a self, job: Job, sink: &'a Sink) -> BoxFuture<'a, Result<Sale, Unpriced>>;
}

/// An order to run.
#[derive(Clone, Debug)]
pub struct Job {
    /// The buyer's request.
    pub call: Call,
    /// The manifest's price for it.
    pub quote: Quote,
    /// The order.
    pub order: Order,
    /// The order's digest.
    pub digest: B256,
}

/// An order that has been run.
#[derive(Clone, Debug)]
pub struct Sale {
    /// The evidence.
    pub legs: Legs,
    /// What to sign.
    pub receipt: Receipt,
    /// The ids under which the upstream has stored the reply and its items.
    pub stored: Vec<String>,
}

/// Where an order's frames go. It never blocks, so an order runs to its end whatever the buyer does.
#[derive(Debug)]
pub struct Sink(mpsc::UnboundedSender<Bytes>);

impl Sink {
    /// A sink, and the bytes that it is sent.
    pub fn channel() -> (Self, mpsc::UnboundedReceiver<Bytes>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(sender), receiver)
    }

    /// Sends a frame, unless the buyer has gone.
    pub fn send(&self, frame: &Frame) {
        for piece in delivery::encode([frame]) {
            let _ = self.0.send(piece);
        }
    }
}

/// The seller's own failure, in the shape of the API that was called.
pub(crate) fn unpriced(call: &Call, cause: &dyn Display) -> Unpriced {
    Unpriced::gateway(call.api(), &format!("the seller could not complete the call: {cause}"))
}
