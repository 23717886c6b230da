use std::sync::{Arc, Mutex};

use earnest_llm::MAX_BODY_BYTES;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::*;

#[tokio::test]
async fn it_negotiates_tls_13_and_h2() {
    let dir = tempfile::tempdir().unwrap();
    let provider = Provider::new(dir.path(), KEY, Model::simulated(&[], 1)).unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(provider.ca_path()).unwrap()).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let tcp = tokio::net::TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    tokio::spawn(provider.serve(listener));

    let crypto = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = rustls::ClientConfig::builder_with_provider(crypto);
    let mut config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".to_vec()];
    let connector = tokio_rustls::TlsConnector::from(Arc::new(config));
    let tls = connector.connect(HOST.try_into().unwrap(), tcp).await.unwrap();
    let (_, session) = tls.get_ref();
    assert_eq!(session.protocol_version(), Some(rustls::ProtocolVersion::TLSv1_3));
    assert_eq!(session.alpn_protocol(), Some(&b"h2"[..]));
}

#[tokio::test]
async fn the_first_ca_is_still_good_after_a_restart() {
    let dir = tempfile::tempdir().unwrap();
    let start = || Provider::new(dir.path(), KEY, Model::simulated(&[], 1)).unwrap();
    let first_ca = dir.path().join("first.pem");
    std::fs::copy(start().ca_path(), &first_ca).unwrap();
    let upstream = Upstream::serve(start(), &first_ca).await;
    assert_eq!(upstream.send(&ask(Api::Chat, "Hi", json!({}))).await.0, 200);
}

#[tokio::test]
async fn a_wrong_key_is_quoted_and_nothing_is_served() {
    let upstream = Upstream::simulated().await;
    for api in Api::ALL {
        let response = upstream.post(&ask(api, "Hi", json!({})), "sk-wrong").send().await.unwrap();
        assert_eq!(response.status(), 401);
        let error = response.json::<Value>().await.unwrap();
        assert_eq!(error["error"]["message"], "incorrect API key provided: sk-wrong");
    }
    assert_eq!(upstream.provider.served(), 0);
}

#[tokio::test]
async fn only_messages_takes_its_key_in_either_header() {
    let upstream = Upstream::simulated().await;
    let post = |api: Api| {
        let url = format!("{}{}", upstream.url, api.path());
        upstream.client.post(url).body(ask(api, "Hi", json!({})).body)
    };
    assert_eq!(post(Api::Messages).bearer_auth(KEY).send().await.unwrap().status(), 200);
    assert_eq!(post(Api::Chat).header("x-api-key", KEY).send().await.unwrap().status(), 401);
}

#[tokio::test]
async fn bad_requests_are_refused_by_name() {
    let upstream = Upstream::simulated().await;
    for (call, status, message) in [
        (Call::post("/v1/images", "{}"), 404, "cannot POST /v1/images"),
        (Call::post("/v1/responses", "{"), 400, "not valid JSON"),
        (Call::post("/v1/responses", "[]"), 400, "model: field required"),
        (ask(Api::Chat, "", json!({"messages": []})), 400, "messages: field required"),
        (ask(Api::Messages, "", json!({"max_tokens": null})), 400, "max_tokens: field required"),
        (ask(Api::Chat, "simulate events=0", json!({})), 400, "cannot simulate"),
        (ask(Api::Chat, "simulate status=529", json!({})), 529, "a simulated failure"),
    ] {
        let refusal = upstream.send(&call).await;
        assert!(refusal.0 == status && refusal.1.contains(message), "{refusal:?}");
    }
}

#[tokio::test]
async fn it_takes_bodies_up_to_the_limit() {
    let upstream = Upstream::simulated().await;
    for (size, status) in [(MAX_BODY_BYTES, 200), (MAX_BODY_BYTES + 1, 413)] {
        let mut body = ask(Api::Chat, "Hi", json!({})).body.to_vec();
        body.resize(size, b' ');
        assert_eq!(upstream.send(&Call::post(Api::Chat.path(), body)).await.0, status);
    }
}

#[tokio::test]
async fn the_hook_sees_each_call_without_its_key() {
    let dir = tempfile::tempdir().unwrap();
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let provider = Provider::new(dir.path(), KEY, Model::simulated(&[], 1)).unwrap();
    let ca = provider.ca_path().to_owned();
    let provider = provider.with_effort(move |call| {
        log.lock().unwrap().push(call);
        async { Effort::Full }
    });
    let upstream = Upstream::serve(provider, &ca).await;
    for api in Api::ALL {
        let call = ask(api, "Hi", json!({}));
        upstream.complete(&call).await;
        let shown = seen.lock().unwrap().pop().unwrap();
        assert_eq!((&shown.path, &shown.body), (&call.path, &call.body));
        assert!(shown.headers.values().all(|value| !value.contains(KEY)));
    }
    assert_eq!(upstream.provider.served(), 3);
}
