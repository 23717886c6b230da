//! The provider's certificate, and the CA that exists only to sign it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::crypto::{
    CryptoProvider,
    aws_lc_rs::{default_provider, kx_group},
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use super::HOST;
use crate::files::write_private;

const CA_FILE: &str = "provider-ca.pem";
const SERVER_FILE: &str = "provider.pem";

pub(super) struct Identity {
    pub(super) ca_path: PathBuf,
    pub(super) acceptor: TlsAcceptor,
}

impl Identity {
    pub(super) fn load_or_create(dir: &Path) -> anyhow::Result<Self> {
        let ca_path = std::path::absolute(dir.join(CA_FILE))?;
        if !ca_path.exists() {
            create(dir).with_context(|| format!("cannot create a CA in {}", dir.display()))?;
        }
        let path = dir.join(SERVER_FILE);
        let config = load(&path).with_context(|| format!("cannot load {}", path.display()))?;
        Ok(Self { ca_path, acceptor: Arc::new(config).into() })
    }
}

/// The CA's key is never stored, so trusting the CA trusts this one certificate.
fn create(dir: &Path) -> anyhow::Result<()> {
    let mut ca = CertificateParams::default();
    ca.distinguished_name.push(DnType::CommonName, "Earnest sandbox CA");
    ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let ca =
        CertifiedIssuer::self_signed(ca, KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)?;

    let mut server = CertificateParams::new([HOST.to_owned()])?;
    server.distinguished_name.push(DnType::CommonName, HOST);
    server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    server.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    let server = server.signed_by(&key, &ca)?;

    std::fs::create_dir_all(dir)?;
    // The CA's file comes last, since it marks the pair as whole.
    write_private(&dir.join(SERVER_FILE), server.pem() + &key.serialize_pem())?;
    write_private(&dir.join(CA_FILE), ca.pem())
}

fn load(path: &Path) -> anyhow::Result<ServerConfig> {
    let chain = vec![CertificateDer::from_pem_file(path)?];
    // X25519 first, as nginx has it. rustls would make each client retry its hello for P-384.
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1];
    let crypto = Arc::new(CryptoProvider { kx_groups, ..default_provider() });
    let mut config = ServerConfig::builder_with_provider(crypto)
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_file(path)?)?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(config)
}
