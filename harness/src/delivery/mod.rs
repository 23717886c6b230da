//! The frames in which a seller delivers an order, on the wire and in both sides' books.

mod assembly;
mod codec;
mod reader;
mod unpriced;

use bytes::Bytes;
use earnest_leg::{Burst, Opening};
use earnest_llm::Call;
use earnest_signed::{Order, Receipt, Signed};

pub(crate) use self::assembly::leg_steps;
pub use self::{
    assembly::{Assembly, steps},
    codec::{Decoder, encode},
    reader::{Arrival, DeliveryReader},
    unpriced::Unpriced,
};
use crate::{Nested, Purchase};

/// The media type of a delivery.
pub const CONTENT_TYPE: &str = "application/vnd.earnest.delivery";

/// The longest delivery that is read, all legs together.
pub const MAX_DELIVERY_BYTES: usize = 256 << 20;

/// One step of a delivery.
#[derive(Clone, Debug)]
pub enum Frame {
    /// Evidence for a node.
    Step(DeliveryStep),
    /// The last frame of a sale.
    Receipt(Signed<Receipt>),
    /// The last frame of an order that costs nothing, because it has no answer.
    Unpriced(Unpriced),
}

/// A piece of the evidence.
#[derive(Clone, Debug)]
pub enum DeliveryStep {
    /// The leg's keys, which come before its bursts.
    Open(String, Box<Opening>),
    /// More ciphertext, sealed.
    Burst(String, Box<Burst>),
    /// A nested purchase, whose legs have steps of their own.
    Purchase(String, Box<Nested>),
}

/// Why bytes are not a delivery.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    /// It is longer than [`MAX_DELIVERY_BYTES`].
    #[error("the delivery is longer than {MAX_DELIVERY_BYTES} bytes")]
    TooLong,
    /// A frame does not parse.
    #[error("the delivery has a malformed frame")]
    Frame,
    /// A leg was opened twice, or has bursts and no opening.
    #[error("the delivery's frames for the node {0:?} are out of order")]
    Sequence(String),
    /// It stops before its receipt.
    #[error("the delivery ends before its receipt")]
    Cut,
}

impl Purchase {
    /// The shortest delivery of this purchase, in the pieces that [`encode`] gives.
    pub fn delivery(&self) -> Vec<Bytes> {
        encode(steps(&self.legs).map(Frame::Step).chain([Frame::Receipt(self.receipt.clone())]))
    }

    /// The delivery of a purchase that has passed, for books that hold its call too: each leg is
    /// [folded](earnest_leg::Leg::fold).
    pub fn stored(&self) -> Vec<Bytes> {
        let mut folded = self.clone();
        folded.legs.values_mut().for_each(|leg| *leg = leg.fold(&self.call.body));
        folded.delivery()
    }

    /// Rebuilds a purchase from what [`stored`](Self::stored) gave.
    pub fn from_stored(call: Call, order: Signed<Order>, stored: &[u8]) -> Result<Self, Malformed> {
        let mut purchase = Self::from_delivery(call, order, stored)?;
        for leg in purchase.legs.values_mut() {
            *leg = leg.unfold(&purchase.call.body).ok_or(Malformed::Frame)?;
        }
        Ok(purchase)
    }

    /// Rebuilds a purchase from a delivery that ends in a receipt.
    pub fn from_delivery(
        call: Call,
        order: Signed<Order>,
        delivery: &[u8],
    ) -> Result<Self, Malformed> {
        let (mut decoder, mut assembly) = (Decoder::default(), Assembly::default());
        decoder.extend(delivery);
        loop {
            match decoder.next_frame()? {
                Some(Frame::Step(step)) => assembly.push(&step)?,
                Some(Frame::Receipt(receipt)) => {
                    return Ok(Self { call, order, legs: assembly.into_legs(), receipt });
                }
                Some(Frame::Unpriced(_)) | None => return Err(Malformed::Cut),
            }
        }
    }
}
