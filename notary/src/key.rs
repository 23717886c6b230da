//! The notary's one secret, and the keys that follow from it.

use std::{fmt, str::FromStr};

use aws_lc_rs::{hkdf, rand};
use earnest_leg::{SealKey, SealSigner};
use earnest_signed::{Address, Signer};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use zeroize::Zeroizing;

/// What precedes an Ed25519 seed in PKCS #8 (RFC 8410, section 7).
const PKCS8_ED25519: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// A 32-byte secret, from which come the Ed25519 key that seals and the secp256k1 key that rules.
#[derive(Clone)]
pub struct NotaryKey(Zeroizing<[u8; 32]>);

impl NotaryKey {
    /// Makes a new key.
    pub fn generate() -> Self {
        let mut secret = Zeroizing::new([0; 32]);
        rand::fill(&mut *secret).expect("the system has a source of randomness");
        Self(secret)
    }

    /// The secret as 64 hex digits, which [`str::parse`] reads back.
    pub fn export(&self) -> Zeroizing<String> {
        hex::encode(self.0.as_slice()).into()
    }

    /// The public key that provers pin and verifiers trust.
    pub fn seal_key(&self) -> SealKey {
        self.seal_signer().key()
    }

    /// The account that terms name, and that signs rulings.
    pub fn address(&self) -> Address {
        self.ruling_signer().address()
    }

    pub(crate) fn seal_signer(&self) -> SealSigner {
        SealSigner::new(&self.derive("seal"))
    }

    pub(crate) fn ruling_signer(&self) -> Signer {
        Signer::from_secret(*self.derive("ruling"))
            .expect("only one hash in 2^127 is not a secp256k1 key")
    }

    /// A self-signed certificate for the seal key, and that key.
    pub(crate) fn tls_identity(
        &self,
    ) -> Result<(CertificateDer<'static>, PrivatePkcs8KeyDer<'static>), rcgen::Error> {
        let key = PrivatePkcs8KeyDer::from([PKCS8_ED25519, &*self.derive("seal")].concat());
        let certificate = rcgen::CertificateParams::new(["earnest-notary".into()])?;
        Ok((certificate.self_signed(&rcgen::KeyPair::try_from(&key)?)?.into(), key))
    }

    fn derive(&self, label: &str) -> Zeroizing<[u8; 32]> {
        let mut key = Zeroizing::new([0; 32]);
        hkdf::Salt::new(hkdf::HKDF_SHA256, b"earnest notary v1")
            .extract(&*self.0)
            .expand(&[label.as_bytes()], hkdf::HKDF_SHA256)
            .and_then(|material| material.fill(&mut *key))
            .expect("HKDF can give one hash of output");
        key
    }
}

impl FromStr for NotaryKey {
    type Err = InvalidNotaryKey;

    fn from_str(text: &str) -> Result<Self, InvalidNotaryKey> {
        let mut secret = Zeroizing::new([0; 32]);
        hex::decode_to_slice(text.strip_prefix("0x").unwrap_or(text), &mut *secret)
            .map_err(|_| InvalidNotaryKey)?;
        Ok(Self(secret))
    }
}

impl fmt::Debug for NotaryKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("NotaryKey").field(&self.seal_key()).finish()
    }
}

/// The text is not a notary's key.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a notary key: expected 64 hex digits")]
pub struct InvalidNotaryKey;
