//! Stored books open with the same sums, receipts and evidence.

use std::fs;

use earnest_sandbox::Role;
use serde_json::Value;

use super::{assert_still_says, forget, restored::Restored, stored};
use crate::support::earnest;

/// The SHA-256 of compact JSON with sorted keys, as `scripts/freeze-formats` takes it.
fn digest(mut json: Value) -> String {
    json.sort_all_objects();
    format!("{:x}", earnest_signed::digest::sha256(json.to_string()))
}

/// The commands only read, so they see the books as the release left them.
async fn assert_commands_say_the_same(restored: &Restored) {
    for (command, said) in [
        ("deal list --all", "buyer-deals"),
        ("deal --seller list --all", "seller-deals"),
        ("earnings", "earnings"),
    ] {
        assert_still_says(&restored.run(command).await, &restored.said(said), said);
    }
}

async fn assert_same_status(restored: &Restored) {
    let mut then = restored.said("status");
    // Wording, and a setting.
    forget(&mut then, &["detail", "budget"]);
    // A deal that has expired since begins to close as soon as its buyer starts.
    let deals = then["deals"].as_array_mut().unwrap().iter_mut();
    deals.filter(|deal| deal["stage"] == "active").for_each(|deal| forget(deal, &["stage"]));
    assert_still_says(&restored.get("/earnest/status").await, &then, "status");
}

/// Every receipt and bundle comes out as it did, and is valid under the stored trust file.
async fn assert_same_evidence(restored: &Restored, name: &str) {
    let status = restored.said("status");
    let answers = status["requests"].as_u64().unwrap() + status["challenges"].as_u64().unwrap();
    let [receipts, bundles] = ["receipts", "bundles"].map(|said| restored.said(said));
    let [receipts, bundles] = [&receipts, &bundles].map(|said| said.as_object().unwrap());
    assert_eq!((receipts.len() as u64, bundles.len()), (answers, 1));

    let files = tempfile::tempdir().unwrap();
    for (index, (path, then)) in bundles.iter().chain(receipts).enumerate() {
        let file = restored.get(path).await;
        fs::write(files.path().join(format!("{index}.json")), file.to_string()).unwrap();
        assert_eq!(digest(file), *then, "{path}");
    }
    let trust = stored(&format!("books/{name}/trust.json"));
    let arguments =
        ["verify".as_ref(), files.path().as_os_str(), "--trust".as_ref(), trust.as_ref()];
    let output = earnest(arguments).await;
    assert!(output.status.success(), "{output:?}");
}

/// With no seller and no notary to reach, the buyer's sums stay as they are for a dispute window.
async fn assert_opens_whole(name: &str) {
    let mut restored = Restored::from(name).await;
    assert_commands_say_the_same(&restored).await;
    restored.start(Role::Buyer).await;
    assert_same_status(&restored).await;
    assert_same_evidence(&restored, name).await;
}

#[tokio::test]
async fn books_on_sqlite_open_whole() {
    assert_opens_whole("sqlite").await;
}

#[tokio::test]
async fn books_on_postgresql_open_whole() {
    assert_opens_whole("postgres").await;
}

#[tokio::test]
async fn books_with_a_stop_and_a_dispute_open_whole() {
    assert_opens_whole("disputed").await;
}
