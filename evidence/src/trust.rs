//! What a buyer or a third party pins for itself, and takes from no seller.

use earnest_harness::{
    Check, Failure, Manifest, Purchase,
    manifest::{Notary, Origin, read_roots},
};
use earnest_leg::SealKey;
use earnest_signed::{Address, Domain};
use serde::{Deserialize, Serialize};

use crate::{beacon::Chain, public_roots};

/// A trust file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trust {
    /// The file's kind and version.
    pub format: TrustFormat,
    /// The one escrow contract.
    pub domain: Domain,
    /// The one drand chain.
    pub beacon: Chain,
    /// The notaries whose seals and rulings count.
    pub notaries: Vec<TrustedNotary>,
    /// The servers that a seller may call, each with its exact path prefix.
    pub upstreams: Vec<Origin>,
    /// Whether the [public root certificates](public_roots) count.
    pub public_roots: bool,
    /// Further root certificates, in PEM.
    #[serde(default)]
    pub roots: String,
}

/// The versions of a trust file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TrustFormat {
    /// The first.
    #[serde(rename = "earnest/trust/1")]
    V1,
}

/// A notary's keys, and when they count. An old key stays listed so that its receipts still verify.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrustedNotary {
    /// Where it listens, as `host:port`. Disputes go here, not to the address in a seller's manifest.
    pub address: String,
    /// The key that seals legs.
    pub seal_key: SealKey,
    /// The key that signs rulings.
    pub ruling_key: Address,
    /// Unix time of its first seal.
    pub not_before: u64,
    /// Unix time of its last seal.
    pub not_after: u64,
}

impl Trust {
    /// Checks that everything a manifest relies on is pinned here.
    pub fn check_manifest(&self, manifest: &Manifest) -> Result<(), Failure> {
        if *manifest.domain() != self.domain {
            return Err(untrusted("the chain or the escrow contract"));
        }
        self.notaries_of(manifest)?;
        if let Some(upstream) =
            manifest.upstreams().values().find(|upstream| !self.upstreams.contains(&upstream.url))
        {
            return Err(untrusted(format!("the upstream {}", upstream.url)));
        }
        let own = read_roots(&self.roots)
            .map_err(|_| Failure::new(Check::Trust, "the trust file's roots are not PEM"))?;
        let counts = |root| own.contains(root) || self.public_roots && public_roots::contains(root);
        if !manifest.roots().iter().all(counts) {
            return Err(untrusted("one of the manifest's root certificates"));
        }
        Ok(())
    }

    /// Our own entries for the manifest's notaries, every one of which must be pinned.
    pub fn notaries_of(&self, manifest: &Manifest) -> Result<Vec<&TrustedNotary>, Failure> {
        let pinned = |listed: &Notary| {
            let same = |own: &&TrustedNotary| {
                (own.seal_key, own.ruling_key) == (listed.seal_key, listed.ruling_key)
            };
            self.notaries
                .iter()
                .find(same)
                .ok_or_else(|| untrusted(format!("the notary {}", listed.ruling_key)))
        };
        manifest.document().notaries.iter().map(pinned).collect()
    }

    /// The manifest's notaries, at our own addresses for them.
    pub fn judges_of(&self, manifest: &Manifest) -> Result<Vec<Notary>, Failure> {
        Ok(self.notaries_of(manifest)?.into_iter().map(TrustedNotary::listing).collect())
    }

    /// Checks that each of a purchase's legs was sealed while its notary's key counted.
    pub fn check_seals(&self, purchase: &Purchase) -> Result<(), Failure> {
        for (node, leg) in &purchase.legs {
            let (key, time) = (leg.seal.notary, leg.seal.seal.sealed_at_ms / 1000);
            if !self
                .notaries
                .iter()
                .any(|notary| notary.seal_key == key && notary.is_valid_at(time))
            {
                return Err(untrusted(format!("the seal key {key} at Unix time {time}")).at(node));
            }
        }
        Ok(())
    }
}

impl TrustedNotary {
    /// As a manifest lists it.
    pub fn listing(&self) -> Notary {
        Notary {
            address: self.address.clone(),
            seal_key: self.seal_key,
            ruling_key: self.ruling_key,
        }
    }

    /// Whether the keys count at a Unix time.
    pub fn is_valid_at(&self, time: u64) -> bool {
        (self.not_before..=self.not_after).contains(&time)
    }
}

fn untrusted(what: impl std::fmt::Display) -> Failure {
    Failure::new(Check::Trust, format!("{what} is not in the trust file"))
}
