//! The link's messages. Each is a type byte, a four-byte length and a payload.

use std::io;

use bytes::{Buf, BufMut, Bytes, BytesMut};

use crate::{SignedSeal, codec::Cursor};

/// The most ciphertext that one message carries.
pub const MAX_DATA: usize = 256 << 10;
const MAX_PAYLOAD: usize = MAX_DATA + 1024;
const HEADER: usize = 5;

pub(super) const HELLO: u8 = 1;
const DIAL: u8 = 2;
pub(super) const DATA: u8 = 3;
const START_SEALING: u8 = 4;
const HANG_UP: u8 = 5;
const SEALED: u8 = 6;
const CLOSED: u8 = 7;

/// A message on a link.
#[derive(Clone, PartialEq, Eq)]
pub enum Message {
    /// From the prover, first and once: its access token.
    Hello(Bytes),
    /// From the prover: connect to this host. Each `Dial` is ended by exactly one `Closed`.
    Dial {
        /// A name or address on the notary's list.
        host: String,
        /// The port.
        port: u16,
    },
    /// From either side: ciphertext. The notary sends only whole TLS records.
    Data(Bytes),
    /// From the prover: seal whatever the server sends from now on.
    StartSealing,
    /// From the prover: close the upstream connection, if it is still open.
    HangUp,
    /// From the notary: ciphertext, with a seal over everything up to its end.
    Sealed(Box<SignedSeal>, Bytes),
    /// From the notary: the upstream connection is over, or was never made.
    Closed {
        /// Why.
        reason: Closure,
        /// How many of the prover's bytes the server may have received.
        forwarded: u64,
    },
}

/// Why a notary ended or refused an upstream connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Closure {
    #[error("the prover hung up")]
    HungUp = 0,
    #[error("the upstream closed the connection")]
    UpstreamClosed = 1,
    #[error("the notary does not accept this access token")]
    BadToken = 2,
    #[error("the notary does not list this host and port; ask its operator to add them")]
    HostNotListed = 3,
    #[error("the host has a private address, and the notary does not list it as local")]
    PrivateAddress = 4,
    #[error("the host's name does not resolve")]
    Unresolved = 5,
    #[error("the host does not accept connections on this port")]
    Unreachable = 6,
    #[error("the notary is at its limit of connections")]
    Busy = 7,
    #[error("the connection passed the notary's limit of bytes")]
    TooManyBytes = 8,
    #[error("the connection passed the notary's limit of idle time")]
    Idle = 9,
    #[error("the connection passed the notary's limit of total time")]
    TooOld = 10,
    #[error("the upstream does not speak TLS on this port")]
    NotTls = 11,
    #[error("the notary is shutting down")]
    Stopping = 12,
}

impl Closure {
    fn from_code(code: u8) -> Option<Self> {
        use Closure::*;
        let all = [
            HungUp,
            UpstreamClosed,
            BadToken,
            HostNotListed,
            PrivateAddress,
            Unresolved,
            Unreachable,
            Busy,
            TooManyBytes,
            Idle,
            TooOld,
            NotTls,
            Stopping,
        ];
        all.into_iter().find(|&closure| closure as u8 == code)
    }
}

impl Message {
    /// Appends the message to `out`.
    pub fn encode(&self, out: &mut BytesMut) {
        match self {
            Self::Hello(token) => put(out, HELLO, &[token]),
            Self::Dial { host, port } => put(out, DIAL, &[&port.to_be_bytes(), host.as_bytes()]),
            Self::Data(data) => put(out, DATA, &[data]),
            Self::StartSealing => put(out, START_SEALING, &[]),
            Self::HangUp => put(out, HANG_UP, &[]),
            Self::Sealed(seal, data) => {
                let seal = seal.to_bytes();
                put(out, SEALED, &[&(seal.len() as u32).to_be_bytes(), &seal, data]);
            }
            Self::Closed { reason, forwarded } => {
                put(out, CLOSED, &[&[*reason as u8], &forwarded.to_be_bytes()])
            }
        }
    }

    /// Takes a message off the front of `input`, if all of it is there.
    pub fn decode(input: &mut BytesMut) -> io::Result<Option<Self>> {
        let malformed = || io::Error::new(io::ErrorKind::InvalidData, "malformed link message");
        let Some((kind, length)) = header(input) else { return Ok(None) };
        if length > MAX_PAYLOAD {
            return Err(malformed());
        }
        if input.len() < HEADER + length {
            return Ok(None);
        }
        input.advance(HEADER);
        Self::parse(kind, &input.split_to(length).freeze()).ok_or_else(malformed).map(Some)
    }

    /// How many more bytes the message at the front of `input` needs, as far as is known.
    pub(super) fn missing(input: &[u8]) -> usize {
        header(input).map_or(0, |(_, length)| (HEADER + length).saturating_sub(input.len()))
    }

    fn parse(kind: u8, payload: &Bytes) -> Option<Self> {
        let mut cursor = Cursor(payload);
        match kind {
            HELLO => Some(Self::Hello(payload.clone())),
            DIAL => Some(Self::Dial {
                port: cursor.u16()?,
                host: str::from_utf8(cursor.0).ok()?.to_owned(),
            }),
            DATA => Some(Self::Data(payload.clone())),
            START_SEALING => cursor.end().map(|()| Self::StartSealing),
            HANG_UP => cursor.end().map(|()| Self::HangUp),
            SEALED => Some(Self::Sealed(
                SignedSeal::from_bytes(cursor.field(4)?).ok()?.into(),
                payload.slice_ref(cursor.0),
            )),
            CLOSED => {
                let closed = Self::Closed {
                    reason: Closure::from_code(cursor.u8()?)?,
                    forwarded: cursor.u64()?,
                };
                cursor.end().map(|()| closed)
            }
            _ => None,
        }
    }
}

fn header(input: &[u8]) -> Option<(u8, usize)> {
    let mut cursor = Cursor(input);
    cursor.u8().zip(cursor.length(4))
}

pub(super) fn put(out: &mut BytesMut, kind: u8, parts: &[&[u8]]) {
    let length: usize = parts.iter().map(|part| part.len()).sum();
    out.reserve(HEADER + length);
    out.put_u8(kind);
    out.put_u32(length as u32);
    parts.iter().for_each(|part| out.put_slice(part));
}
