//! Honest legs against the TLS and HTTP/2 stacks that upstreams run.

use aws_lc_rs::digest::{SHA256, digest};
use earnest_leg::{MAX_REQUEST_BODY, Request, UpstreamReply, record::Suite};

use crate::support::{KEY, Rig, contains, pki::Pki, program::Program};

async fn upload(rig: &Rig, length: usize) -> earnest_leg::Leg {
    let body: Vec<_> = (0..=250).collect::<Vec<u8>>().repeat(length / 251 + 1)[..length].into();
    let expected = format!("POST order-1/node-a {}", hex::encode(digest(&SHA256, &body)));
    let (leg, response) = rig.attest(&rig.post("/digest?of=body", body)).await.unwrap();
    assert_eq!((response.status, &response.body[..]), (200, expected.as_bytes()));
    leg
}

async fn attests_every_kind_of_call(program: Program) {
    for pki in [Pki::ecdsa(), Pki::rsa()] {
        let (rig, _running) = program.rig(pki).await;
        assert_eq!(rig.prover.probe("localhost", rig.port).await.unwrap().root, rig.pki.roots()[0]);
        for length in [0, 1, 16_375, 16_376, 2 << 20] {
            upload(&rig, length).await;
        }

        let download = rig.attest(&rig.get("/download")).await.unwrap().1;
        assert!(download.body == "0123456789abcdef".repeat(1 << 16));

        let events: String = (0..500).map(|event| format!("data: {event}\n\n")).collect();
        assert_eq!(rig.attest(&rig.post("/stream", "go")).await.unwrap().1.body, events);

        let public = Request { credential: None, host: "127.0.0.1".into(), ..rig.get("/public") };
        assert_eq!(rig.attest(&public).await.unwrap().1.body, "no key needed");

        let missing = rig.call(&rig.get("/missing")).await.unwrap();
        assert!(
            matches!(missing, UpstreamReply::Unattested { status: 404, body, .. } if body == "no such path")
        );

        let mut misplaced = rig.get("/download");
        misplaced.credential.as_mut().unwrap().prefix = "Basic ".into();
        let refused = rig.call(&misplaced).await.unwrap();
        assert!(
            matches!(refused, UpstreamReply::Unattested { status: 401, body, .. } if !contains(&body, KEY))
        );
    }
}

#[tokio::test]
async fn nginx() {
    attests_every_kind_of_call(Program::Nginx("")).await;
}

#[tokio::test]
async fn haproxy() {
    attests_every_kind_of_call(Program::HaProxy).await;
}

#[tokio::test]
async fn caddy() {
    attests_every_kind_of_call(Program::Caddy).await;
}

#[tokio::test]
async fn node() {
    attests_every_kind_of_call(Program::Node).await;
}

#[tokio::test]
async fn bun() {
    attests_every_kind_of_call(Program::Bun).await;
}

#[tokio::test]
async fn each_cipher_suite() {
    for (suite, directive) in [
        (Suite::Aes128Gcm, "ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;"),
        (Suite::Aes256Gcm, "ssl_conf_command Ciphersuites TLS_AES_256_GCM_SHA384;"),
        (Suite::ChaCha20Poly1305, "ssl_conf_command Ciphersuites TLS_CHACHA20_POLY1305_SHA256;"),
    ] {
        let (rig, _running) = Program::Nginx(directive).rig(Pki::ecdsa()).await;
        assert_eq!(rig.prover.probe("localhost", rig.port).await.unwrap().suite, suite);
        upload(&rig, 100_000).await;
    }
}

#[tokio::test]
async fn a_hello_retry_request() {
    let (rig, _running) = Program::Nginx("ssl_ecdh_curve secp384r1;").rig(Pki::ecdsa()).await;
    let leg = upload(&rig, 10).await;
    assert_eq!(
        leg.server[11..15],
        [0xcf, 0x21, 0xad, 0x74],
        "the first ServerHello asks for a retry"
    );
}

#[tokio::test]
async fn a_server_that_would_take_a_client_certificate() {
    let (rig, _running) =
        Program::Nginx("ssl_verify_client optional_no_ca;").rig(Pki::ecdsa()).await;
    upload(&rig, 10).await;
}

#[tokio::test]
async fn a_server_that_answers_a_get_before_it_reads_the_ping() {
    let (rig, _running) = Program::Nginx("").rig(Pki::ecdsa()).await;
    assert_eq!(rig.attest(&rig.get("/static")).await.unwrap().1.body, "from nginx itself");
}

#[tokio::test]
async fn early_hints_continuation_padding_goaway_and_trailers_from_node() {
    let (rig, _running) = Program::Node.rig(Pki::ecdsa()).await;
    let response = rig.attest(&rig.get("/ornate")).await.unwrap().1;
    assert_eq!((response.status, &response.body[..]), (200, &b"ornate"[..]));
    assert!(response.headers.contains(&("x-long".into(), "~".repeat(40_000))));
}

#[tokio::test]
async fn the_longest_request() {
    let (rig, _running) = Program::HaProxy.rig(Pki::ecdsa()).await;
    upload(&rig, MAX_REQUEST_BODY).await;
}
