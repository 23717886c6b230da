//! Frames as bytes.
//!
//! A frame is a kind byte, a big-endian `u32` length and that many bytes of fields, each behind its
//! own `u32` length. Ciphertext travels as it is; only the last frame and nested purchases are JSON.

use std::borrow::Borrow;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use earnest_leg::{Burst, Opening, SignedSeal};
use serde::Serialize;

use super::{DeliveryStep, Frame, MAX_DELIVERY_BYTES, Malformed};

const HEADER_BYTES: usize = 5;

const OPEN: u8 = 1;
const BURST: u8 = 2;
const RECEIPT: u8 = 3;
const UNPRICED: u8 = 4;
const PURCHASE: u8 = 5;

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

impl Frame {
    fn encode(&self, out: &mut Encoder) {
        let text = |node: &String| Bytes::from(node.clone());
        match self {
            Self::Step(DeliveryStep::Open(node, opening)) => {
                out.put(OPEN, [text(node), opening.to_bytes().into()]);
            }
            Self::Step(DeliveryStep::Burst(node, burst)) => {
                let Burst { client, server, seal } = &**burst;
                out.put(
                    BURST,
                    [text(node), client.clone(), server.clone(), seal.to_bytes().into()],
                );
            }
            Self::Step(DeliveryStep::Purchase(node, nested)) => {
                out.put(PURCHASE, [text(node), json(nested)])
            }
            Self::Receipt(receipt) => out.put(RECEIPT, [json(receipt)]),
            Self::Unpriced(unpriced) => out.put(UNPRICED, [json(unpriced)]),
        }
    }

    fn decode(kind: u8, mut fields: Bytes) -> Option<Self> {
        let mut field = || {
            let length = fields.try_get_u32().ok()? as usize;
            (length <= fields.len()).then(|| fields.split_to(length))
        };
        let node = |field: Bytes| String::from_utf8(field.into()).ok();
        let frame = match kind {
            OPEN => Self::Step(DeliveryStep::Open(
                node(field()?)?,
                Opening::from_bytes(&field()?).ok()?.into(),
            )),
            BURST => {
                let (node, client, server) = (node(field()?)?, field()?, field()?);
                let seal = SignedSeal::from_bytes(&field()?).ok()?;
                Self::Step(DeliveryStep::Burst(node, Burst { client, server, seal }.into()))
            }
            RECEIPT => Self::Receipt(serde_json::from_slice(&field()?).ok()?),
            UNPRICED => Self::Unpriced(serde_json::from_slice(&field()?).ok()?),
            PURCHASE => Self::Step(DeliveryStep::Purchase(
                node(field()?)?,
                serde_json::from_slice(&field()?).ok()?,
            )),
            _ => return None,
        };
        fields.is_empty().then_some(frame)
    }
}

fn json(value: &impl Serialize) -> Bytes {
    serde_json::to_vec(value).expect("frames have only string keys").into()
}
