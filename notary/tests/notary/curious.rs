//! A notary that has every opening, and wants the credential.

use std::time::Duration;

use bytes::BytesMut;
use earnest_leg::{
    Leg, ProveError, Prover, ProverConfig, UpstreamReply,
    link::Closure,
    record::{APPLICATION_DATA, Cipher, Records, Secret, Suite},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task::JoinHandle,
};

use crate::support::{
    KEY, Rig, assert_fails, contains, credential, listen, pki::Pki, program::Program, script::*,
};

/// A rig whose notary has a hand on the first connection, and keeps the server's end after the
/// prover has left.
async fn tapped(pki: Pki, server: u16) -> (Rig, JoinHandle<TcpStream>) {
    let (listener, port) = listen().await;
    let tap = tokio::spawn(async move {
        let mut near = listener.accept().await.unwrap().0;
        let mut far = TcpStream::connect(("127.0.0.1", server)).await.unwrap();
        let ((mut from_near, mut to_near), (mut from_far, mut to_far)) =
            (near.split(), far.split());
        tokio::select! {
            _ = tokio::io::copy(&mut from_near, &mut to_far) => {}
            _ = tokio::io::copy(&mut from_far, &mut to_near) => {}
        }
        far
    });
    (Rig::new(pki, port).await, tap)
}

/// The cipher for this secret, moved past the records that it has already been used for.
fn resume(secret: &Secret, stream: &bytes::Bytes) -> Cipher {
    let mut cipher = secret.cipher();
    assert_ne!(
        Records::from(stream.clone()).filter_map(|record| cipher.decrypt(&record)).count(),
        0
    );
    cipher
}

/// Everything that any key in the opening decrypts, or any key that follows from one, at any
/// position.
fn all_that_decrypts(suite: Suite, leg: &Leg) -> (Vec<u8>, Vec<usize>) {
    let opening = &leg.opening;
    let secrets = [
        &opening.client_handshake,
        &opening.server_handshake,
        &opening.body_secret,
        &opening.response_secret,
    ];
    let secrets: Vec<_> = (secrets.iter())
        .flat_map(|secret| {
            std::iter::successors(Secret::new(suite, secret), |secret| Some(secret.next())).take(4)
        })
        .collect();
    let (mut plaintext, mut unread) = (Vec::new(), Vec::new());
    for record in Records::from(leg.client.clone()).chain(Records::from(leg.server.clone())) {
        let ciphers = secrets.iter().map(Secret::cipher).chain(Cipher::new(
            suite,
            &opening.head_key,
            &opening.head_iv,
        ));
        let at_any_position = |mut cipher: Cipher| {
            (0..16).find_map(|_| {
                let found = cipher.decrypt(&record);
                // Writing a record moves the cipher on to its next nonce.
                cipher.encrypt(APPLICATION_DATA, &[], &mut BytesMut::new());
                found
            })
        };
        match ciphers.into_iter().find_map(at_any_position) {
            Some(found) => plaintext.extend(found.content),
            None if record[0] == APPLICATION_DATA => unread.push(record.len() - 22),
            None => {}
        }
    }
    (plaintext, unread)
}

#[tokio::test]
async fn it_reads_all_but_the_two_hidden_records_and_cannot_use_the_connection() {
    let pki = Pki::ecdsa();
    let node = Program::Node.start(&pki).await;
    let suite = earnest_leg::probe("localhost", node.port, &pki.roots()).await.unwrap().suite;
    let (rig, tap) = tapped(pki, node.port).await;
    let leg = rig.attest(&rig.post("/digest?of=body", "the question")).await.unwrap().0;

    let (plaintext, unread) = all_that_decrypts(suite, &leg);
    assert!(contains(&plaintext, "the question") && contains(&plaintext, "Bearer "));
    assert!(!contains(&[&plaintext[..], &leg.client, &leg.server].concat(), &KEY[..8]));
    assert_eq!(unread, [KEY.len(), 5]);

    // It can write on the live connection, but a second request has no credential, nor a table to
    // recall one from.
    let mut server = tap.await.unwrap();
    let secret = |bytes| Secret::new(suite, bytes).unwrap();
    let mut writer = resume(&secret(&leg.opening.body_secret), &leg.client);
    let mut reader = resume(&secret(&leg.opening.response_secret), &leg.server);
    let fields = block(&[
        (":method", "GET"),
        (":scheme", "https"),
        (":authority", "localhost"),
        (":path", "/download"),
    ]);
    let newest_table_entry = [&fields[..], &[0x80 | 62]].concat();
    let compression_error = "\x07\0\0\0\0\0\0\0\0\x05\0\0\0\x09";
    let mut records = Records::default();
    for (stream, fields, answer) in
        [(3, fields, "wrong key: undefined"), (5, newest_table_entry, compression_error)]
    {
        let (mut out, mut heard) = (BytesMut::new(), Vec::new());
        writer.encrypt(
            APPLICATION_DATA,
            &[&frame(HEADERS, END_HEADERS | END_STREAM, stream, &fields)],
            &mut out,
        );
        server.write_all_buf(&mut out).await.unwrap();
        while !contains(&heard, answer) {
            assert_ne!(server.read_buf(&mut out).await.unwrap(), 0, "{heard:?}");
            records.push(&out.split().freeze());
            heard.extend(
                records.by_ref().flat_map(|record| reader.decrypt(&record).unwrap().content),
            );
        }
    }
}

#[tokio::test]
async fn it_cannot_replay_the_ciphertext() {
    let (served, mut requests) = tokio::sync::mpsc::unbounded_channel();
    let rig = rig(move |peer| {
        served.send(peer.number).unwrap();
        echo(peer)
    })
    .await;
    let leg = rig.attest(&rig.post("/", "the question")).await.unwrap().0;
    let mut replay = TcpStream::connect(("127.0.0.1", rig.port)).await.unwrap();
    replay.write_all(&leg.client).await.unwrap();
    let _closed_or_reset = replay.read_to_end(&mut Vec::new()).await;
    assert_eq!((requests.try_recv().ok(), requests.try_recv().ok()), (Some(0), None));
}

#[tokio::test]
async fn it_gets_no_opening_without_both_the_echo_and_a_success() {
    let unacknowledged = rig(async |mut peer| {
        peer.until(DATA).await?;
        peer.send(&[head("200", &[]), frame(PING, ACK, 0, b"another!"), last_data("done")]).await?;
        peer.close().await
    })
    .await;
    assert_fails!(
        unacknowledged.call(&unacknowledged.get("/")).await,
        ProveError::Closed(Closure::UpstreamClosed)
    );

    let stalled = rig(async |mut peer| {
        peer.request().await?;
        peer.send(&[head("100", &[])]).await?;
        peer.linger().await
    })
    .await;
    let impatient =
        ProverConfig { idle_timeout: Duration::from_millis(100), ..stalled.prover_config() };
    assert_fails!(
        Prover::new(impatient).unwrap().call(&stalled.get("/"), Some(&credential())).await,
        ProveError::TimedOut(_)
    );

    let failed = answering(vec![head("500", &[]), last_data("")]).await;
    assert!(matches!(
        failed.call(&failed.get("/")).await,
        Ok(UpstreamReply::Unattested { status: 500, .. })
    ));
}
