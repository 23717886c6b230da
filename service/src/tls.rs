//! A server's certificate.

use std::{path::PathBuf, sync::Arc};

use rustls::{
    ServerConfig,
    pki_types::{
        CertificateDer, PrivateKeyDer,
        pem::{self, PemObject},
    },
};
use serde::{Deserialize, Serialize};
use tokio_rustls::TlsAcceptor;

/// Where a server's certificate and its key are.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    /// The chain in PEM, the server's own certificate first.
    pub certificate: PathBuf,
    /// The private key in PEM.
    pub key: PathBuf,
}

/// Why TLS cannot be served.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    /// A file cannot be read.
    #[error("cannot read {}: {}", .0.display(), .1)]
    Read(PathBuf, std::io::Error),
    /// A file does not hold what it should.
    #[error("{} holds no PEM {}", .0.display(), .1)]
    Content(PathBuf, &'static str),
    /// The key is not the certificate's, or is of an unknown kind.
    #[error("the TLS certificate and key cannot be used together: {0}")]
    Pair(rustls::Error),
}

impl Tls {
    /// Reads both files, and checks that they belong together.
    pub fn acceptor(&self) -> Result<TlsAcceptor, TlsError> {
        // The parser's own errors can quote a line of the key.
        let unusable = |path: &PathBuf, wanted, error| match error {
            pem::Error::Io(cause) => TlsError::Read(path.clone(), cause),
            _ => TlsError::Content(path.clone(), wanted),
        };
        let chain = CertificateDer::pem_file_iter(&self.certificate)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .and_then(
                |chain| if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) },
            )
            .map_err(|error| unusable(&self.certificate, "certificate", error))?;
        let key = PrivateKeyDer::from_pem_file(&self.key)
            .map_err(|error| unusable(&self.key, "private key", error))?;

        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let mut config = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(TlsError::Pair)?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }
}
