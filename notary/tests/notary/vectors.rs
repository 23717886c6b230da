//! Records the legs in `vectors/leg/`, which `earnest-leg`'s own tests check.

use earnest_leg::{Leg, Request, open};
use serde_json::json;

use crate::support::{KEY, Rig, pki::Pki, program::Program, rogue::Rogue, script::*};

fn write(name: &str, note: &str, rig: &Rig, request: &Request, leg: &Leg) {
    let expected = match open(&rig.anchors, request, leg) {
        Ok(response) => {
            let body = str::from_utf8(&response.body).unwrap();
            json!({ "response": { "status": response.status, "headers": response.headers, "body": body } })
        }
        Err(error) => {
            json!({ "failure": { "check": error.check(), "message": error.to_string() } })
        }
    };
    let Request { method, host, port, path, headers, body, credential, binding } = request;
    let vector = json!({
        "note": note,
        "notary": rig.notary.link.key,
        "root": rig.pki.root_pem,
        "request": {
            "method": method.as_str(), "host": host, "port": port, "path": path, "headers": headers,
            "body": str::from_utf8(body).unwrap(), "credential": credential, "binding": binding,
        },
        "leg": leg,
        "digest": hex::encode(leg.digest()),
        "expected": expected,
    });
    let path = format!("{}/../vectors/leg/{name}.json", env!("CARGO_MANIFEST_DIR"));
    std::fs::write(path, format!("{vector:#}\n")).unwrap();
}

#[tokio::test]
#[ignore = "replaces the frozen vectors"]
async fn record() {
    let retry = "ssl_ecdh_curve secp384r1; ssl_conf_command Ciphersuites TLS_AES_256_GCM_SHA384;";
    let chacha = "ssl_verify_client optional_no_ca; ssl_conf_command Ciphersuites TLS_CHACHA20_POLY1305_SHA256;";
    for (name, note, program, pki) in [
        ("plain", "Caddy: AES-128-GCM, an ECDSA chain.", Program::Caddy, Pki::ecdsa()),
        (
            "retry",
            "nginx: HelloRetryRequest, AES-256-GCM, an RSA chain.",
            Program::Nginx(retry),
            Pki::rsa(),
        ),
        (
            "chacha",
            "nginx: ChaCha20-Poly1305, CertificateRequest.",
            Program::Nginx(chacha),
            Pki::ecdsa(),
        ),
    ] {
        let (rig, _running) = program.rig(pki).await;
        let request = rig.post("/digest?of=body", "the question");
        write(name, note, &rig, &request, &rig.attest(&request).await.unwrap().0);
    }

    let (node, _running) = Program::Node.rig(Pki::ecdsa()).await;
    let request = Request { credential: None, host: "127.0.0.1".into(), ..node.get("/public") };
    let note = "Node: a GET with no credential, to an IP address.";
    write("public", note, &node, &request, &node.attest(&request).await.unwrap().0);

    let ornate = rig(crate::responses::ornate).await;
    let request = ornate.post("/", "the question");
    let note = "A scripted server: 1xx, CONTINUATION, padding, KeyUpdate, SETTINGS, PING, GOAWAY and trailers.";
    write("ornate", note, &ornate, &request, &ornate.attest(&request).await.unwrap().0);

    let rig = rig(echo).await;
    let mut request = rig.post("/", [b"filler", &last_data("swapped")[..]].concat());
    request.credential.as_mut().unwrap().length += 32;
    let mut rogue = Rogue::connect(&rig).await;
    rogue.head(&request).padded(23, KEY.as_bytes(), 32).key_update().ping_and_body(&request);
    let note =
        "A cheat: padding in the hidden record makes the server read frames inside the body.";
    write("padded-credential", note, &rig, &request, &rogue.leg_after("swapped").await);

    let request = rig.post("/", "the question");
    let mut rogue = Rogue::connect(&rig).await;
    rogue.honest(&request).record(&frame(0xfa, 0, 0, b"anything at all"));
    let note = "A cheat: a frame of free bytes follows the request.";
    write("stray-frame", note, &rig, &request, &rogue.leg_after("question").await);

    let mut rogue =
        Rogue::connect_with(&rig, "other.test", crate::support::rogue::client_config()).await;
    let note = "A cheat: the hello names another tenant of the server.";
    write(
        "other-tenant",
        note,
        &rig,
        &request,
        &rogue.honest(&request).leg_after("question").await,
    );
}
