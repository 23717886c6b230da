//! The bundle as it is stored and sent.

use earnest_harness::{Manifest, Purchase, SignedManifest};
use earnest_signed::{Domain, Order, Ruling, Signature, Signed, Terms};
use serde::{Deserialize, Serialize};

use super::Refusal;
use crate::{beacon::Pulse, item::Item, pool::Proof};

/// The longest bundle that [`Bundle::from_json`] reads.
pub const MAX_BUNDLE_BYTES: usize = 256 << 20;

/// The most purchases that a bundle may hold.
pub const MAX_PURCHASES: usize = 10_000;

/// A claim with all that is needed to check it offline.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bundle {
    /// The file's kind and version.
    pub format: BundleFormat,
    /// The contract that the signatures are bound to.
    pub domain: Domain,
    /// The deal. A receipt from one of MPP's stock rails has none.
    pub terms: Option<SignedTerms>,
    /// What the seller offered.
    pub manifest: SignedManifest,
    /// What the bundle sets out to show.
    pub claim: Claim,
}

/// The versions of a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BundleFormat {
    /// The first.
    #[serde(rename = "earnest/bundle/1")]
    V1,
}

/// A deal's terms, with signatures that may not have been checked yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignedTerms {
    /// What was agreed.
    pub terms: Terms,
    /// The buyer's signature.
    pub buyer_signature: Signature,
    /// The seller's signature.
    pub seller_signature: Signature,
}

/// What a bundle sets out to show.
///
/// Entries are in order of position. A position that is left out is an item with no receipt.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Claim {
    /// That one receipt is valid, or that the seller signed a bad one.
    Receipt(Box<Purchase>),
    /// That the pool passed its screen, and the pass rate then fell below the promise.
    Deficit {
        /// The round that the terms name.
        pulse: Pulse,
        /// The screen, up to its success and no further.
        screen: Vec<Entry>,
        /// Failed challenges, up to the deficit and no further.
        failures: Vec<Entry>,
    },
    /// Which releases the evidence has earned. It is for third parties, and gets no ruling.
    Effort {
        /// The round that the terms name.
        pulse: Pulse,
        /// The screen, up to its decision and no further.
        screen: Vec<Entry>,
        /// The challenges so far, passed or failed.
        audit: Vec<Entry>,
    },
    /// What the seller is owed in all.
    Owed {
        /// The buyer's order that acknowledges the most, if there is one.
        acknowledgement: Option<Box<Signed<Order>>>,
        /// Purchases that it does not cover.
        purchases: Vec<Purchase>,
    },
    /// The same, carried on from an earlier ruling, for more purchases than one bundle holds.
    MoreOwed {
        /// A ruling on what is owed, by one of the deal's notaries.
        earlier: Signed<Ruling>,
        /// Purchases with higher numbers than any that it counted.
        purchases: Vec<Purchase>,
    },
}

/// An item of the pool, and the seller's answer to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// Counts from 1: from the front of the schedule in the screen, from the back in the audit.
    pub position: u32,
    /// The item that the schedule puts there.
    pub item: Item,
    /// That the item is in the pool.
    pub proof: Proof,
    /// The one order that counts for the item, and its receipt.
    pub purchase: Purchase,
}

impl Bundle {
    /// Makes a claim under `manifest`.
    pub fn new(manifest: &Manifest, terms: Option<SignedTerms>, claim: Claim) -> Self {
        let (domain, manifest) = (*manifest.domain(), manifest.signed().clone());
        Self { format: BundleFormat::V1, domain, terms, manifest, claim }
    }

    /// Reads a bundle of at most [`MAX_BUNDLE_BYTES`].
    pub fn from_json(json: &[u8]) -> Result<Self, Refusal> {
        if json.len() > MAX_BUNDLE_BYTES {
            return Err(Refusal::TooLong);
        }
        serde_json::from_slice(json).map_err(|error| Refusal::Malformed(error.to_string()))
    }
}

impl Claim {
    /// Every purchase that the claim holds.
    pub fn purchases(&self) -> Vec<&Purchase> {
        match self {
            Self::Receipt(purchase) => vec![purchase],
            Self::Deficit { screen, failures: audit, .. } | Self::Effort { screen, audit, .. } => {
                screen.iter().chain(audit).map(|entry| &entry.purchase).collect()
            }
            Self::Owed { purchases, .. } | Self::MoreOwed { purchases, .. } => {
                purchases.iter().collect()
            }
        }
    }
}
