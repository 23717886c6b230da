//! Signing and recovering EIP-712 messages with secp256k1.

use std::{fmt, str::FromStr};

use alloy_primitives::{Address, B256, FixedBytes};
use alloy_sol_types::{SolStruct, eip712_domain};
use secp256k1::{
    Message, PublicKey, SecretKey,
    ecdsa::{RecoverableSignature, RecoveryId},
};
use serde::{Deserialize, Serialize};

/// The escrow contract that signatures are bound to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Domain {
    /// The chain's EIP-155 id.
    pub chain_id: u64,
    /// The escrow's address.
    pub contract: Address,
}

impl Domain {
    /// The EIP-712 digest of `message`, which also serves as its id.
    pub fn digest<T: SolStruct>(&self, message: &T) -> B256 {
        message.eip712_signing_hash(&eip712_domain! {
            name: "Earnest",
            version: "1",
            chain_id: self.chain_id,
            verifying_contract: self.contract,
        })
    }

    /// Whether `signature` is `signer`'s over `message`.
    pub fn verifies<T: SolStruct>(
        &self,
        message: &T,
        signature: &Signature,
        signer: Address,
    ) -> bool {
        recover(self.digest(message), signature) == Some(signer)
    }
}

/// `r ‖ s ‖ v`, with a low `s` and a `v` of 27 or 28: the only form that the contracts accept.
pub type Signature = FixedBytes<65>;

/// A message with a signature that may not have been checked yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signed<T> {
    /// What was signed.
    pub message: T,
    /// The signature over its digest.
    pub signature: Signature,
}

impl<T: SolStruct> Signed<T> {
    /// The message's digest.
    pub fn digest(&self, domain: &Domain) -> B256 {
        domain.digest(&self.message)
    }

    /// Whether `signer` made the signature.
    pub fn is_by(&self, domain: &Domain, signer: Address) -> bool {
        domain.verifies(&self.message, &self.signature, signer)
    }

    /// Who made the signature, unless it is malformed.
    pub fn signer(&self, domain: &Domain) -> Option<Address> {
        recover(self.digest(domain), &self.signature)
    }
}

/// A secp256k1 key, which signs both messages and transactions.
#[derive(Clone)]
pub struct Signer {
    secret: SecretKey,
    address: Address,
}

impl Signer {
    /// Makes a new key.
    pub fn generate() -> Self {
        loop {
            if let Ok(signer) = Self::from_secret(rand::random()) {
                return signer;
            }
        }
    }

    /// Uses an existing secret.
    pub fn from_secret(secret: [u8; 32]) -> Result<Self, InvalidKey> {
        let secret = SecretKey::from_secret_bytes(secret).map_err(|_| InvalidKey)?;
        Ok(Self { secret, address: address_of(&secret.public_key()) })
    }

    /// The secret, for a key file or a wallet.
    pub fn secret(&self) -> [u8; 32] {
        self.secret.to_secret_bytes()
    }

    /// The key's account.
    pub fn address(&self) -> Address {
        self.address
    }

    /// Signs `message`.
    pub fn sign<T: SolStruct>(&self, domain: &Domain, message: T) -> Signed<T> {
        let digest = Message::from_digest(domain.digest(&message).0);
        let (id, compact) =
            RecoverableSignature::sign_ecdsa_recoverable(digest, &self.secret).serialize_compact();
        let signature = FixedBytes(compact).concat_const(FixedBytes([27 + id.to_u8()]));
        Signed { message, signature }
    }
}

impl FromStr for Signer {
    type Err = InvalidKey;

    fn from_str(hex: &str) -> Result<Self, InvalidKey> {
        Self::from_secret(hex.parse::<B256>().map_err(|_| InvalidKey)?.0)
    }
}

impl fmt::Debug for Signer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Signer").field(&self.address).finish()
    }
}

/// The text or bytes given are not a secret key.
#[derive(Debug, thiserror::Error)]
#[error("not a secp256k1 secret key: expected 64 hex digits")]
pub struct InvalidKey;

fn recover(digest: B256, signature: &Signature) -> Option<Address> {
    let id = match signature[64] {
        27 => RecoveryId::Zero,
        28 => RecoveryId::One,
        _ => return None,
    };
    let signature = RecoverableSignature::from_compact(&signature[..64], id).ok()?;

    // A high `s` recovers here but not on chain, so a release signed that way would be worthless.
    let mut low = signature.to_standard();
    low.normalize_s();
    if low != signature.to_standard() {
        return None;
    }
    Some(address_of(&signature.recover(Message::from_digest(digest.0)).ok()?))
}

fn address_of(key: &PublicKey) -> Address {
    Address::from_raw_public_key(&key.serialize_uncompressed()[1..])
}

#[cfg(test)]
mod tests {
    use alloy_primitives::U256;

    use super::*;
    use crate::Release;

    const DOMAIN: Domain = Domain { chain_id: 1, contract: Address::repeat_byte(1) };

    fn release(signer: &Signer) -> Signed<Release> {
        signer.sign(&DOMAIN, Release { deal: B256::repeat_byte(2), total: 3 })
    }

    #[test]
    fn a_signature_binds_chain_contract_and_message() {
        let signer = Signer::generate();
        let mut signed = release(&signer);
        assert!(signed.is_by(&DOMAIN, signer.address()));
        assert!(!signed.is_by(&Domain { chain_id: 2, ..DOMAIN }, signer.address()));
        assert!(!signed.is_by(&Domain { contract: Address::ZERO, ..DOMAIN }, signer.address()));
        signed.message.total += 1;
        assert!(!signed.is_by(&DOMAIN, signer.address()));
    }

    #[test]
    fn the_high_s_twin_of_a_signature_is_refused() {
        let mut signed = release(&Signer::generate());
        let order = U256::from_be_bytes(secp256k1::constants::CURVE_ORDER);
        let high = order - U256::from_be_slice(&signed.signature[32..64]);
        signed.signature[32..64].copy_from_slice(&high.to_be_bytes::<32>());
        signed.signature[64] = 27 + 28 - signed.signature[64];
        assert_eq!(signed.signer(&DOMAIN), None);
    }
}
