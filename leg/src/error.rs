//! Why a leg does not open.

/// The checks that [`open`](crate::open) makes, by the names that [`Error::check`] gives.
pub const CHECKS: [&str; 5] = ["seal", "handshake", "certificate", "request", "response"];

/// A failed check.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// No trusted notary vouches for these bytes.
    #[error(transparent)]
    Seal(#[from] SealFault),
    /// The bytes are not a TLS 1.3 handshake of the allowed form.
    #[error(transparent)]
    Handshake(#[from] HandshakeFault),
    /// The server did not prove that it is the host.
    #[error(transparent)]
    Certificate(#[from] CertificateFault),
    /// The prover sent something other than the request.
    #[error(transparent)]
    Request(#[from] RequestFault),
    /// The server did not give a complete, successful response.
    #[error(transparent)]
    Response(#[from] ResponseFault),
}

impl Error {
    /// The name of the check that failed, one of [`CHECKS`].
    pub fn check(&self) -> &'static str {
        match self {
            Self::Seal(_) => "seal",
            Self::Handshake(_) => "handshake",
            Self::Certificate(_) => "certificate",
            Self::Request(_) => "request",
            Self::Response(_) => "response",
        }
    }
}

/// What is wrong with a seal.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum SealFault {
    #[error("the seal is malformed")]
    Malformed,
    #[error("a seal key must be an Ed25519 public key, as 64 hex digits")]
    BadKey,
    #[error("the leg has no seal")]
    Missing,
    #[error("the seal is from a notary that is not trusted")]
    UntrustedNotary,
    #[error("the seal's signature is wrong")]
    Signature,
    #[error("the seal is for another host or port")]
    WrongHost,
    #[error("the seal does not cover these bytes")]
    WrongBytes,
    #[error("the seals are from different connections")]
    Discontinuous,
}

/// What is wrong with a handshake.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum HandshakeFault {
    #[error("the opening is malformed")]
    Opening,
    #[error("the handshake is incomplete")]
    Incomplete,
    #[error("the handshake is too long")]
    TooLong,
    #[error("the handshake has a malformed or unexpected {0}")]
    Malformed(&'static str),
    #[error("the handshake uses extension {0}, which is not allowed")]
    Extension(u16),
    #[error("the client named another server in its hello")]
    ServerName,
    #[error("the handshake did not select TLS 1.3 with a known cipher suite")]
    Version,
    #[error("the handshake did not select HTTP/2")]
    Protocol,
    #[error("the opening does not decrypt the handshake")]
    Undecryptable,
    #[error("a Finished message is wrong")]
    Finished,
}

/// What is wrong with a server's certificate.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum CertificateFault {
    #[error("root certificate {0} cannot be parsed")]
    BadRoot(usize),
    #[error("the certificate does not chain to a trusted root")]
    UnknownIssuer,
    #[error("the certificate was expired or not yet valid when the connection opened")]
    OutOfDate,
    #[error("the certificate is for another host")]
    WrongHost,
    #[error("the certificate's key did not sign the handshake")]
    Signature,
    #[error("the certificate is invalid: {0}")]
    Invalid(String),
}

/// What is wrong with a request, or with what the prover sent for it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum RequestFault {
    #[error("the request cannot be sent: {0}")]
    Unsendable(&'static str),
    #[error("the opening does not decrypt what the client sent")]
    Undecryptable,
    #[error("the client sent another preface, method, path or headers")]
    Head,
    #[error("the hidden records do not have the credential's length")]
    Hidden,
    #[error("the client did not send the PING that binds the body")]
    Ping,
    #[error("the client sent another body")]
    Body,
    #[error("the client sent bytes that are no part of the request")]
    Stray,
    #[error("the client did not send the whole request")]
    Incomplete,
}

/// What is wrong with a response.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ResponseFault {
    #[error("the opening does not decrypt what the server sent")]
    Undecryptable,
    #[error("the server sent a malformed or unexpected {0}")]
    Malformed(&'static str),
    #[error("the response's headers are too long")]
    HeadersTooLong,
    #[error("the server closed the connection with TLS alert {0}")]
    Alert(u8),
    #[error("the server reset the request with HTTP/2 error {0}")]
    Reset(u32),
    #[error("the server turned the request away without processing it")]
    Declined,
    #[error("the server answered with status {0}")]
    Status(u16),
    #[error("the server did not acknowledge the PING that binds the body")]
    Unacknowledged,
    #[error("the response is incomplete")]
    Incomplete,
}
