//! A request's body that must keep coming.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::BoxError;
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use tokio::time::{Instant, Sleep, sleep_until};

/// The bytes that earn a body one more second.
const MIN_RATE: u32 = 16 << 10;

/// Fails once it has taken longer than its first allowance and what its bytes have earned.
pub(crate) struct Paced {
    body: Incoming,
    allowed: Duration,
    /// When it was first waited for, and its timer. A body that came with its head needs neither.
    waiting: Option<(Instant, Pin<Box<Sleep>>)>,
}

impl Paced {
    pub(crate) fn new(body: Incoming, allowed: Duration) -> Self {
        Self { body, allowed, waiting: None }
    }
}

impl Body for Paced {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Self { body, allowed, waiting } = self.get_mut();
        if let Poll::Ready(frame) = Pin::new(body).poll_frame(context) {
            let frame = frame.transpose()?;
            let length = frame.as_ref().and_then(Frame::data_ref).map_or(0, Bytes::len);
            *allowed += Duration::from_secs(length as u64) / MIN_RATE;
            return Poll::Ready(frame.map(Ok));
        }
        let (since, timer) = waiting.get_or_insert_with(|| {
            let now = Instant::now();
            (now, Box::pin(sleep_until(now)))
        });
        timer.as_mut().reset(*since + *allowed);
        ready!(timer.as_mut().poll(context));
        let slow = io::Error::new(io::ErrorKind::TimedOut, "the body is arriving too slowly");
        Poll::Ready(Some(Err(slow.into())))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
