//! The prover's TLS handshake, which rustls performs and then hands over as secrets.

use std::sync::{Arc, Mutex, PoisonError};

use rustls::{
    AlertDescription, CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct,
    KeyLog, OtherError, PeerIncompatible, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{
        CryptoProvider,
        aws_lc_rs::{cipher_suite, default_provider, kx_group},
    },
};
use rustls_pki_types::{CertificateDer, ServerName, UnixTime};
use zeroize::Zeroizing;

use crate::{
    Anchors, CertificateFault, ProveError, anchors,
    record::{Secret, Suite},
};

pub(super) fn client_config(anchors: Anchors) -> ClientConfig {
    let provider = CryptoProvider {
        cipher_suites: vec![
            cipher_suite::TLS13_AES_128_GCM_SHA256,
            cipher_suite::TLS13_AES_256_GCM_SHA384,
            cipher_suite::TLS13_CHACHA20_POLY1305_SHA256,
        ],
        // Every byte of the hellos stays in the leg, and a post-quantum group would add 2 KB to
        // each.
        kx_groups: vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1],
        ..default_provider()
    };
    let mut config = ClientConfig::builder_with_provider(provider.into())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .expect("the suites are those of TLS 1.3")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(AsVerifiersWill(anchors)))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".to_vec()];
    config.resumption = rustls::client::Resumption::disabled();
    config.cert_decompressors.clear();
    config
}

/// A handshake in progress.
pub(super) struct Handshaker {
    connection: ClientConnection,
    log: Arc<SecretLog>,
}

/// The traffic secrets of a finished handshake.
pub(super) struct Secrets {
    pub client_handshake: Secret,
    pub server_handshake: Secret,
    pub client: Secret,
    pub server: Secret,
}

impl Handshaker {
    pub fn new(config: &ClientConfig, name: ServerName<'static>) -> Result<Self, ProveError> {
        let log = Arc::new(SecretLog::default());
        let mut config = config.clone();
        config.key_log = log.clone();
        Ok(Self { connection: ClientConnection::new(config.into(), name).map_err(explain)?, log })
    }

    pub fn is_done(&self) -> bool {
        !self.connection.is_handshaking()
    }

    pub fn read(&mut self, mut record: &[u8]) -> Result<(), ProveError> {
        while !record.is_empty() {
            let read = self.connection.read_tls(&mut record);
            if !read.is_ok_and(|length| length > 0) {
                return Err(ProveError::Handshake(rustls::Error::HandshakeNotComplete));
            }
            self.connection.process_new_packets().map_err(explain)?;
        }
        Ok(())
    }

    /// The records to send next.
    pub fn flight(&mut self) -> Vec<u8> {
        let mut flight = Vec::new();
        while self.connection.write_tls(&mut flight).is_ok_and(|length| length > 0) {}
        flight
    }

    /// Ends rustls's part. Were it to write again, it would reuse the nonces of the prover's own
    /// records.
    pub fn into_secrets(self) -> Result<Secrets, ProveError> {
        if self.connection.alpn_protocol() != Some(b"h2") {
            return Err(ProveError::NoHttp2);
        }
        let suite = self
            .connection
            .negotiated_cipher_suite()
            .and_then(|suite| Suite::from_id(suite.suite().into()));
        let log = self.log.0.lock().unwrap_or_else(PoisonError::into_inner);
        let secret = |label: &str| {
            let logged = log.iter().find(|(logged, _)| logged == label);
            suite
                .zip(logged)
                .and_then(|(suite, (_, bytes))| Secret::new(suite, bytes))
                .ok_or(ProveError::NoTls13)
        };
        Ok(Secrets {
            client_handshake: secret("CLIENT_HANDSHAKE_TRAFFIC_SECRET")?,
            server_handshake: secret("SERVER_HANDSHAKE_TRAFFIC_SECRET")?,
            client: secret("CLIENT_TRAFFIC_SECRET_0")?,
            server: secret("SERVER_TRAFFIC_SECRET_0")?,
        })
    }
}

fn explain(error: rustls::Error) -> ProveError {
    use rustls::Error::{AlertReceived, InvalidCertificate, PeerIncompatible as Incompatible};
    match &error {
        AlertReceived(AlertDescription::ProtocolVersion)
        | Incompatible(PeerIncompatible::ServerTlsVersionIsDisabledByOurConfig)
        | Incompatible(PeerIncompatible::ServerDoesNotSupportTls12Or13) => ProveError::NoTls13,
        AlertReceived(AlertDescription::NoApplicationProtocol) => ProveError::NoHttp2,
        InvalidCertificate(CertificateError::Other(OtherError(cause))) => {
            match cause.downcast_ref() {
                Some(fault) => ProveError::Certificate(CertificateFault::clone(fault)),
                None => ProveError::Handshake(error),
            }
        }
        _ => ProveError::Handshake(error),
    }
}

#[derive(Default)]
struct SecretLog(Mutex<Vec<(String, Zeroizing<Vec<u8>>)>>);

impl KeyLog for SecretLog {
    fn log(&self, label: &str, _client_random: &[u8], secret: &[u8]) {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push((label.into(), secret.to_vec().into()));
    }
}

impl std::fmt::Debug for SecretLog {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("SecretLog(..)")
    }
}

/// Checks the server with the verifier's own code, so that no credential goes to one that `open`
/// would refuse.
#[derive(Debug)]
struct AsVerifiersWill(Anchors);

impl ServerCertVerifier for AsVerifiersWill {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        self.0.verify_chain(leaf, intermediates, name, now.as_secs()).map_err(refusal)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _message: &[u8],
        _leaf: &CertificateDer,
        _signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(PeerIncompatible::Tls12NotOffered.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        anchors::verify_handshake_signature(leaf, signed.scheme, message, signed.signature())
            .map_err(refusal)?;
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        use SignatureScheme::{RSA_PKCS1_SHA256, RSA_PKCS1_SHA384, RSA_PKCS1_SHA512};
        let for_certificates = [RSA_PKCS1_SHA256, RSA_PKCS1_SHA384, RSA_PKCS1_SHA512];
        anchors::HANDSHAKE_SCHEMES
            .iter()
            .map(|(scheme, _)| *scheme)
            .chain(for_certificates)
            .collect()
    }
}

fn refusal(fault: CertificateFault) -> rustls::Error {
    CertificateError::Other(OtherError(Arc::new(fault))).into()
}
