//! How a proxy fails: at its start, in a request, and in the background.

use std::fmt::Display;

use earnest_escrow::method::{Code, Refusal};
use earnest_harness::{InvalidManifest, manifest::Outdated};
use earnest_service::BadBody;

/// Why a proxy did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// A secret is missing.
    #[error("{0} is not set, in the environment or in .env")]
    Unset(String),
    /// The manifest is not valid.
    #[error("the manifest is not valid: {0}")]
    Manifest(#[from] InvalidManifest),
    /// The manifest is for an earlier version of the rules.
    #[error(transparent)]
    Outdated(#[from] Outdated),
    /// The chain or the contract is not there.
    #[error(transparent)]
    Chain(#[from] earnest_escrow::Error),
    /// The books did not open.
    #[error(transparent)]
    Books(#[from] earnest_books::Error),
    /// The realm cannot go in a challenge.
    #[error("no challenge can be issued: {0}")]
    Challenge(#[from] mpp::MppError),
    /// The notary cannot be used.
    #[error("the notary cannot be used: {0}")]
    Notary(String),
    /// The chain cannot carry the stock rails that are turned on.
    #[error("[stock] needs a Tempo chain, and {0}")]
    Stock(&'static str),
    /// An upstream cannot be attested, or its key does not fit the manifest.
    #[error("the upstream {0:?} cannot be used: {1}")]
    Upstream(String, String),
}

/// Why something that is done in the background must be tried again.
pub(crate) type Setback = Box<dyn std::error::Error + Send + Sync>;

/// Logs the cause, which is the seller's own business, and tells the buyer to try again.
pub(crate) fn unavailable(cause: impl Display) -> Refusal {
    tracing::error!(%cause, "a request could not be served");
    Code::Unavailable.because("the seller cannot reach its books or its chain")
}

pub(crate) fn bad_body(bad: BadBody) -> Refusal {
    let code = match bad {
        BadBody::Encoded(_) => Code::UnsupportedEncoding,
        BadBody::TooLarge(_) => Code::TooLarge,
        BadBody::Broken => Code::BadRequest,
        BadBody::NoRoom => Code::RateLimited,
    };
    code.because(bad)
}

pub(crate) fn malformed(cause: impl ToString) -> Refusal {
    Code::MalformedCredential.because(cause)
}
