//! What a probe tells a seller.

use earnest_leg::{CertificateFault, ProveError, link::Closure, probe};
use tokio::io::AsyncWriteExt;

use crate::support::{Rig, assert_fails, listen, pki::Pki, program::Program, reserve, script::*};

/// Probes directly and through a notary, which must agree.
async fn finding(pki: &Pki, port: u16) -> Result<u16, ProveError> {
    let direct = probe("localhost", port, &pki.roots()).await.map(|found| found.status);
    let relayed = Rig::new(pki.clone(), port)
        .await
        .prover
        .probe("localhost", port)
        .await
        .map(|found| found.status);
    assert_eq!(format!("{direct:?}"), format!("{relayed:?}"));
    direct
}

#[tokio::test]
async fn a_good_upstream_and_its_root() {
    let rig = answering(vec![head("401", &[]), last_data("who?")]).await;
    assert_eq!(finding(&rig.pki, rig.port).await.unwrap(), 401);
    let roots = [Pki::ecdsa().roots(), rig.pki.roots(), Pki::ecdsa().roots()].concat();
    assert_eq!(probe("localhost", rig.port, &roots).await.unwrap().root, roots[1]);
}

#[tokio::test]
async fn no_tls_1_3() {
    let pki = Pki::ecdsa();
    let nginx = Program::Nginx("ssl_conf_command MaxProtocol TLSv1.2; ssl_protocols TLSv1.2;");
    assert_fails!(finding(&pki, nginx.start(&pki).await.port).await, ProveError::NoTls13);
}

#[tokio::test]
async fn no_http_2() {
    let pki = Pki::ecdsa();
    for protocols in [vec![b"http/1.1".to_vec()], Vec::new()] {
        let mut tls = pki.server();
        tls.alpn_protocols = protocols;
        assert_fails!(finding(&pki, start(tls, echo).await).await, ProveError::NoHttp2);
    }
}

#[tokio::test]
async fn a_connection_that_ends_at_the_key_update() {
    let rig = rig(async |mut peer| {
        peer.until(WINDOW_UPDATE).await?;
        peer.until(SETTINGS).await?;
        peer.close().await
    })
    .await;
    assert_fails!(finding(&rig.pki, rig.port).await, ProveError::KeyUpdateRefused(_));
}

#[tokio::test]
async fn an_unknown_root() {
    let rig = rig(echo).await;
    assert_fails!(
        finding(&Pki::ecdsa(), rig.port).await,
        ProveError::Certificate(CertificateFault::UnknownIssuer)
    );
}

#[tokio::test]
async fn a_port_that_is_closed_or_speaks_plain_http() {
    let (listener, port) = listen().await;
    let plain = tokio::spawn(async move {
        let mut open = Vec::new();
        while let Ok((mut socket, _)) = listener.accept().await {
            socket.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").await.unwrap();
            open.push(socket);
        }
    });
    assert_fails!(finding(&Pki::ecdsa(), port).await, ProveError::Closed(Closure::NotTls));
    plain.abort();

    let (_reserved, closed) = reserve();
    assert_fails!(probe("127.0.0.1", closed, &[]).await, ProveError::Closed(Closure::Unreachable));
}
