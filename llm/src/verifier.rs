//! The versions of the rules by which requests and replies are read.

use serde::Deserialize;

/// A version of the rules. A receipt is always checked under the one that its manifest names, so a
/// released version never changes what it makes of a request or a reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "u32")]
pub enum Verifier {
    /// Kept for the receipts that were sold under it.
    V1 = 1,
    /// The only one under which anything is sold.
    #[default]
    V2 = 2,
}

impl TryFrom<u32> for Verifier {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        match version {
            1 => Ok(Self::V1),
            2 => Ok(Self::V2),
            _ => Err(format!("verifier {version} is unknown; this build has 1 and 2")),
        }
    }
}
