//! What the fuzz targets share.
//!
//! A fuzzer cannot forge an AEAD tag. So its input is a script of plaintext records, which the
//! target encrypts.

#[path = "../../leg/tests/leg/vector.rs"]
mod vector;

use std::sync::LazyLock;

use bytes::BytesMut;
use earnest_leg::record::{Cipher, Records, Secret, Suite};

pub use self::vector::Vector;

/// The step is the client's, not the server's.
pub const CLIENT: u8 = 1;
/// The step's content goes out as it is, not in an encrypted record.
pub const RAW: u8 = 2;
/// After the step, its side moves to the next secret.
pub const UPDATE: u8 = 4;
/// After the step, its side starts its first secret afresh.
pub const RESTART: u8 = 8;

/// The PING that the `exchange` target expects to be echoed.
pub const PING: [u8; 8] = *b"the ping";

/// One record of a script: flags, a content type, a two-byte length and the content.
#[derive(Clone, Copy)]
pub struct ScriptedRecord<'a> {
    /// Any of [`CLIENT`], [`RAW`], [`UPDATE`] and [`RESTART`].
    pub flags: u8,
    /// The content type.
    pub kind: u8,
    /// The content.
    pub content: &'a [u8],
}

impl ScriptedRecord<'_> {
    /// The step as a script holds it.
    pub fn to_bytes(self) -> Vec<u8> {
        [&[self.flags, self.kind][..], &(self.content.len() as u16).to_be_bytes(), self.content]
            .concat()
    }
}

/// Reads any bytes as a script.
pub fn steps(mut script: &[u8]) -> Vec<ScriptedRecord<'_>> {
    let mut steps = Vec::new();
    while let &[flags, kind, high, low, ref rest @ ..] = script {
        let content;
        (content, script) = rest
            .split_at(usize::from(u16::from_be_bytes([high, low])).min(rest.len()).min(1 << 14));
        steps.push(ScriptedRecord { flags, kind, content });
    }
    steps
}

/// The records that one side sends for these steps. `side` is [`CLIENT`] or zero.
pub fn records(steps: &[ScriptedRecord], side: u8, first: &Secret) -> Records {
    let (mut out, mut secret, mut cipher): (_, _, Cipher) =
        (BytesMut::new(), first.clone(), first.cipher());
    for step in steps.iter().filter(|step| step.flags & CLIENT == side) {
        if step.flags & RAW == 0 {
            cipher.encrypt(step.kind, &[step.content], &mut out);
        } else {
            out.extend_from_slice(step.content);
        }
        if step.flags & (UPDATE | RESTART) != 0 {
            secret = if step.flags & RESTART == 0 { secret.next() } else { first.clone() };
            cipher = secret.cipher();
        }
    }
    out.freeze().into()
}

/// A vector's suite, which is the one under which its server's handshake decrypts.
pub fn suite(vector: &Vector) -> Suite {
    let decrypts = |suite: &Suite| {
        let Some(secret) = Secret::new(*suite, &vector.leg.opening.server_handshake) else {
            return false;
        };
        Records::from(vector.leg.server.clone())
            .any(|record| secret.cipher().decrypt(&record).is_some())
    };
    Suite::ALL.into_iter().find(decrypts).unwrap()
}

/// The vectors, each with its suite. An input's first byte picks the one whose keys and request it
/// uses.
pub fn pick(input: &[u8]) -> Option<(&'static Vector, Suite, Vec<ScriptedRecord<'_>>)> {
    static VECTORS: LazyLock<Vec<(Suite, Vector)>> = LazyLock::new(|| {
        Vector::all().into_iter().map(|vector| (suite(&vector), vector)).collect()
    });
    let (&which, script) = input.split_first()?;
    let (suite, vector) = VECTORS.get(usize::from(which))?;
    Some((vector, *suite, steps(script)))
}
