//! Provers that carry out a cheat against a live server, through the real notary.

use earnest_leg::{
    Anchors, CertificateFault, Error, Event, HandshakeFault, Leg, Request, RequestFault,
    ResponseFault, SealFault, open,
    record::{APPLICATION_DATA, Secret},
};
use earnest_notary::NotaryKey;

use crate::support::{
    KEY, Rig, body_of, contains,
    pki::Pki,
    program::Program,
    rogue::{Rogue, client_config},
    script::*,
};

/// Runs `cheat` against an echo server, which must have answered, and returns the verifier's
/// refusal.
async fn refusal_of(cheat: impl FnOnce(&mut Rogue, &Request)) -> Error {
    let rig = rig(echo).await;
    let (request, mut rogue) = (rig.post("/", "the question"), Rogue::connect(&rig).await);
    cheat(&mut rogue, &request);
    rig.refusal(&request, &rogue.leg_after("question").await)
}

/// A body with frames inside it, as a seller could arrange when one node's output is another's
/// input.
fn body_hiding(frames: &[u8]) -> Vec<u8> {
    [b"filler", frames].concat()
}

/// How many bytes the server must swallow to land on the frames of `body_hiding`: the PING, a
/// header and the filler.
const TO_HIDDEN_FRAMES: usize = 17 + 9 + 6;

#[tokio::test]
async fn the_rogue_prover_passes_when_it_is_honest() {
    let rig = rig(echo).await;
    let request = rig.post("/", "the question");
    let leg = Rogue::connect(&rig).await.honest(&request).leg_after("question").await;
    assert_eq!(open(&rig.anchors, &request, &leg).unwrap().body, "the question");
}

#[tokio::test]
async fn a_padded_hidden_record_swaps_the_body_but_loses_the_ping() {
    let rig = rig(echo).await;
    for decoy in [Vec::new(), frame(PING, 0, 0, b"a guess!")] {
        let mut request = rig.post("/", body_hiding(&[decoy, last_data("swapped")].concat()));
        request.credential.as_mut().unwrap().length += TO_HIDDEN_FRAMES;
        let mut rogue = Rogue::connect(&rig).await;
        rogue
            .head(&request)
            .padded(APPLICATION_DATA, KEY.as_bytes(), TO_HIDDEN_FRAMES)
            .key_update();
        let leg = rogue.ping_and_body(&request).leg_after("swapped").await;

        assert!(!contains(&rogue.heard(), "filler"), "the server answered the other body");
        assert_eq!(rig.refusal(&request, &leg), ResponseFault::Unacknowledged.into());
        assert_eq!(rig.events(&request, &leg), []);
    }
}

#[tokio::test]
async fn five_data_bytes_pose_as_the_key_update() {
    let rig = rig(echo).await;
    let request = rig.post("/", body_hiding(&last_data("swapped")));
    // The server stays in the hidden epoch. Neither that epoch's secret nor the next one reads what
    // follows.
    for claimed_epoch in [1, 2] {
        let mut rogue = Rogue::connect(&rig).await;
        if claimed_epoch == 1 {
            rogue.opening.body_secret = rogue.secret.next().expose().into();
        }
        let unknown_frame = [0, 0, TO_HIDDEN_FRAMES as u8 - 4, 0xfa, 0];
        rogue.head(&request).record(KEY.as_bytes()).record(&unknown_frame);
        let leg = rogue.ping_and_body(&request).leg_after("swapped").await;

        assert!(!contains(&rogue.heard(), "filler"), "the server answered the other body");
        assert_eq!(rig.refusal(&request, &leg), RequestFault::Undecryptable.into());
    }
}

#[tokio::test]
async fn a_key_update_takes_the_credentials_place() {
    let rig = rig(echo).await;
    let mut request = rig.post("/", body_hiding(&last_data("swapped")));
    request.credential.as_mut().unwrap().length = TO_HIDDEN_FRAMES;
    let mut rogue = Rogue::connect(&rig).await;
    rogue.opening.body_secret = rogue.secret.next().next().next().expose().into();
    rogue.head(&request).padded_key_update(TO_HIDDEN_FRAMES - 5).key_update();
    let leg = rogue.ping_and_body(&request).leg_after("swapped").await;
    assert_eq!(rig.refusal(&request, &leg), ResponseFault::Unacknowledged.into());
}

#[tokio::test]
async fn a_false_body_secret() {
    let refusal = refusal_of(|rogue, request| {
        rogue.opening.body_secret[0] ^= 1;
        rogue.honest(request);
    });
    assert_eq!(refusal.await, RequestFault::Undecryptable.into());
}

#[tokio::test]
async fn a_raw_key_and_iv_in_place_of_a_secret() {
    let rig = rig(echo).await;
    let (request, mut rogue) = (rig.post("/", "the question"), Rogue::connect(&rig).await);
    let leg = rogue.honest(&request).leg_after("question").await;
    let raw = |secret: &mut Vec<u8>| {
        let (key, iv) = Secret::new(rogue.secret.suite(), secret).unwrap().key_and_iv();
        *secret = [&key[..], &iv].concat();
    };
    let (mut for_body, mut for_response) = (leg.clone(), leg);
    raw(&mut for_body.opening.body_secret);
    raw(&mut for_response.opening.response_secret);
    assert_eq!(rig.refusal(&request, &for_body), HandshakeFault::Opening.into());
    assert_eq!(rig.refusal(&request, &for_response), HandshakeFault::Opening.into());
}

#[tokio::test]
async fn free_bytes_beside_the_ping() {
    let sharing = refusal_of(|rogue, request| {
        let both = [rogue.ping_frame(request), last_data(&request.body)].concat();
        rogue.head_and_credential(request).record(&both);
    });
    assert_eq!(sharing.await, RequestFault::Ping.into());
    let padded = refusal_of(|rogue, request| {
        let ping = rogue.ping_frame(request);
        rogue
            .head_and_credential(request)
            .padded(APPLICATION_DATA, &ping, 16)
            .record(&last_data(&request.body));
    });
    assert_eq!(padded.await, RequestFault::Ping.into());
}

#[tokio::test]
async fn a_leg_swollen_so_that_no_bundle_could_hold_it() {
    let rig = rig(echo).await;
    let request = rig.post("/", "x".repeat(100) + "question");
    let mut rogue = Rogue::connect(&rig).await;
    let ping = rogue.ping_frame(&request);
    rogue.head_and_credential(&request).record(&ping);
    for _ in 0..100 {
        rogue.record(&frame(DATA, 0, 1, b"x"));
    }
    let leg = rogue.record(&last_data("question")).leg_after("question").await;
    assert_eq!(rig.refusal(&request, &leg), RequestFault::Stray.into());
}

#[tokio::test]
async fn free_bytes_after_the_request() {
    for stray in [
        frame(GOAWAY, 0, 0, b"\0\0\0\0\0\0\0\0anything at all"),
        frame(0xfa, 0, 0, b"anything at all"),
        frame(WINDOW_UPDATE, 0, 0, b"\0any"),
        frame(PING, ACK, 0, b"unasked!"),
        frame(HEADERS, END_HEADERS | END_STREAM, 3, &block(&[(":path", "/second")])),
        [frame(SETTINGS, ACK, 0, &[]), frame(SETTINGS, ACK, 0, &[])].concat(),
        Vec::new(),
    ] {
        let refusal = refusal_of(|rogue, request| _ = rogue.honest(request).record(&stray));
        assert_eq!(refusal.await, RequestFault::Stray.into(), "{stray:?}");
    }
    let half_a_record =
        refusal_of(|rogue, request| _ = rogue.honest(request).raw(&[23, 3, 3, 1, 0, 7]));
    assert_eq!(half_a_record.await, RequestFault::Stray.into());
}

#[tokio::test]
async fn another_body_under_the_right_ping() {
    let with_body = |body: fn(&mut Rogue, &Request)| {
        refusal_of(move |rogue, request| {
            let ping = rogue.ping_frame(request);
            body(rogue.head_and_credential(request).record(&ping), request);
        })
    };
    let other = with_body(|rogue, _| _ = rogue.record(&last_data("any question")));
    assert_eq!(other.await, RequestFault::Body.into());
    let longer = with_body(|rogue, _| {
        _ = rogue.record(&data("the question")).record(&last_data(", briefly"))
    });
    assert_eq!(longer.await, RequestFault::Body.into());
    let padded = with_body(|rogue, request| {
        _ = rogue.padded(APPLICATION_DATA, &last_data(&request.body), 16)
    });
    assert_eq!(padded.await, RequestFault::Stray.into());
}

#[tokio::test]
async fn a_hidden_record_with_room_for_more_than_the_credential() {
    let refusal = refusal_of(|rogue, request| {
        let hidden = [KEY.as_bytes(), &data("Think less. ")].concat();
        rogue.head(request).record(&hidden).key_update().ping_and_body(request);
    });
    assert_eq!(refusal.await, RequestFault::Hidden.into());
}

#[tokio::test]
async fn cr_lf_in_the_credential_adds_no_header() {
    for program in
        [Program::Nginx(""), Program::HaProxy, Program::Caddy, Program::Node, Program::Bun]
    {
        let (rig, _running) = program.rig(Pki::ecdsa()).await;
        let (hidden, mut request) =
            (format!("{KEY}\r\nx-effort: low"), rig.post("/digest?of=body", "question"));
        request.credential.as_mut().unwrap().length = hidden.len();
        let mut rogue = Rogue::connect(&rig).await;
        rogue.head(&request).record(hidden.as_bytes()).key_update().ping_and_body(&request);
        let leg = rogue.leg_when(ends_the_stream).await;

        assert!(ends_the_stream(&rogue.heard()), "{program:?} did not answer");
        let refusal = rig.refusal(&request, &leg);
        use ResponseFault::{Declined, Reset, Status};
        assert!(
            matches!(refusal, Error::Response(Declined | Reset(1) | Status(400 | 401))),
            "{program:?}: {refusal:?}"
        );
    }
}

/// Whether these frames hold a status, a reset or a farewell.
fn ends_the_stream(mut frames: &[u8]) -> bool {
    while let [_, high, low, kind, ..] = *frames {
        if matches!(kind, HEADERS | RST_STREAM | GOAWAY) {
            return true;
        }
        frames = frames.get(9 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    false
}

#[tokio::test]
async fn a_stream_cut_at_a_genuine_seal() {
    let rig = rig(async |mut peer| {
        peer.request().await?;
        peer.send(&[head("200", &[]), data("the start")]).await?;
        peer.linger().await
    })
    .await;
    let request = rig.post("/", "the question");
    let leg = Rogue::connect(&rig).await.honest(&request).leg_after("the start").await;
    let events = rig.events(&request, &leg);
    assert_eq!((body_of(&events), events.contains(&Event::End)), (b"the start".into(), false));
    assert_eq!(rig.refusal(&request, &leg), ResponseFault::Incomplete.into());
}

#[tokio::test]
async fn an_error_passed_off_as_an_answer() {
    let rig = answering(vec![head("429", &[]), last_data("slow down")]).await;
    let request = rig.post("/", "the question");
    let leg = Rogue::connect(&rig).await.honest(&request).leg_after("slow down").await;
    assert_eq!(rig.refusal(&request, &leg), ResponseFault::Status(429).into());
}

#[tokio::test]
async fn a_leg_reused_for_another_purpose() {
    let rig = rig(echo).await;
    let request = rig.post("/", "the question");
    let leg = rig.attest(&request).await.unwrap().0;
    let reused = |edit: fn(&mut Request)| {
        let mut other = request.clone();
        edit(&mut other);
        rig.refusal(&other, &leg)
    };
    assert_eq!(reused(|other| other.binding = "order-2/node-a".into()), RequestFault::Head.into());
    assert_eq!(reused(|other| other.binding = "order-1/node-b".into()), RequestFault::Head.into());
    assert_eq!(reused(|other| other.path = "/other".into()), RequestFault::Head.into());
    assert_eq!(reused(|other| other.headers.clear()), RequestFault::Head.into());
    assert_eq!(reused(|other| other.credential = None), RequestFault::Head.into());
    assert_eq!(
        reused(|other| other.credential.as_mut().unwrap().length += 1),
        RequestFault::Head.into()
    );
    assert_eq!(
        reused(|other| other.credential.as_mut().unwrap().header = "x-model-name1".into()),
        RequestFault::Head.into()
    );
    assert_eq!(reused(|other| other.body = "any question".into()), RequestFault::Ping.into());
    assert_eq!(reused(|other| other.host = "other.test".into()), SealFault::WrongHost.into());
    assert_eq!(reused(|other| other.port ^= 1), SealFault::WrongHost.into());
}

#[tokio::test]
async fn a_response_spliced_in_or_sealed_by_a_stranger() {
    let rig = rig(echo).await;
    let request = rig.post("/", "the question");
    let (leg, other) = (
        rig.attest(&request).await.unwrap().0,
        rig.attest(&rig.post("/", "easier")).await.unwrap().0,
    );
    let spliced = Leg { server: other.server, ..leg.clone() };
    assert_eq!(rig.refusal(&request, &spliced), SealFault::WrongBytes.into());

    let trusting_another =
        Anchors::new(&[NotaryKey::generate().seal_key()], &rig.pki.roots()).unwrap();
    assert_eq!(open(&trusting_another, &request, &leg), Err(SealFault::UntrustedNotary.into()));
}

#[tokio::test]
async fn another_tenant_of_the_same_server() {
    let rig = rig(echo).await;
    let request = rig.post("/", "the question");
    let mut by_sni = Rogue::connect_with(&rig, "other.test", client_config()).await;
    let leg = by_sni.honest(&request).leg_after("question").await;
    assert_eq!(rig.refusal(&request, &leg), HandshakeFault::ServerName.into());

    let by_authority = Request { host: "other.test".into(), ..request.clone() };
    let leg = Rogue::connect(&rig).await.honest(&by_authority).leg_after("question").await;
    assert_eq!(rig.refusal(&request, &leg), RequestFault::Head.into());
}

#[tokio::test]
async fn a_resumed_session_or_another_protocol() {
    let rig = rig(echo).await;
    let (request, config) = (rig.post("/", "the question"), client_config());
    let socket = tokio::net::TcpStream::connect(("127.0.0.1", rig.port)).await.unwrap();
    let connector = tokio_rustls::TlsConnector::from(std::sync::Arc::new(config.clone()));
    let mut first = connector.connect("localhost".try_into().unwrap(), socket).await.unwrap();
    tokio::io::AsyncWriteExt::write_all(&mut first, &[0; 24]).await.unwrap();
    tokio::io::AsyncReadExt::read_u8(&mut first).await.unwrap();
    let leg = Rogue::connect_with(&rig, "localhost", config)
        .await
        .honest(&request)
        .leg_after("question")
        .await;
    assert_eq!(rig.refusal(&request, &leg), HandshakeFault::Extension(41).into());

    let mut config = client_config();
    config.alpn_protocols.clear();
    let leg = Rogue::connect_with(&rig, "localhost", config)
        .await
        .honest(&request)
        .leg_after("question")
        .await;
    assert_eq!(rig.refusal(&request, &leg), HandshakeFault::Protocol.into());
}

#[tokio::test]
async fn a_server_that_is_not_the_host() {
    let edited = |edit| Pki::new(&rcgen::PKCS_ECDSA_P256_SHA256, edit);
    let edits: [fn(&mut rcgen::CertificateParams); 2] = [
        |leaf| _ = leaf.subject_alt_names.remove(0),
        |leaf| leaf.not_after = rcgen::date_time_ymd(2021, 1, 1),
    ];
    let [misnamed, expired] = edits.map(edited);
    for (pki, fault) in [
        (Pki { root_pem: Pki::ecdsa().root_pem, ..Pki::ecdsa() }, CertificateFault::UnknownIssuer),
        (Pki { key_pem: Pki::ecdsa().key_pem, ..Pki::ecdsa() }, CertificateFault::Signature),
        (misnamed, CertificateFault::WrongHost),
        (expired, CertificateFault::OutOfDate),
    ] {
        let port = start(pki.server(), echo).await;
        let rig = Rig::new(pki, port).await;
        let request = rig.post("/", "the question");
        let leg = Rogue::connect(&rig).await.honest(&request).leg_after("question").await;
        assert_eq!(rig.refusal(&request, &leg), fault.clone().into());

        let honest = rig.call(&request).await.unwrap_err();
        assert!(matches!(honest, earnest_leg::ProveError::Certificate(found) if found == fault));
    }
}
