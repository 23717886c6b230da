//! The evidence of one call, whole or in bursts.

use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_with::{base64::Base64, hex::Hex, serde_as};
use sha2::{Digest, Sha256};

use crate::{
    Error, Extent, HandshakeFault, SignedSeal,
    codec::{Cursor, put_field},
};

/// A whole call: every byte that the notary relayed, its last seal, and the keys to read them.
#[serde_as]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Leg {
    /// The keys.
    pub opening: Opening,
    /// What the prover sent.
    #[serde_as(as = "Base64")]
    pub client: Bytes,
    /// What the server sent.
    #[serde_as(as = "Base64")]
    pub server: Bytes,
    /// The seal over both.
    pub seal: SignedSeal,
}

impl Leg {
    /// Joins a call's bursts. `None` if there are none.
    pub fn from_bursts(opening: Opening, bursts: &[Burst]) -> Option<Self> {
        let seal = bursts.last()?.seal.clone();
        let client = join(bursts.iter().map(|burst| &burst.client));
        let server = join(bursts.iter().map(|burst| &burst.server));
        Some(Self { opening, client, server, seal })
    }

    /// The whole leg as one burst.
    pub fn to_burst(&self) -> Burst {
        Burst { client: self.client.clone(), server: self.server.clone(), seal: self.seal.clone() }
    }

    /// Commits to the opening, the seal and the ciphertext as it is, whether or not the seal
    /// matches it.
    pub fn digest(&self) -> [u8; 32] {
        digest(&self.opening, &self.seal, Extent::of(&self.client), Extent::of(&self.server))
    }
}

/// Joins `parts`, without a copy in the usual case that only one has any bytes.
pub(crate) fn join<'a>(parts: impl Iterator<Item = &'a Bytes>) -> Bytes {
    let parts: Vec<_> = parts.filter(|part| !part.is_empty()).cloned().collect();
    match &parts[..] {
        [only] => only.clone(),
        parts => parts.concat().into(),
    }
}

pub(crate) fn digest(
    opening: &Opening,
    seal: &SignedSeal,
    client: Extent,
    server: Extent,
) -> [u8; 32] {
    let mut preimage = b"earnest leg v1\0".to_vec();
    put_field(&mut preimage, &opening.to_bytes());
    put_field(&mut preimage, &seal.to_bytes());
    client.put(&mut preimage);
    server.put(&mut preimage);
    Sha256::digest(preimage).into()
}

/// The next part of a call that is still streaming.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Burst {
    /// What the prover has sent since the previous burst.
    pub client: Bytes,
    /// What the server has sent since the previous burst.
    pub server: Bytes,
    /// The seal over everything so far.
    pub seal: SignedSeal,
}

/// The TLS keys that read all of a leg but its credential.
#[serde_as]
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Opening {
    /// The client's handshake traffic secret.
    #[serde_as(as = "Hex")]
    pub client_handshake: Vec<u8>,
    /// The server's handshake traffic secret.
    #[serde_as(as = "Hex")]
    pub server_handshake: Vec<u8>,
    /// The key of the client's first epoch. That epoch's secret stays private: it yields the
    /// credential's key.
    #[serde_as(as = "Hex")]
    pub head_key: Vec<u8>,
    /// The IV of the client's first epoch.
    #[serde_as(as = "Hex")]
    pub head_iv: Vec<u8>,
    /// The traffic secret of the client's epoch after the credential.
    #[serde_as(as = "Hex")]
    pub body_secret: Vec<u8>,
    /// The server's first application traffic secret.
    #[serde_as(as = "Hex")]
    pub response_secret: Vec<u8>,
}

impl Opening {
    /// The binary form.
    pub fn to_bytes(&self) -> Vec<u8> {
        let Self {
            client_handshake,
            server_handshake,
            head_key,
            head_iv,
            body_secret,
            response_secret,
        } = self;
        let mut out = Vec::with_capacity(260);
        for field in
            [client_handshake, server_handshake, head_key, head_iv, body_secret, response_secret]
        {
            put_field(&mut out, field);
        }
        out
    }

    /// Reads exactly what [`Self::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let mut cursor = Cursor(bytes);
        let mut field = || cursor.field(4).map(<[u8]>::to_vec).ok_or(HandshakeFault::Opening);
        let opening = Self {
            client_handshake: field()?,
            server_handshake: field()?,
            head_key: field()?,
            head_iv: field()?,
            body_secret: field()?,
            response_secret: field()?,
        };
        cursor.end().ok_or(HandshakeFault::Opening)?;
        Ok(opening)
    }
}

impl fmt::Debug for Opening {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Opening").finish_non_exhaustive()
    }
}
