//! What a seller offers: its upstreams, routes, prices, limits and notaries.

mod document;
mod origin;
mod quote;
mod route;

use std::{collections::BTreeMap, sync::Arc};

use earnest_leg::Anchors;
use earnest_signed::{Address, B256, Domain, Offer, Signature, Signer, digest::sha256};
use rustls_pki_types::{CertificateDer, pem::PemObject};
use serde::{Deserialize, Serialize};

pub(crate) use self::{document::Problem, origin::is_plain_path, route::post};
pub use self::{
    document::{Document, Limits, Notary, Outdated, Seller, Upstream, VERIFIER_VERSION},
    origin::Origin,
    quote::Unserved,
    route::Route,
};

/// The longest manifest text that is read.
pub const MAX_MANIFEST_BYTES: usize = 1 << 20;

/// A manifest as it travels: TOML text and the seller's signature over its [`Offer`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignedManifest {
    /// The seller's account.
    pub seller: Address,
    /// The TOML of a [`Document`].
    pub text: String,
    /// The seller's signature.
    pub signature: Signature,
}

/// A well-formed manifest whose signature has been checked. Cheap to clone.
///
/// Whether its notaries, roots and upstreams deserve trust is for each buyer to say.
#[derive(Clone)]
pub struct Manifest(Arc<Checked>);

struct Checked {
    signed: SignedManifest,
    document: Document,
    domain: Domain,
    digest: B256,
    roots: Vec<CertificateDer<'static>>,
    anchors: Anchors,
}

/// Why a manifest was not accepted.
#[derive(Debug, thiserror::Error)]
pub enum InvalidManifest {
    /// The text is longer than [`MAX_MANIFEST_BYTES`].
    #[error("the manifest is longer than {MAX_MANIFEST_BYTES} bytes")]
    TooLong,
    /// The text is not the TOML of a manifest.
    #[error("{0}")]
    Syntax(#[from] toml::de::Error),
    /// The text parses, but breaks a rule.
    #[error("line {line}: {problem}")]
    Rule {
        /// Where, counting from 1.
        line: usize,
        /// Which rule.
        problem: String,
    },
    /// The roots are not certificates.
    #[error("the manifest's roots are not PEM certificates: {0}")]
    Roots(String),
    /// The seller did not sign this text for this contract.
    #[error("the manifest is not signed by its seller for this chain and contract")]
    Signature,
}

impl Manifest {
    /// Checks `text` and signs it.
    pub fn sign(text: String, domain: &Domain, seller: &Signer) -> Result<Self, InvalidManifest> {
        let offer = offer(seller.address(), &text, &Document::parse(&text)?);
        let signature = seller.sign(domain, offer).signature;
        Self::open(SignedManifest { seller: seller.address(), text, signature }, domain)
    }

    /// Checks a manifest that came from elsewhere.
    pub fn open(signed: SignedManifest, domain: &Domain) -> Result<Self, InvalidManifest> {
        let document = Document::parse(&signed.text)?;
        let offer = offer(signed.seller, &signed.text, &document);
        if !domain.verifies(&offer, &signed.signature, signed.seller) {
            return Err(InvalidManifest::Signature);
        }
        let roots = read_roots(&document.roots)?;
        let seal_keys: Vec<_> = document.notaries.iter().map(|notary| notary.seal_key).collect();
        let anchors = Anchors::new(&seal_keys, &roots)
            .map_err(|error| InvalidManifest::Roots(error.to_string()))?;
        let digest = domain.digest(&offer);
        Ok(Self(Arc::new(Checked { signed, document, domain: *domain, digest, roots, anchors })))
    }

    /// The form to send or store.
    pub fn signed(&self) -> &SignedManifest {
        &self.0.signed
    }

    /// What the manifest says.
    pub fn document(&self) -> &Document {
        &self.0.document
    }

    /// The seller's account.
    pub fn seller(&self) -> Address {
        self.0.signed.seller
    }

    /// The contract that the manifest is signed for.
    pub fn domain(&self) -> &Domain {
        &self.0.domain
    }

    /// The digest of the [`Offer`], by which terms and orders name the manifest.
    pub fn digest(&self) -> B256 {
        self.0.digest
    }

    /// What the seller signed.
    pub fn offer(&self) -> Offer {
        offer(self.seller(), &self.0.signed.text, &self.0.document)
    }

    /// The certificates that the upstreams' chains may end at.
    pub fn roots(&self) -> &[CertificateDer<'static>] {
        &self.0.roots
    }

    /// The upstreams, by the names that routes use.
    pub fn upstreams(&self) -> &BTreeMap<String, Upstream> {
        &self.0.document.upstreams
    }

    pub(crate) fn anchors(&self) -> &Anchors {
        &self.0.anchors
    }
}

impl std::fmt::Debug for Manifest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Manifest").field(&self.digest()).finish()
    }
}

/// Reads PEM certificates.
pub fn read_roots(pem: &str) -> Result<Vec<CertificateDer<'static>>, InvalidManifest> {
    let roots: Result<_, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    roots.map_err(|error| InvalidManifest::Roots(error.to_string()))
}

/// Writes certificates as PEM.
pub fn write_roots<'a>(roots: impl IntoIterator<Item = &'a CertificateDer<'a>>) -> String {
    let style = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    let encode = |root: &CertificateDer| {
        pem::encode_config(&pem::Pem::new("CERTIFICATE", root.to_vec()), style)
    };
    roots.into_iter().map(encode).collect()
}

fn offer(seller: Address, text: &str, document: &Document) -> Offer {
    Offer { seller, notaries: document.ruling_keys(), document: sha256(text) }
}
