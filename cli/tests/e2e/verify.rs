//! `earnest verify`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Market, earnest, printed, receipt_id};

/// The exit status, and the name of the check that failed.
async fn verify(receipt: &[u8], trust: &Value) -> (i32, Value) {
    let dir = tempfile::tempdir().unwrap();
    let [file, trust_file] =
        ["receipt.json", "trust.json"].map(|name| dir.path().join(name).display().to_string());
    fs::write(&file, receipt).unwrap();
    fs::write(&trust_file, trust.to_string()).unwrap();
    let output = earnest(["verify", &file, "--trust", &trust_file, "--json"]).await;
    (output.status.code().unwrap(), printed(&output)["failure"]["check"].clone())
}

fn with(original: &Value, pointer: &str, value: &Value) -> Value {
    let mut edited = original.clone();
    *edited.pointer_mut(pointer).unwrap() = value.clone();
    edited
}

#[tokio::test]
async fn a_receipt_is_valid_only_whole_and_under_the_verifiers_own_trust() {
    let market = Market::start("--no-audit").await;
    let receipt = market.receipt(&receipt_id(&market.chat("One").await)).await;
    let other = market.receipt(&receipt_id(&market.chat("Two").await)).await;
    let trust: Value =
        serde_json::from_slice(&fs::read(&market.endpoints().trust).unwrap()).unwrap();
    drop(market);

    let text = serde_json::to_string_pretty(&receipt).unwrap();
    for saved in [text.clone(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        assert_eq!(verify(saved.as_bytes(), &trust).await, (0, Value::Null));
    }
    for unreadable in [&text.as_bytes()[..text.len() / 2], b"", b"{}", b"\xff\x00"] {
        assert_eq!(verify(unreadable, &trust).await, (2, Value::Null));
    }

    let swapped = |pointer| (pointer, other.pointer(pointer).unwrap().clone());
    for ((pointer, value), check) in [
        (swapped("/purchase/call/body"), "order"),
        (swapped("/purchase/order/signature"), "order"),
        (swapped("/purchase/receipt"), "receipt"),
        (swapped("/purchase/legs"), "evidence"),
        (swapped("/purchase/legs/call/server"), "evidence"),
        (("/purchase/receipt/message/price", json!(1)), "receipt"),
        (("/domain/chain_id", json!(1)), "manifest"),
    ] {
        let edited = with(&receipt, pointer, &value).to_string();
        assert_eq!(verify(edited.as_bytes(), &trust).await, (1, check.into()), "{pointer}");
    }
    for (pointer, value) in [
        ("/notaries", json!([])),
        ("/notaries/0/not_after", json!(1)),
        ("/upstreams", json!(["https://example.com"])),
        ("/roots", json!("")),
        ("/domain/chain_id", json!(1)),
    ] {
        assert_eq!(
            verify(text.as_bytes(), &with(&trust, pointer, &value)).await,
            (1, "trust".into()),
            "{pointer}"
        );
    }
}
