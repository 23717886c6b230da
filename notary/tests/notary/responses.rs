//! Each shape that a response may take, and each way that it can end.

use earnest_leg::{Event, Opener, ProveError, Prover, ProverConfig, ResponseFault, link::Closure};
use tokio::io::AsyncWriteExt;

use crate::support::{assert_fails, attested, body_of, credential, script::*};

/// Uses every optional feature of HTTP/2 and TLS that a server may.
pub async fn ornate(mut peer: Peer) -> Option<()> {
    peer.request().await?;
    let fields = block(&[(":status", "200"), ("x-split", "across frames")]);
    let (first, rest) = fields.split_at(20);
    let padded_with_priority = [&[3, 0, 0, 0, 0, 16], first, &[0; 3]].concat();
    peer.send(&[head("103", &[("link", "</>")]), frame(0xfa, 0, 0, b"unknown")]).await?;
    peer.send(&[frame(HEADERS, PADDED | 0x20, 1, &padded_with_priority)]).await?;
    peer.send(&[
        frame(CONTINUATION, END_HEADERS, 1, rest),
        frame(DATA, PADDED, 1, b"\x02one, \0\0"),
    ])
    .await?;

    peer.stream.get_mut().1.refresh_traffic_keys().ok()?;
    peer.send(&[frame(SETTINGS, 0, 0, &[0, 4, 0, 0, 1, 0]), frame(PING, 0, 0, b"are you?")])
        .await?;
    assert_eq!(peer.until(SETTINGS).await?.flags, ACK);
    assert_eq!(peer.until(PING).await?.payload, b"are you?");

    let split = data("two");
    peer.send(&[frame(GOAWAY, 0, 0, &[0, 0, 0, 1, 0, 0, 0, 0]), split[..4].into()]).await?;
    peer.send(&[
        split[4..].into(),
        frame(HEADERS, END_HEADERS | END_STREAM, 1, &block(&[("x-trailer", "1")])),
    ])
    .await?;
    peer.stream.shutdown().await.ok()?;
    peer.linger().await
}

#[tokio::test]
async fn every_optional_frame_and_a_key_update() {
    let rig = rig(ornate).await;
    let response = rig.attest(&rig.post("/", "hello")).await.unwrap().1;
    assert_eq!(response.headers, [("x-split".into(), "across frames".into())]);
    assert_eq!(response.body, "one, two");
}

#[tokio::test]
async fn an_event_is_attested_before_the_next_is_sent() {
    let (go, gate) = tokio::sync::watch::channel(0);
    let rig = rig(move |mut peer| {
        let mut gate = gate.clone();
        async move {
            peer.request().await?;
            peer.send(&[head("200", &[])]).await?;
            for event in 1..=20 {
                gate.wait_for(|&allowed| allowed == event).await.ok()?;
                peer.send(&[data(&event.to_string())]).await?;
            }
            peer.linger().await
        }
    })
    .await;
    let request = rig.get("/");
    let mut attested = attested(rig.call(&request).await.unwrap());
    let mut opener = Opener::new(&rig.anchors, &request, &attested.opening).unwrap();
    let mut next = async || opener.push(&attested.next().await.unwrap().unwrap()).unwrap();
    assert_eq!(next().await, [Event::Head { status: 200, headers: Vec::new() }]);
    for event in 1..=20 {
        go.send(event).unwrap();
        assert_eq!(body_of(&next().await), event.to_string().as_bytes());
    }
    assert_eq!(opener.finish().unwrap_err(), ResponseFault::Incomplete.into());
}

#[tokio::test]
async fn a_response_that_ends_before_the_ping_is_echoed() {
    let rig = rig(async |mut peer| {
        let ping = peer.until(PING).await?;
        peer.send(&[head("200", &[]), last_data("eager"), frame(RST_STREAM, 0, 1, &[0; 4])])
            .await?;
        peer.send(&[frame(PING, ACK, 0, &ping.payload)]).await?;
        peer.linger().await
    })
    .await;
    assert_eq!(rig.attest(&rig.get("/")).await.unwrap().1.body, "eager");
}

#[tokio::test]
async fn a_response_that_ends_before_the_request_does() {
    let rig = rig(async |mut peer| {
        let ping = peer.until(PING).await?;
        peer.send(&[frame(PING, ACK, 0, &ping.payload), head("200", &[]), last_data("unread")])
            .await?;
        peer.close().await
    })
    .await;
    assert_fails!(rig.attest(&rig.post("/", vec![0; 100_000])).await, ProveError::AnsweredEarly);
}

#[tokio::test]
async fn a_connection_that_closes_midway() {
    let rig = answering(vec![head("200", &[]), data("half")]).await;
    assert_fails!(rig.attest(&rig.get("/")).await, ProveError::Closed(Closure::UpstreamClosed));
}

#[tokio::test]
async fn malformed_responses() {
    use ResponseFault::{HeadersTooLong, Malformed, Reset};
    let ok = || head("200", &[]);
    let endless =
        [vec![frame(HEADERS, 0, 1, &[])], vec![frame(CONTINUATION, 0, 1, &[0; 16_000]); 9]]
            .concat();
    let indexed_field = [&[0x88, 0x40, 1, b'x', 126][..], &[b'y'; 126]].concat();
    let bomb = frame(HEADERS, END_HEADERS, 1, &[indexed_field, vec![0xbe; 1000]].concat());
    for (frames, fault) in [
        (vec![ok(), frame(RST_STREAM, 0, 1, &[0, 0, 0, 2])], Reset(2)),
        (
            vec![head("200", &[("content-length", "9")]), last_data("short")],
            Malformed("end of stream"),
        ),
        (vec![last_data("headless")], Malformed("DATA frame")),
        (vec![ok(), ok()], Malformed("HEADERS frame")),
        (vec![head("2000", &[])], Malformed("status")),
        (vec![head("200", &[("x-two", "a\r\nb")])], Malformed("header")),
        (vec![ok(), frame(DATA, END_STREAM, 3, b"other")], Malformed("stream")),
        (vec![ok(), frame(DATA, PADDED, 1, &[9])], Malformed("padding")),
        (vec![frame(HEADERS, 0, 1, &[0x88]), data("between")], Malformed("frame order")),
        (endless, HeadersTooLong),
        (vec![bomb], HeadersTooLong),
    ] {
        let rig = answering(frames).await;
        let error = rig.attest(&rig.get("/")).await.unwrap_err();
        assert!(
            matches!(&error, ProveError::Response(found) if *found == fault),
            "{error:?} is not {fault:?}"
        );
    }
}

#[tokio::test]
async fn a_response_past_the_limit() {
    let mut rig =
        answering([vec![head("200", &[])], vec![data(&"x".repeat(10_000)); 3]].concat()).await;
    rig.prover = Prover::new(ProverConfig { max_response: 25_000, ..rig.prover_config() }).unwrap();
    assert_fails!(rig.attest(&rig.get("/")).await, ProveError::ResponseTooLong(25_000));
}

#[tokio::test]
async fn a_server_that_never_answers() {
    let rig = rig(Peer::linger).await;
    let prover = Prover::new(ProverConfig {
        idle_timeout: std::time::Duration::ZERO,
        ..rig.prover_config()
    })
    .unwrap();
    assert_fails!(prover.call(&rig.get("/"), Some(&credential())).await, ProveError::TimedOut(_));
}
