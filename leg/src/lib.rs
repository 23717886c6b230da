//! One attested HTTPS call.
//!
//! A *prover* calls a server through a *notary*, which relays the TLS ciphertext and signs a
//! [`Seal`] over it. The prover then publishes an [`Opening`]: the TLS keys for everything except
//! the record that holds its credential. Ciphertext, seal and opening make a [`Leg`], from which
//! anyone who trusts the notary learns that this server gave this response to this [`Request`].
//!
//! - To make a leg, use a [`Prover`].
//! - To check one, use [`open`], or an [`Opener`] while it still streams. Neither does I/O or reads
//!   a clock.
//! - To witness one, use [`link::Relay`].
//!
//! `docs/leg.md` specifies the protocol and gives the reason for each rule.

mod anchors;
mod codec;
mod downlink;
mod error;
mod fold;
mod frame;
mod leg;
pub mod link;
mod open;
mod prove;
pub mod record;
mod request;
mod response;
mod seal;

pub use anchors::Anchors;
pub use error::{
    CHECKS, CertificateFault, Error, HandshakeFault, RequestFault, ResponseFault, SealFault,
};
pub use leg::{Burst, Leg, Opening};
#[cfg(feature = "fuzzing")]
pub use open::fuzzing;
pub use open::{Event, Opened, Opener, Response, open};
pub use prove::{
    Attested, MAX_RESPONSE, NotaryLink, Probe, ProveError, Prover, ProverConfig, UpstreamReply,
    probe, probe_with,
};
pub use request::{Credential, CredentialShape, MAX_REQUEST_BODY, Request, is_host};
pub use rustls_pki_types::CertificateDer;
pub use seal::{Extent, Seal, SealKey, SealSigner, SignedSeal, Tally};
