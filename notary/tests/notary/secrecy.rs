//! Upstreams that quote the credential.

use bytes::Bytes;
use earnest_leg::{Credential, ProveError, UpstreamReply};

use crate::support::{KEY, assert_fails, contains, script::*};

async fn unattested(frames: Vec<Vec<u8>>) -> (Vec<String>, Bytes) {
    let rig = answering(frames).await;
    let UpstreamReply::Unattested { headers, body, .. } = rig.call(&rig.get("/")).await.unwrap()
    else {
        panic!("attested")
    };
    (headers.into_iter().map(|(name, _)| name).collect(), body)
}

#[tokio::test]
async fn an_error_that_may_give_the_credential_away_is_replaced() {
    let (start, end) = KEY.split_at(10);
    for frames in [
        vec![head("401", &[]), last_data(format!("bad key {start}***"))],
        vec![head("403", &[]), last_data(format!("bad key {start}***"))],
        vec![head("400", &[]), data(&format!("bad key {start}")), last_data(end)],
        vec![head("400", &[("content-encoding", "gzip")]), last_data(start)],
        vec![head("400", &[]), data(start)],
    ] {
        let (headers, body) = unattested(frames).await;
        assert_eq!(headers, ["content-type"]);
        assert!(contains(&body, "withheld") && !contains(&body, start));
    }
}

#[tokio::test]
async fn an_errors_header_that_quotes_it_is_dropped() {
    let frames = vec![head("429", &[("x-key", KEY), ("retry-after", "1")]), last_data("slow down")];
    assert_eq!(unattested(frames).await, (vec!["retry-after".into()], "slow down".into()));
}

#[tokio::test]
async fn a_success_that_quotes_it_is_withheld() {
    let (start, end) = KEY.split_at(10);
    let fields = block(&[("x-key", KEY)]);
    let (first, rest) = fields.split_at(fields.len() - 5);
    let ok = || head("200", &[]);
    let one_byte_frames = KEY.chars().map(|letter| data(&letter.to_string()));
    for frames in [
        vec![head("200", &[("x-key", KEY)]), last_data("")],
        vec![head("103", &[("x-key", KEY)]), ok(), last_data("")],
        vec![ok(), data(start), last_data(end)],
        [ok()].into_iter().chain(one_byte_frames).chain([last_data("")]).collect(),
        vec![ok(), frame(HEADERS, END_STREAM, 1, first), frame(CONTINUATION, END_HEADERS, 1, rest)],
        vec![ok(), frame(0xfa, 0, 0, KEY.as_bytes()), last_data("")],
        vec![
            ok(),
            [
                last_data(""),
                frame(GOAWAY, 0, 0, &[&[0, 0, 0, 1, 0, 0, 0, 0], KEY.as_bytes()].concat()),
            ]
            .concat(),
        ],
    ] {
        let rig = answering(frames).await;
        assert_fails!(rig.attest(&rig.get("/")).await, ProveError::CredentialEchoed);
    }
}

#[tokio::test]
async fn a_guess_at_part_of_it_is_treated_like_any_text() {
    let guess = &KEY[..KEY.len() - 1];
    let rig = rig(echo).await;
    assert_eq!(rig.attest(&rig.post("/", guess)).await.unwrap().1.body, guess);
    assert_eq!(unattested(vec![head("400", &[]), last_data(guess)]).await.1, guess);
}

#[tokio::test]
async fn a_credential_that_the_request_does_not_declare_is_not_sent() {
    let rig = rig(echo).await;
    let shorter = Credential::new(KEY[1..].into()).unwrap();
    assert_fails!(
        rig.prover.call(&rig.get("/"), Some(&shorter)).await,
        ProveError::CredentialMismatch
    );
    assert_fails!(rig.prover.call(&rig.get("/"), None).await, ProveError::CredentialMismatch);
}
