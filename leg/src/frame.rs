//! HTTP/2 framing (RFC 9113), and the fixed frames that every prover sends.

use sha2::{Digest, Sha256};

use crate::record::{MAX_PLAINTEXT, Secret};

pub const DATA: u8 = 0;
pub const HEADERS: u8 = 1;
pub const RST_STREAM: u8 = 3;
pub const SETTINGS: u8 = 4;
pub const PUSH_PROMISE: u8 = 5;
pub const PING: u8 = 6;
pub const GOAWAY: u8 = 7;
pub const WINDOW_UPDATE: u8 = 8;
pub const CONTINUATION: u8 = 9;

pub const END_STREAM: u8 = 0x01;
pub const ACK: u8 = 0x01;
pub const END_HEADERS: u8 = 0x04;
pub const PADDED: u8 = 0x08;
pub const PRIORITY: u8 = 0x20;

pub const HEADER: usize = 9;
/// The stream of the one request.
pub const STREAM: u32 = 1;
/// The most body that fits one frame in one record.
pub const MAX_DATA: usize = MAX_PLAINTEXT - HEADER;
/// How much the preface lets the server send. The client never grants more: an increment would be
/// free bytes.
pub const RECEIVE_WINDOW: usize = 1 << 30;

/// The magic, then SETTINGS with push off and a 1 GiB stream window, then the same window for the
/// connection.
pub const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\
    \0\0\x0c\x04\0\0\0\0\0\
    \0\x02\0\0\0\0\
    \0\x04\x40\0\0\0\
    \0\0\x04\x08\0\0\0\0\0\
    \x3f\xff\0\x01";
pub const SETTINGS_ACK: [u8; HEADER] = header(0, SETTINGS, ACK, 0);
pub const PING_HEADER: [u8; HEADER] = header(8, PING, 0, 0);
pub const PING_ACK_HEADER: [u8; HEADER] = header(8, PING, ACK, 0);

pub type PingPayload = [u8; 8];

pub const fn header(length: usize, kind: u8, flags: u8, stream: u32) -> [u8; HEADER] {
    let [_, l0, l1, l2] = (length as u32).to_be_bytes();
    let [s0, s1, s2, s3] = stream.to_be_bytes();
    [l0, l1, l2, kind, flags, s0, s1, s2, s3]
}

pub fn data_header(length: usize, last: bool) -> [u8; HEADER] {
    header(length, DATA, if last { END_STREAM } else { 0 }, STREAM)
}

/// The PING whose echo shows that the server read the body's epoch as the verifier does. It hashes
/// the body so that the body cannot hold a copy of it.
pub fn binding_ping(body_secret: &Secret, body: &[u8]) -> PingPayload {
    let hash = Sha256::new_with_prefix(body_secret.expose()).chain_update(body).finalize();
    std::array::from_fn(|index| hash[index])
}
