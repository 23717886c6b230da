//! Whom a verifier trusts: notaries' keys and root certificates.

use std::{
    collections::HashSet,
    fmt, ptr,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use ed25519_dalek::VerifyingKey;
use rustls::SignatureScheme;
use rustls_pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, ServerName,
    SignatureVerificationAlgorithm as Algorithm, TrustAnchor, UnixTime,
};
use sha2::{Digest, Sha256};
use webpki::{EndEntityCert, KeyUsage, aws_lc_rs as algorithms};

use crate::{CertificateFault, Error, SealFault, SealKey, SignedSeal};

/// The schemes that may sign a handshake. They are listed here so that a verdict never moves with a
/// library's defaults.
pub(crate) static HANDSHAKE_SCHEMES: [(SignatureScheme, &dyn Algorithm); 7] = [
    (SignatureScheme::ECDSA_NISTP256_SHA256, algorithms::ECDSA_P256_SHA256),
    (SignatureScheme::ECDSA_NISTP384_SHA384, algorithms::ECDSA_P384_SHA384),
    (SignatureScheme::ECDSA_NISTP521_SHA512, algorithms::ECDSA_P521_SHA512),
    (SignatureScheme::ED25519, algorithms::ED25519),
    (SignatureScheme::RSA_PSS_SHA256, algorithms::RSA_PSS_2048_8192_SHA256_LEGACY_KEY),
    (SignatureScheme::RSA_PSS_SHA384, algorithms::RSA_PSS_2048_8192_SHA384_LEGACY_KEY),
    (SignatureScheme::RSA_PSS_SHA512, algorithms::RSA_PSS_2048_8192_SHA512_LEGACY_KEY),
];

/// What may sign a certificate, besides those.
static CERTIFICATE_ONLY: [&dyn Algorithm; 5] = [
    algorithms::ECDSA_P256_SHA384,
    algorithms::ECDSA_P384_SHA256,
    algorithms::RSA_PKCS1_2048_8192_SHA256,
    algorithms::RSA_PKCS1_2048_8192_SHA384,
    algorithms::RSA_PKCS1_2048_8192_SHA512,
];

const MAX_REMEMBERED: usize = 1024;

/// The notaries and root certificates that a verifier trusts. Cheap to clone.
#[derive(Clone)]
pub struct Anchors(Arc<Inner>);

struct Inner {
    notaries: Vec<VerifyingKey>,
    roots: Vec<TrustAnchor<'static>>,
    good_signatures: Mutex<HashSet<[u8; 32]>>,
}

impl Anchors {
    /// Fails if a key or a root cannot be parsed.
    pub fn new(notaries: &[SealKey], roots: &[CertificateDer]) -> Result<Self, Error> {
        let parse_root = |(index, root)| match webpki::anchor_from_trusted_cert(root) {
            Ok(anchor) => Ok(anchor.to_owned()),
            Err(_) => Err(CertificateFault::BadRoot(index)),
        };
        Ok(Self(Arc::new(Inner {
            notaries: notaries.iter().map(|key| key.verifying_key()).collect::<Result<_, _>>()?,
            roots: roots.iter().enumerate().map(parse_root).collect::<Result<_, _>>()?,
            good_signatures: Mutex::default(),
        })))
    }

    pub(crate) fn verify_seal(&self, seal: &SignedSeal) -> Result<(), SealFault> {
        let key = self.0.notaries.iter().find(|key| key.to_bytes() == seal.notary.to_bytes());
        seal.verify(key.ok_or(SealFault::UntrustedNotary)?)
    }

    /// Checks that the chain was valid for `host` at the given time, and returns the index of its
    /// root.
    pub(crate) fn verify_chain(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        unix_seconds: u64,
    ) -> Result<usize, CertificateFault> {
        let Inner { roots, good_signatures, .. } = &*self.0;
        let all = HANDSHAKE_SCHEMES
            .iter()
            .map(|(_, algorithm)| algorithm)
            .chain(&CERTIFICATE_ONLY)
            .enumerate();
        let all: Vec<_> =
            all.map(|(id, &algorithm)| Remembered { id, algorithm, good_signatures }).collect();
        let all: Vec<_> = all.iter().map(|algorithm| algorithm as &dyn Algorithm).collect();

        let leaf = EndEntityCert::try_from(leaf).map_err(fault)?;
        let time = UnixTime::since_unix_epoch(Duration::from_secs(unix_seconds));
        let path = leaf.verify_for_usage(
            &all,
            roots,
            intermediates,
            time,
            KeyUsage::server_auth(),
            None,
            None,
        );
        let anchor = path.map_err(fault)?.anchor();
        leaf.verify_is_valid_for_subject_name(host).map_err(fault)?;
        roots.iter().position(|root| ptr::eq(root, anchor)).ok_or(CertificateFault::UnknownIssuer)
    }
}

impl fmt::Debug for Anchors {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Anchors({} notaries, {} roots)", self.0.notaries.len(), self.0.roots.len())
    }
}

/// Checks the signature in a CertificateVerify message.
pub(crate) fn verify_handshake_signature(
    leaf: &CertificateDer,
    scheme: SignatureScheme,
    message: &[u8],
    signature: &[u8],
) -> Result<(), CertificateFault> {
    let known = HANDSHAKE_SCHEMES.iter().find(|(known, _)| *known == scheme);
    let (_, algorithm) = known.ok_or(CertificateFault::Signature)?;
    let leaf = EndEntityCert::try_from(leaf).map_err(fault)?;
    leaf.verify_signature(*algorithm, message, signature).map_err(|_| CertificateFault::Signature)
}

fn fault(error: webpki::Error) -> CertificateFault {
    match error {
        webpki::Error::UnknownIssuer => CertificateFault::UnknownIssuer,
        webpki::Error::CertExpired { .. } | webpki::Error::CertNotValidYet { .. } => {
            CertificateFault::OutOfDate
        }
        webpki::Error::CertNotValidForName(_) => CertificateFault::WrongHost,
        other => CertificateFault::Invalid(other.to_string()),
    }
}

/// An algorithm that remembers good signatures. Only the arithmetic is skipped for a chain that was
/// seen before: dates, names and constraints are checked each time, so the memory cannot change a
/// verdict.
#[derive(Debug)]
struct Remembered<'a> {
    id: usize,
    algorithm: &'static dyn Algorithm,
    good_signatures: &'a Mutex<HashSet<[u8; 32]>>,
}

impl Algorithm for Remembered<'_> {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let mut hash = Sha256::new_with_prefix(self.id.to_be_bytes());
        for part in [key, message, signature] {
            hash.update(part.len().to_be_bytes());
            hash.update(part);
        }
        let fingerprint = hash.finalize().into();
        let good = || self.good_signatures.lock().unwrap_or_else(PoisonError::into_inner);
        if good().contains(&fingerprint) {
            return Ok(());
        }
        self.algorithm.verify_signature(key, message, signature)?;
        let mut good = good();
        if good.len() == MAX_REMEMBERED {
            good.clear();
        }
        good.insert(fingerprint);
        Ok(())
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.signature_alg_id()
    }
}
