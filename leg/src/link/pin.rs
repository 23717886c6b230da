//! TLS to a notary, which is known by its seal key and needs no certificate authority.

use std::{io, sync::Arc};

use ed25519_dalek::{Signature, VerifyingKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, PeerIncompatible, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
};
use rustls_pki_types::{CertificateDer, ServerName, UnixTime};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::SealKey;

/// Connects to the notary at `address` (`host:port`) for the ALPN `protocol`. Fails unless the
/// notary holds `key`.
pub async fn connect(
    address: &str,
    key: SealKey,
    protocol: &[u8],
) -> io::Result<TlsStream<TcpStream>> {
    let pin = Pin(key.verifying_key().map_err(io::Error::other)?);
    let mut config =
        ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .map_err(io::Error::other)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(pin))
            .with_no_client_auth();
    config.alpn_protocols = vec![protocol.to_vec()];
    config.resumption = rustls::client::Resumption::disabled();

    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    let host =
        address.rsplit_once(':').and_then(|(host, _)| ServerName::try_from(host.to_owned()).ok());
    let name = host.unwrap_or(socket.peer_addr()?.ip().into());
    TlsConnector::from(Arc::new(config)).connect(name, socket).await.map_err(|error| {
        match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => {
                io::Error::other(format!("it does not hold the key {key}"))
            }
            _ => error,
        }
    })
}

/// Accepts a handshake only if the pinned key signed it. The certificate then has nothing to add.
#[derive(Debug)]
struct Pin(VerifyingKey);

impl ServerCertVerifier for Pin {
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        _: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Signature::from_slice(signed.signature())
            .and_then(|signature| self.0.verify_strict(message, &signature))
            .map(|()| HandshakeSignatureValid::assertion())
            .map_err(|_| CertificateError::BadSignature.into())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ED25519]
    }

    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(PeerIncompatible::Tls12NotOffered.into())
    }
}
