//! The frames in which a seller delivers an order, on the wire and in both sides' books.
//!
//! A frame is a kind byte, a big-endian `u32` length and that many bytes of fields, each behind its
//! own `u32` length. Ciphertext travels as it is; only the last frame and nested
//! purchases are JSON.

use std::{borrow::Borrow, collections::BTreeMap};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use earnest_leg::{Burst, Leg, Opening, SignedSeal};
use serde::{Deserialize, Serialize};
use serde_with::{base64::Base64, serde_as};

use crate::{
    Call, Legs, Nested, Purchase, Signed,
    api::Api,
    signed::{Order, Receipt},
};

/// The media type of a delivery.
pub const CONTENT_TYPE: &str = "application/vnd.earnest.delivery";

/// The longest delivery that is read, all legs together.
pub const MAX_DELIVERY_BYTES: usize = 256 << 20;

const HEADER_BYTES: usize = 5;

/// One step of a delivery.
#[derive(Clone, Debug)]
pub enum Frame {
    /// Evidence for a node.
    Step(Step),
    /// The last frame of a sale.
    Receipt(Signed<Receipt>),
    /// The last frame of an order that costs nothing, because it has no answer.
    Unpriced(Unpriced),
}

/// A piece of the evidence.
#[derive(Clone, Debug)]
pub enum Step {
    /// The leg's keys, which come before its bursts.
    Open(String, Box<Opening>),
    /// More ciphertext, sealed.
    Burst(String, Box<Burst>),
    /// A nested purchase, whose legs have steps of their own.
    Purchase(String, Box<Nested>),
}

/// An error, on the seller's word alone.
#[serde_as]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unpriced {
    /// The upstream's status, or the seller's own.
    pub status: u16,
    /// The upstream's headers.
    pub headers: Vec<(String, String)>,
    /// The upstream's body, or the seller's explanation.
    #[serde_as(as = "Base64")]
    pub body: Bytes,
}

impl Unpriced {
    /// The first header of this lower-case name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    /// Whether the error itself says to try again, or not to.
    pub fn should_retry(&self) -> Option<bool> {
        self.header("x-should-retry")?.parse().ok()
    }

    /// Whether the official SDKs would try again.
    pub fn is_passing(&self) -> bool {
        self.should_retry().unwrap_or(matches!(self.status, 408 | 409 | 429 | 500..))
    }

    /// A 502 in the shape of the API that was called.
    pub fn gateway(api: Option<Api>, message: &str) -> Self {
        let body =
            api.unwrap_or(Api::Chat).error_body("upstream_failed", message).to_string().into();
        Self {
            status: 502,
            headers: vec![("content-type".into(), "application/json".into())],
            body,
        }
    }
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

impl Frame {
    fn encode(&self, out: &mut Encoder) {
        let text = |node: &String| Bytes::from(node.clone());
        match self {
            Self::Step(Step::Open(node, opening)) => {
                out.put(1, [text(node), opening.to_bytes().into()])
            }
            Self::Step(Step::Burst(node, burst)) => {
                out.put(
                    2,
                    [
                        text(node),
                        burst.client.clone(),
                        burst.server.clone(),
                        burst.seal.to_bytes().into(),
                    ],
                );
            }
            Self::Step(Step::Purchase(node, nested)) => out.put(5, [text(node), json(nested)]),
            Self::Receipt(receipt) => out.put(3, [json(receipt)]),
            Self::Unpriced(unpriced) => out.put(4, [json(unpriced)]),
        }
    }

    fn decode(kind: u8, mut fields: Bytes) -> Option<Self> {
        let mut field = || {
            let length = fields.try_get_u32().ok()? as usize;
            (length <= fields.len()).then(|| fields.split_to(length))
        };
        let node = |field: Bytes| String::from_utf8(field.into()).ok();
        let frame = match kind {
            1 => {
                Self::Step(Step::Open(node(field()?)?, Opening::from_bytes(&field()?).ok()?.into()))
            }
            2 => {
                let (node, client, server) = (node(field()?)?, field()?, field()?);
                let seal = SignedSeal::from_bytes(&field()?).ok()?;
                Self::Step(Step::Burst(node, Burst { client, server, seal }.into()))
            }
            3 => Self::Receipt(serde_json::from_slice(&field()?).ok()?),
            4 => Self::Unpriced(serde_json::from_slice(&field()?).ok()?),
            5 => {
                Self::Step(Step::Purchase(node(field()?)?, serde_json::from_slice(&field()?).ok()?))
            }
            _ => return None,
        };
        fields.is_empty().then_some(frame)
    }
}

/// The bytes of `frames`, in pieces. A large field is a piece of its own, so that it is not copied.
pub fn encode(frames: impl IntoIterator<Item = impl Borrow<Frame>>) -> Vec<Bytes> {
    let mut out = Encoder::default();
    frames.into_iter().for_each(|frame| frame.borrow().encode(&mut out));
    out.pieces.extend((!out.tail.is_empty()).then(|| out.tail.freeze()));
    out.pieces
}

#[derive(Default)]
struct Encoder {
    pieces: Vec<Bytes>,
    tail: BytesMut,
}

impl Encoder {
    const LARGE_FIELD: usize = 1 << 20;

    fn put<const N: usize>(&mut self, kind: u8, fields: [Bytes; N]) {
        self.tail.put_u8(kind);
        self.tail.put_u32(fields.iter().map(|field| 4 + field.len() as u32).sum());
        for field in fields {
            self.tail.put_u32(field.len() as u32);
            if field.len() < Self::LARGE_FIELD {
                self.tail.put_slice(&field);
            } else {
                self.pieces.extend([self.tail.split().freeze(), field]);
            }
        }
    }
}

/// Cuts a byte stream into frames.
#[derive(Debug, Default)]
pub struct Decoder {
    buffer: BytesMut,
    taken: usize,
}

impl Decoder {
    /// Adds bytes.
    pub fn extend(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// The next frame, once all of it is here.
    pub fn next_frame(&mut self) -> Result<Option<Frame>, Malformed> {
        let Some(mut header) = self.buffer.get(..HEADER_BYTES) else { return Ok(None) };
        let (kind, length) = (header.get_u8(), HEADER_BYTES + header.get_u32() as usize);
        if self.taken + length > MAX_DELIVERY_BYTES {
            return Err(Malformed::TooLong);
        }
        if self.buffer.len() < length {
            self.buffer.reserve(length - self.buffer.len());
            return Ok(None);
        }
        self.taken += length;
        let fields = self.buffer.split_to(length).freeze().slice(HEADER_BYTES..);
        Frame::decode(kind, fields).map(Some).ok_or(Malformed::Frame)
    }
}

/// Joins steps into whole legs, whether or not they are valid.
#[derive(Debug, Default)]
pub struct Assembly {
    legs: BTreeMap<String, Pieces>,
    purchases: BTreeMap<String, Nested>,
}

#[derive(Debug)]
struct Pieces {
    opening: Opening,
    client: Vec<Bytes>,
    server: Vec<u8>,
    seal: Option<SignedSeal>,
}

impl Assembly {
    /// Adds a step.
    pub fn push(&mut self, step: &Step) -> Result<(), Malformed> {
        match step {
            Step::Open(node, opening) if !self.legs.contains_key(node) => {
                let opening = Opening::clone(opening);
                self.legs.insert(
                    node.clone(),
                    Pieces { opening, client: Vec::new(), server: Vec::new(), seal: None },
                );
            }
            Step::Purchase(node, nested) if !self.purchases.contains_key(node) => {
                self.purchases.insert(node.clone(), Nested::clone(nested));
            }
            Step::Open(node, _) | Step::Purchase(node, _) => {
                return Err(Malformed::Sequence(node.clone()));
            }
            Step::Burst(node, burst) => {
                let pieces =
                    self.legs.get_mut(node).ok_or_else(|| Malformed::Sequence(node.clone()))?;
                pieces.client.extend((!burst.client.is_empty()).then(|| burst.client.clone()));
                pieces.server.extend_from_slice(&burst.server);
                pieces.seal = Some(burst.seal.clone());
            }
        }
        Ok(())
    }

    /// The legs so far. One with no burst is left out.
    pub fn into_legs(self) -> Legs {
        let legs =
            self.legs.into_iter().filter_map(|(node, Pieces { opening, client, server, seal })| {
                // The request is most of a large leg, and usually comes in one burst that need not be copied.
                let client =
                    if let [whole] = &client[..] { whole.clone() } else { client.concat().into() };
                Some((node, Leg { opening, client, server: server.into(), seal: seal? }))
            });
        let mut legs: Legs = legs.collect();
        legs.purchases = self.purchases;
        legs
    }
}

/// The steps that deliver whole legs.
pub fn steps(legs: &Legs) -> impl Iterator<Item = Step> {
    let purchases = legs.purchases.iter();
    let purchases = purchases.map(|(node, it)| Step::Purchase(node.clone(), it.clone().into()));
    legs.iter().flat_map(|(node, leg)| leg_steps(node, leg)).chain(purchases)
}

pub(crate) fn leg_steps(node: &str, leg: &Leg) -> [Step; 2] {
    let burst =
        Burst { client: leg.client.clone(), server: leg.server.clone(), seal: leg.seal.clone() };
    [Step::Open(node.into(), leg.opening.clone().into()), Step::Burst(node.into(), burst.into())]
}

impl Purchase {
    /// The shortest delivery of this purchase, in the pieces that [`encode`] gives.
    pub fn delivery(&self) -> Vec<Bytes> {
        encode(steps(&self.legs).map(Frame::Step).chain([Frame::Receipt(self.receipt.clone())]))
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

fn json(value: &impl Serialize) -> Bytes {
    serde_json::to_vec(value).expect("frames have only string keys").into()
}
