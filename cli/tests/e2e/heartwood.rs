//! `earnest verify` on Heartwood's receipts.

use std::{fs, path::PathBuf};

use axum::{Json, Router, routing::get};
use earnest_evidence::beacon::Chain;
use earnest_signed::digest::sha256;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::support::{earnest, printed};

/// Round 1 of drand's default chain.
const RANDOMNESS: &str = "101297f1ca7dc44ef6088d94ad5fb7ba03455dc33d53ddb412bbc4564ed986ec";
const SIGNATURE: &str = "8d61d9100567de44682506aea1a7a6fa6e5491cd27a0a0ed349ef6910ac5ac20\
                         ff7bc3e09d7c046566c9f7f3c6f3b10104990e7cb424998203d8f7de586fb7fa\
                         5f60045417a432684f85093b06ca91c769f0e7ca19268375e659c2a2352b4655";

const POOL: &str = r#"{"id": 0, "question": "Twice 2?", "answer": "4"}"#;

/// A receipt of one wrong answer to [`POOL`], which wins a stake of 1 at p0 0.5 half as much again.
fn receipt() -> Value {
    let hash = |text| format!("{:x}", sha256(text));
    json!({
        "version": "heartwood/0.3",
        "pool": {"seed": 1, "difficulty": 0, "commitment": hash("0\x1fTwice 2?\x1f4\x1e"), "size": 1},
        "beacon": {"chain": "drand-mainnet-default", "round": 1, "randomness": RANDOMNESS},
        "plan": {"p0": 0.5, "p1": 0.25, "alpha": 0.01, "lambda": 1.0},
        "transcript": [{"item_id": 0, "response": "5", "response_sha256": hash("5"), "graded": 0}],
        "result": {
            "verdict": "NO_EVIDENCE_OF_DEFICIT", "rejected_at": null, "peak_log10_wealth": 1.5_f64.log10(),
        },
    })
}

/// The exit status and the report, for [`receipt`] with these fields replaced.
async fn verify(edits: &[(&str, Value)], options: &[&str]) -> (i32, Value) {
    let (dir, mut receipt) = (tempfile::tempdir().unwrap(), receipt());
    for (pointer, value) in edits {
        *receipt.pointer_mut(pointer).unwrap() = value.clone();
    }
    let [file, pool] = ["receipt.json", "pool"].map(|it| dir.path().join(it).display().to_string());
    fs::write(&file, receipt.to_string()).unwrap();
    fs::write(&pool, POOL).unwrap();
    let output = earnest([&["verify", &file, "--pool", &pool, "--json"], options].concat()).await;
    (output.status.code().unwrap(), printed(&output))
}

#[tokio::test]
async fn the_published_receipts_give_heartwoods_own_verdicts() {
    let Some(data) = std::env::var_os("EARNEST_TEST_DATA") else { return };
    let path = |name: &str| PathBuf::from(&data).join("heartwood").join(name).display().to_string();
    let published: Vec<Value> =
        serde_json::from_slice(&fs::read(path("expected.json")).unwrap()).unwrap();
    assert_eq!(published.len(), 12);
    for expected in published {
        let [file, pool] = ["file", "pool_file"].map(|it| path(expected[it].as_str().unwrap()));
        let output = earnest(["verify", &file, "--pool", &pool, "--json"]).await;
        assert_eq!(output.status.code(), Some(0), "{output:?}");
        for field in ["valid", "version", "verdict", "rejected_at"] {
            assert_eq!(printed(&output)[field], expected[field], "{file}");
        }
    }
}

#[tokio::test]
async fn a_receipt_is_refused_if_edited_and_otherwise_comes_with_what_is_unchecked() {
    let (status, report) = verify(&[], &[]).await;
    assert_eq!((status, &report["verdict"]), (0, &json!("NO_EVIDENCE_OF_DEFICIT")));
    assert_eq!(report["unchecked"], json!(["pool_origin", "beacon", "plan", "responses"]));
    for (pointer, value, status, check) in [
        ("/result/verdict", json!("EFFORT_DEFICIT"), 1, json!("result")),
        ("/version", json!("heartwood/0.4"), 1, json!("version")),
        ("/transcript", json!(7), 2, Value::Null),
    ] {
        let (found, report) = verify(&[(pointer, value)], &[]).await;
        assert_eq!((found, &report["failure"]["check"]), (status, &check));
    }

    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, receipt().to_string()).unwrap();
    let output = earnest(["verify", file.path().to_str().unwrap()]).await;
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stdout).contains("needs --pool"));
}

#[tokio::test]
async fn online_confirms_only_the_randomness_that_drand_signed() {
    let chain = Chain::default_chain();
    let pulse = json!({
        "round": 1, "randomness": RANDOMNESS, "signature": SIGNATURE,
        "previous_signature": format!("{:x}", chain.group_hash),
    });
    // It answers every round with the first.
    let rounds = format!("/{:x}/public/{{round}}", chain.hash);
    let drand = Router::new().route(&rounds, get(async move || Json(pulse)));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, drand).into_future());
    let online = ["--online", "--drand", &url];

    let (status, report) = verify(&[], &online).await;
    assert_eq!((status, &report["unchecked"]), (0, &json!(["pool_origin", "plan", "responses"])));
    let (status, report) = verify(&[("/beacon/randomness", json!("ab".repeat(32)))], &online).await;
    assert_eq!((status, &report["failure"]["check"]), (1, &json!("beacon")));
    for (round, cause) in [(2, "not round 2"), (u64::MAX, "is not due yet")] {
        let (status, report) = verify(&[("/beacon/round", json!(round))], &online).await;
        assert_eq!(status, 2);
        assert!(report["summary"].as_str().unwrap().contains(cause), "{report}");
    }
}
