//! What a notary signs about a connection.

use std::{fmt, str::FromStr};

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay, hex::Hex, serde_as};
use sha2::{Digest, Sha256};

use crate::{
    Error, SealFault,
    codec::{Cursor, put_field},
};

/// Keeps seals apart from the TLS handshakes and the certificate that the same key signs.
const LABEL: &[u8] = b"earnest seal v1\0";

/// A notary's statement of all that has passed so far on one connection.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Seal {
    /// The host that the notary resolved and dialled.
    pub host: String,
    /// The port that it dialled.
    pub port: u16,
    /// When it connected, in Unix milliseconds. A warm connection opens some seconds before its
    /// request.
    pub opened_at_ms: u64,
    /// When it signed, in Unix milliseconds.
    pub sealed_at_ms: u64,
    /// What the prover has sent.
    pub client: Extent,
    /// What the server has sent.
    pub server: Extent,
}

/// The bytes of one direction, from the connection's start.
#[serde_as]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Extent {
    /// How many there are.
    pub length: u64,
    /// Their hash.
    #[serde_as(as = "Hex")]
    pub sha256: [u8; 32],
}

/// Keeps the [`Extent`] of a growing stream.
#[derive(Clone, Default)]
pub struct Tally {
    length: u64,
    hash: Sha256,
}

impl Tally {
    /// Counts the stream's next bytes.
    pub fn add(&mut self, bytes: &[u8]) {
        self.length += bytes.len() as u64;
        self.hash.update(bytes);
    }

    /// How many bytes have been counted.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// The extent of all that has been counted.
    pub fn extent(&self) -> Extent {
        Extent { length: self.length, sha256: self.hash.clone().finalize().into() }
    }
}

impl Extent {
    /// The extent of a whole stream.
    pub fn of(bytes: &[u8]) -> Self {
        Self { length: bytes.len() as u64, sha256: Sha256::digest(bytes).into() }
    }

    pub(crate) fn put(&self, out: &mut Vec<u8>) {
        out.extend(self.length.to_be_bytes());
        out.extend(self.sha256);
    }

    fn read(cursor: &mut Cursor) -> Option<Self> {
        Some(Self { length: cursor.u64()?, sha256: cursor.array()? })
    }
}

impl Seal {
    fn signed_bytes(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(192);
        out.extend(LABEL);
        self.put(&mut out);
        out
    }

    fn put(&self, out: &mut Vec<u8>) {
        put_field(out, self.host.as_bytes());
        out.extend(self.port.to_be_bytes());
        out.extend(self.opened_at_ms.to_be_bytes());
        out.extend(self.sealed_at_ms.to_be_bytes());
        self.client.put(out);
        self.server.put(out);
    }

    fn read(cursor: &mut Cursor) -> Option<Self> {
        Some(Self {
            host: str::from_utf8(cursor.field(4)?).ok()?.to_owned(),
            port: cursor.u16()?,
            opened_at_ms: cursor.u64()?,
            sealed_at_ms: cursor.u64()?,
            client: Extent::read(cursor)?,
            server: Extent::read(cursor)?,
        })
    }
}

/// A seal with a notary's signature, which nothing has checked until the leg is opened.
#[serde_as]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignedSeal {
    /// Who signed.
    pub notary: SealKey,
    /// What was signed.
    pub seal: Seal,
    /// The Ed25519 signature.
    #[serde_as(as = "Hex")]
    pub signature: [u8; 64],
}

impl SignedSeal {
    /// The binary form.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(256);
        out.extend(self.notary.0);
        self.seal.put(&mut out);
        out.extend(self.signature);
        out
    }

    /// Reads exactly what [`Self::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let read = |mut cursor: Cursor| {
            let notary = SealKey(cursor.array()?);
            let signed =
                Self { notary, seal: Seal::read(&mut cursor)?, signature: cursor.array()? };
            cursor.end().map(|()| signed)
        };
        Ok(read(Cursor(bytes)).ok_or(SealFault::Malformed)?)
    }

    pub(crate) fn verify(&self, key: &VerifyingKey) -> Result<(), SealFault> {
        let signature = Signature::from_bytes(&self.signature);
        key.verify_strict(&self.seal.signed_bytes(), &signature).map_err(|_| SealFault::Signature)
    }
}

/// The Ed25519 public key by which a notary is known, written as hex.
#[derive(Clone, Copy, PartialEq, Eq, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct SealKey([u8; 32]);

impl SealKey {
    /// The key's 32 bytes.
    pub fn to_bytes(self) -> [u8; 32] {
        self.0
    }

    pub(crate) fn verifying_key(self) -> Result<VerifyingKey, SealFault> {
        VerifyingKey::from_bytes(&self.0).ok().filter(|key| !key.is_weak()).ok_or(SealFault::BadKey)
    }
}

impl FromStr for SealKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text, &mut bytes).map_err(|_| SealFault::BadKey)?;
        Ok(Self(bytes))
    }
}

impl fmt::Display for SealKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for SealKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "SealKey({self})")
    }
}

/// The secret half of a [`SealKey`].
#[derive(Clone)]
pub struct SealSigner(SigningKey);

impl SealSigner {
    /// The signer with this Ed25519 seed.
    pub fn new(seed: &[u8; 32]) -> Self {
        Self(SigningKey::from_bytes(seed))
    }

    /// The key that checks its seals.
    pub fn key(&self) -> SealKey {
        SealKey(self.0.verifying_key().to_bytes())
    }

    /// Signs a seal.
    pub fn sign(&self, seal: Seal) -> SignedSeal {
        SignedSeal {
            notary: self.key(),
            signature: self.0.sign(&seal.signed_bytes()).to_bytes(),
            seal,
        }
    }
}
