//! A root, an intermediate and a server's certificate.

use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, SignatureAlgorithm,
};
use rustls::{
    ServerConfig, SupportedProtocolVersion,
    crypto::{CryptoProvider, aws_lc_rs::default_provider},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};

#[derive(Clone)]
pub struct Pki {
    pub root_pem: String,
    pub chain_pem: String,
    pub key_pem: String,
}

impl Pki {
    pub fn ecdsa() -> Self {
        Self::new(&rcgen::PKCS_ECDSA_P256_SHA256, |_| {})
    }

    pub fn rsa() -> Self {
        Self::new(&rcgen::PKCS_RSA_SHA256, |_| {})
    }

    /// `edit` may change the server's certificate, which is otherwise good from 2020 to 2120.
    pub fn new(
        algorithm: &'static SignatureAlgorithm,
        edit: impl FnOnce(&mut CertificateParams),
    ) -> Self {
        let key = || KeyPair::generate_for(algorithm).unwrap();
        let authority = |name: &str| {
            let mut params = CertificateParams::default();
            params.distinguished_name.push(DnType::CommonName, name);
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            params
        };
        let id = hex::encode(&key().public_key_raw()[20..24]);
        let root =
            CertifiedIssuer::self_signed(authority(&format!("Test root {id}")), key()).unwrap();
        let intermediate =
            CertifiedIssuer::signed_by(authority(&format!("Test issuer {id}")), key(), &root)
                .unwrap();

        let mut params =
            CertificateParams::new(["localhost", "127.0.0.1", "other.test"].map(String::from))
                .unwrap();
        (params.not_before, params.not_after) =
            (rcgen::date_time_ymd(2020, 1, 1), rcgen::date_time_ymd(2120, 1, 1));
        edit(&mut params);
        let key = key();
        let leaf = params.signed_by(&key, &intermediate).unwrap();
        Self {
            root_pem: root.pem(),
            chain_pem: leaf.pem() + &intermediate.pem(),
            key_pem: key.serialize_pem(),
        }
    }

    pub fn roots(&self) -> Vec<CertificateDer<'static>> {
        certificates(&self.root_pem)
    }

    /// TLS 1.3 with HTTP/2.
    pub fn server(&self) -> ServerConfig {
        self.server_with(default_provider(), &rustls::version::TLS13)
    }

    /// The key need not be the certificate's.
    pub fn server_with(
        &self,
        provider: CryptoProvider,
        version: &'static SupportedProtocolVersion,
    ) -> ServerConfig {
        let key = PrivateKeyDer::from_pem_slice(self.key_pem.as_bytes()).unwrap();
        let key = CertifiedKey::new(
            certificates(&self.chain_pem),
            provider.key_provider.load_private_key(key).unwrap(),
        );
        let mut config = ServerConfig::builder_with_provider(provider.into())
            .with_protocol_versions(&[version])
            .unwrap()
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(key)));
        config.alpn_protocols = vec![b"h2".to_vec()];
        config
    }
}

fn certificates(pem: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).map(Result::unwrap).collect()
}
