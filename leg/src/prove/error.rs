//! Why a call could not be attested.

use std::io;

use crate::{CertificateFault, Error, ResponseFault, link::Closure};

/// A call that gave neither an attested response nor an upstream's error. No message holds the
/// credential.
#[derive(Debug, thiserror::Error)]
pub enum ProveError {
    /// The request or the prover's configuration is invalid.
    #[error(transparent)]
    Invalid(#[from] Error),
    /// The credential does not have the shape that the request declares.
    #[error("the credential does not have the length that the request declares")]
    CredentialMismatch,
    /// The link to the notary could not be made, or broke.
    #[error("the link to the notary failed: {0}")]
    Notary(io::Error),
    /// The notary refused or ended the upstream connection.
    #[error(transparent)]
    Closed(#[from] Closure),
    /// The upstream took too long.
    #[error("timed out waiting for {0}")]
    TimedOut(&'static str),
    /// The upstream has no TLS 1.3.
    #[error(
        "the upstream does not speak TLS 1.3; enable it there, or use another endpoint of the provider"
    )]
    NoTls13,
    /// The upstream has no HTTP/2.
    #[error(
        "the upstream does not offer HTTP/2; enable it there, or use another endpoint of the provider"
    )]
    NoHttp2,
    /// The upstream's certificate was refused.
    #[error(
        "{0}; check the host's name, and that the root of its chain is among the trusted roots"
    )]
    Certificate(CertificateFault),
    /// The handshake failed in another way.
    #[error("the TLS handshake with the upstream failed: {0}")]
    Handshake(rustls::Error),
    /// The upstream gave up at the KeyUpdates that hide the credential. Only a probe says this.
    #[error(
        "the upstream did not carry on after a TLS KeyUpdate ({0}), so a credential cannot be \
         hidden from verifiers; update its TLS terminator, or use another endpoint"
    )]
    KeyUpdateRefused(Box<ProveError>),
    /// The response was malformed or cut short.
    #[error(transparent)]
    Response(#[from] ResponseFault),
    /// The upstream finished before it could have read the request.
    #[error("the upstream answered before it had the whole request")]
    AnsweredEarly,
    /// The response passed [`ProverConfig::max_response`](crate::ProverConfig::max_response).
    #[error("the response is longer than the limit of {0} bytes")]
    ResponseTooLong(usize),
    /// The response holds the whole credential, so it cannot be shown.
    #[error("the response was withheld because it holds the upstream credential")]
    CredentialEchoed,
}

impl ProveError {
    pub(super) fn unexpected_message() -> Self {
        Self::Notary(io::Error::new(io::ErrorKind::InvalidData, "it broke the link protocol"))
    }
}
