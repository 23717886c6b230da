//! Serving TLS.

use std::fs;

use earnest_service::{Tls, TlsError};

use crate::support::{client, start};

#[tokio::test]
async fn a_certificate_is_served_and_files_that_do_not_fit_are_named() {
    let dir = tempfile::tempdir().unwrap();
    let tls = Tls { certificate: dir.path().join("chain.pem"), key: dir.path().join("key.pem") };
    assert!(matches!(tls.acceptor(), Err(TlsError::Read(path, _)) if path == tls.certificate));

    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    fs::write(&tls.certificate, identity.cert.pem()).unwrap();
    fs::write(&tls.key, identity.cert.pem()).unwrap();
    assert!(matches!(tls.acceptor(), Err(TlsError::Content(_, "private key"))));
    fs::write(&tls.key, rcgen::KeyPair::generate().unwrap().serialize_pem()).unwrap();
    assert!(matches!(tls.acceptor(), Err(TlsError::Pair(_))));

    fs::write(&tls.key, identity.signing_key.serialize_pem()).unwrap();
    let server = start(|server| server.tls = Some(tls.acceptor().unwrap()));
    let root = reqwest::Certificate::from_der(identity.cert.der()).unwrap();
    let client = client().tls_certs_only([root]).build().unwrap();
    let echo =
        |scheme| client.post(format!("{scheme}://{}/echo", server.address)).body("hi").send();
    assert_eq!(echo("https").await.unwrap().text().await.unwrap(), "hi");
    assert!(echo("http").await.is_err());
}
