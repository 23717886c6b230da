//! Checks drand's public randomness offline. Fetching a pulse is the caller's job.

use alloy_primitives::hex;
use blst::{BLST_ERROR, min_pk, min_sig};
use earnest_signed::B256;
use serde::{Deserialize, Serialize};
use serde_with::{hex::Hex, serde_as};
use sha2::{Digest, Sha256};

/// A drand chain: everything needed to check its pulses and to tell when each is due.
#[serde_as]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Chain {
    /// Names the chain in terms and in URLs. It displays with `0x`; drand's URLs take `{:x}`.
    pub hash: B256,
    /// The group's compressed BLS public key.
    #[serde_as(as = "Hex")]
    pub public_key: Vec<u8>,
    /// Unix time of round 1.
    pub genesis: u64,
    /// Seconds between rounds.
    pub period: u32,
    /// How pulses are signed.
    pub scheme: Scheme,
    /// drand's `groupHash`, which the hash covers.
    pub group_hash: B256,
    /// drand's `beaconID`, which the hash covers.
    pub id: String,
}

/// A drand signature scheme, under drand's own name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scheme {
    /// Signs the previous signature and the round, on G2.
    #[serde(rename = "pedersen-bls-chained")]
    Chained,
    /// Signs the round alone, on G1.
    #[serde(rename = "bls-unchained-g1-rfc9380")]
    Unchained,
}

/// One round as drand serves it at `GET /{hash}/public/{round}`. Nothing in it is checked yet.
#[serde_as]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pulse {
    /// The round that this pulse claims to be.
    pub round: u64,
    /// SHA-256 of the signature.
    #[serde_as(as = "Hex")]
    pub randomness: [u8; 32],
    /// The group's compressed BLS signature.
    #[serde_as(as = "Hex")]
    pub signature: Vec<u8>,
    /// The signature of the round before. Only chained schemes have it.
    #[serde_as(as = "Hex")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub previous_signature: Vec<u8>,
}

/// The randomness of a round whose signature has been checked. Only [`Chain::verify`] makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Randomness(B256);

/// Why a chain or a pulse was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BeaconError {
    /// The chain's parameters belong to another hash.
    #[error("the beacon's parameters hash to {computed}, not to {stated}")]
    ChainHash {
        /// The hash that the chain states.
        stated: B256,
        /// The hash of its parameters.
        computed: B256,
    },
    /// The chain's period is zero.
    #[error("the beacon's period is zero")]
    ZeroPeriod,
    /// The pulse is of another round.
    #[error("the pulse is of round {got}, not round {expected}")]
    Round {
        /// The round asked for.
        expected: u64,
        /// The pulse's round.
        got: u64,
    },
    /// The signature is not the chain's for this round.
    #[error("the pulse is not signed by the beacon")]
    Signature,
    /// The randomness is not the hash of the signature.
    #[error("the pulse's randomness is not the hash of its signature")]
    Randomness,
}

impl Chain {
    /// The League of Entropy's `quicknet`, with a round every 3 seconds.
    pub fn quicknet() -> Self {
        Self {
            hash: hex!("52db9ba70e0cc0f6eaf7803dd07447a1f5477735fd3f661792ba94600c84e971").into(),
            public_key: hex!(
                "83cf0f2896adee7eb8b5f01fcad3912212c437e0073e911fb90022d3e760183c"
                "8c4b450b6a0a6c3ac6a5776a2d1064510d1fec758c921cc22b0e17e63aaf4bcb"
                "5ed66304de9cf809bd274ca73bab4af5a6e9c76a4bc09e76eae8991ef5ece45a"
            )
            .into(),
            genesis: 1_692_803_367,
            period: 3,
            scheme: Scheme::Unchained,
            group_hash: hex!("f477d5c89f21a17c863a7f937c6a6d15859414d2be09cd448d4279af331c5d3e")
                .into(),
            id: "quicknet".into(),
        }
    }

    /// The League of Entropy's `default` chain, with a round every 30 seconds.
    pub fn default_chain() -> Self {
        Self {
            hash: hex!("8990e7a9aaed2ffed73dbd7092123d6f289930540d7651336225dc172e51b2ce").into(),
            public_key: hex!(
                "868f005eb8e6e4ca0a47c8a77ceaa5309a47978a7c71bc5cce96366b5d7a5699"
                "37c529eeda66c7293784a9402801af31"
            )
            .into(),
            genesis: 1_595_431_050,
            period: 30,
            scheme: Scheme::Chained,
            group_hash: hex!("176f93498eac9ca337150b46d21dd58673ea4e3581185f869672e59fa4cb390a")
                .into(),
            id: "default".into(),
        }
    }

    /// Checks that the hash matches the parameters, so that naming the hash pins them.
    pub fn check(&self) -> Result<(), BeaconError> {
        let computed = self.computed_hash();
        if computed != self.hash {
            return Err(BeaconError::ChainHash { stated: self.hash, computed });
        }
        if self.period == 0 {
            return Err(BeaconError::ZeroPeriod);
        }
        Ok(())
    }

    /// The hash that drand gives these parameters.
    pub fn computed_hash(&self) -> B256 {
        let id = if self.id == "default" { "" } else { &self.id };
        let hash = Sha256::new()
            .chain_update(self.period.to_be_bytes())
            .chain_update(self.genesis.to_be_bytes())
            .chain_update(&self.public_key)
            .chain_update(self.group_hash)
            .chain_update(id);
        B256::new(hash.finalize().into())
    }

    /// The Unix time at which a round is due. Rounds count from 1.
    pub fn round_time(&self, round: u64) -> u64 {
        self.genesis.saturating_add(round.saturating_sub(1).saturating_mul(self.period.into()))
    }

    /// The first round that is due at or after a Unix time.
    pub fn first_round_at_or_after(&self, unix: u64) -> u64 {
        unix.saturating_sub(self.genesis).div_ceil(self.period.max(1).into()).saturating_add(1)
    }

    /// Checks that `pulse` is this chain's pulse for `round`.
    pub fn verify(&self, round: u64, pulse: &Pulse) -> Result<Randomness, BeaconError> {
        self.check()?;
        if pulse.round != round {
            return Err(BeaconError::Round { expected: round, got: pulse.round });
        }
        if self.check_signature(pulse) != Ok(BLST_ERROR::BLST_SUCCESS) {
            return Err(BeaconError::Signature);
        }
        if pulse.randomness != *Sha256::digest(&pulse.signature) {
            return Err(BeaconError::Randomness);
        }
        Ok(Randomness(pulse.randomness.into()))
    }

    /// Takes only compressed points: a second encoding of a signature would hash to a second
    /// randomness for the same round.
    fn check_signature(&self, pulse: &Pulse) -> Result<BLST_ERROR, BLST_ERROR> {
        let message = self.scheme.message(pulse.round, &pulse.previous_signature);
        let tag = self.scheme.domain_tag();
        Ok(match self.scheme {
            Scheme::Chained => {
                let key = min_pk::PublicKey::uncompress(&self.public_key)?;
                let signature = min_pk::Signature::uncompress(&pulse.signature)?;
                signature.verify(true, &message, tag, &[], &key, true)
            }
            Scheme::Unchained => {
                let key = min_sig::PublicKey::uncompress(&self.public_key)?;
                let signature = min_sig::Signature::uncompress(&pulse.signature)?;
                signature.verify(true, &message, tag, &[], &key, true)
            }
        })
    }
}

impl Scheme {
    /// What the beacon signs for a round.
    pub fn message(self, round: u64, previous_signature: &[u8]) -> [u8; 32] {
        let previous = match self {
            Self::Chained => previous_signature,
            Self::Unchained => &[],
        };
        Sha256::new().chain_update(previous).chain_update(round.to_be_bytes()).finalize().into()
    }

    /// The tag under which a message is hashed to the curve (RFC 9380).
    pub fn domain_tag(self) -> &'static [u8] {
        match self {
            Self::Chained => b"BLS_SIG_BLS12381G2_XMD:SHA-256_SSWU_RO_NUL_",
            Self::Unchained => b"BLS_SIG_BLS12381G1_XMD:SHA-256_SSWU_RO_NUL_",
        }
    }
}

impl Pulse {
    /// The pulse that carries these signatures, with the randomness that follows from them.
    pub fn new(round: u64, signature: Vec<u8>, previous_signature: Vec<u8>) -> Self {
        Self { round, randomness: Sha256::digest(&signature).into(), signature, previous_signature }
    }
}

impl Randomness {
    /// The 32 random bytes.
    pub fn bytes(&self) -> B256 {
        self.0
    }
}
