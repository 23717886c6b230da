//! Everything that proves one sale, and the file that holds it.

use earnest_llm::Call;
use earnest_signed::{Domain, Order, Receipt, Signed};
use serde::{Deserialize, Serialize};

use crate::{Legs, SignedManifest};

/// One sale with its evidence. Nothing in it is known to be true until it passes [`verify`](crate::verify).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Purchase {
    /// What the buyer asked.
    pub call: Call,
    /// The buyer's order.
    pub order: Signed<Order>,
    /// The attested calls, by node.
    pub legs: Legs,
    /// The seller's receipt.
    pub receipt: Signed<Receipt>,
}

/// A purchase with all that is needed to verify it offline.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReceiptFile {
    /// The file's kind and version.
    pub format: ReceiptFormat,
    /// The contract that the signatures are bound to.
    pub domain: Domain,
    /// What the seller offered.
    pub manifest: SignedManifest,
    /// The sale.
    pub purchase: Purchase,
}

/// The versions of a receipt file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReceiptFormat {
    /// The first.
    #[serde(rename = "earnest/receipt/1")]
    V1,
}

impl ReceiptFile {
    /// Wraps a purchase that was made under `manifest`.
    pub fn new(manifest: &crate::Manifest, purchase: Purchase) -> Self {
        let (domain, manifest) = (*manifest.domain(), manifest.signed().clone());
        Self { format: ReceiptFormat::V1, domain, manifest, purchase }
    }
}
