//! Stored receipts, bundles, audits and shim logs get the verdicts that their release gave.

use std::{fs, path::Path, process::Stdio};

use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, process::Command};

use super::{assert_still_says, copy_of, forget, read_json, stored};
use crate::support::{EARNEST, printed};

/// Verifies each of a folder's `count` files under its trust file.
async fn assert_same_verdicts(folder: &str, count: usize) {
    let verdicts = fs::read_to_string(stored(folder).join("verdicts.jsonl")).unwrap();
    assert_eq!(verdicts.lines().count(), count);
    for line in verdicts.lines() {
        let mut then: Value = serde_json::from_str(line).unwrap();
        let file = then["file"].as_str().unwrap().to_owned();
        let mut verify = Command::new(EARNEST);
        verify.args(["verify", &file, "--trust", "trust.json", "--json"]);
        let output = verify.current_dir(stored(folder)).output().await.unwrap();

        // The wording may improve.
        forget(&mut then, &["summary", "caveats"]);
        forget(&mut then["failure"], &["detail"]);
        assert_still_says(&printed(&output), &then, &file);
        assert_eq!(output.status.code(), Some(i32::from(then["valid"] == false)), "{file}");
    }
}

#[tokio::test]
async fn receipts_bundles_and_audits_get_the_same_verdicts() {
    assert_same_verdicts("evidence", 21).await;
}

#[tokio::test]
async fn true_and_forged_stock_receipts_get_the_same_verdicts() {
    assert_same_verdicts("stock", 6).await;
}

async fn assert_same_gate(dir: &Path) {
    let mut gate = Command::new(EARNEST);
    gate.args(["gate", "report.json", "--log", "calls.jsonl", "--subjects", "subjects.txt"]);
    let output = gate.current_dir(dir).output().await.unwrap();
    assert_still_says(&printed(&output), &read_json(stored("shim/verdicts.json")), "gate");
    assert_eq!(output.status.code(), Some(1), "the report has false claims");
}

#[tokio::test]
async fn a_shim_log_gates_the_same_before_and_after_its_key_signs_another_call() {
    let dir = copy_of("shim");
    assert_same_gate(dir.path()).await;

    let call =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "new"}});
    let server = r#"read -r call; echo '{"jsonrpc": "2.0", "id": 1, "result": {"content": []}}'"#;
    let mut shim = Command::new(EARNEST);
    shim.args(["shim", "--log", "calls.jsonl", "--", "sh", "-c", server]).current_dir(&dir);
    let mut shim = shim.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    shim.stdin.take().unwrap().write_all(format!("{call}\n").as_bytes()).await.unwrap();
    let output = shim.wait_with_output().await.unwrap();
    let answer = printed(&output);

    let [old, new] = [stored("shim"), dir.path().into()].map(|dir| {
        ["calls.jsonl", "calls.jsonl.pub"].map(|name| fs::read_to_string(dir.join(name)).unwrap())
    });
    let added = new[0].strip_prefix(&old[0]).expect("the old lines are kept");
    assert!(added.contains(answer["result"]["_meta"]["earnest/call-id"].as_str().unwrap()));
    assert_eq!(new[1].trim(), old[1].trim(), "the public key");
    assert_same_gate(dir.path()).await;
}
