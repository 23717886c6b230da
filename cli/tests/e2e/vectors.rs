//! The frozen deals on a real model, in `vectors/smollm2`.

use serde_json::{Value, json};

use crate::support::{earnest, printed};

async fn verify(name: &str) -> Value {
    let path = |name| format!("{}/../vectors/smollm2/{name}.json", env!("CARGO_MANIFEST_DIR"));
    let output = earnest(["verify", &path(name), "--trust", &path("trust"), "--json"]).await;
    assert_eq!(output.status.code(), Some(0), "{output:?}");
    printed(&output)
}

fn tally(passed: u32, items: u32) -> Value {
    json!({"items": items, "passed": passed, "failed": items - passed, "missing": 0})
}

#[tokio::test]
async fn the_honest_deal_earned_a_release() {
    let (bundle, receipt) = (verify("honest").await, verify("receipt").await);
    let finding = json!({
        "kind": "effort", "screening": "passed", "screen": tally(13, 15), "audit": tally(8, 9),
        "releases": [9], "deficit": false,
    });
    assert_eq!(bundle["finding"], finding);
    assert_eq!((&receipt["deal"], &receipt["price"]), (&bundle["deal"], &json!(1_000)));
    assert!(receipt["text"].as_str().unwrap().starts_with("Hello, I'm here to assist you"));
}

#[tokio::test]
async fn the_skimming_deal_shows_a_deficit() {
    let finding = &verify("skimming").await["finding"];
    assert_eq!(finding["kind"], "deficit");
    assert_eq!((&finding["screen"], &finding["audit"]), (&tally(19, 25), &tally(0, 13)));
}
