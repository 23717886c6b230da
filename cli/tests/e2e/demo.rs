//! `earnest demo`. It exits 0 only if the chain's balances match the buyer's books.

use serde_json::Value;

use crate::support::{earnest, printed};

async fn demo(arguments: &[&str]) -> Value {
    let output = earnest(["demo", "--json"].iter().chain(arguments)).await;
    assert!(output.status.success(), "{output:?}");
    printed(&output)
}

/// The seller is caught by one of `checks`, loses what was held, and is slashed.
async fn assert_slashed(cheat: &str, checks: &[&str]) {
    let status = demo(&["--cheat", cheat]).await;
    assert!(checks.iter().any(|check| status["caught"] == *check), "{status}");
    assert_eq!((&status["state"], &status["held"]), (&"stopped".into(), &0.into()));
    assert!(
        status["refunded"].as_u64() > Some(0) && status["slashed"].as_u64() > Some(0),
        "{status}"
    );
}

#[tokio::test]
async fn the_honest_seller_is_paid() {
    let status = demo(&[]).await;
    assert_eq!(
        (&status["caught"], &status["refunded"], &status["slashed"]),
        (&Value::Null, &0.into(), &0.into())
    );
    assert!(status["released"].as_u64() > Some(0), "{status}");
}

#[tokio::test]
async fn other_response_bytes_break_the_seal() {
    assert_slashed("substitute", &["seal"]).await;
}

#[tokio::test]
async fn another_model_breaks_the_request() {
    assert_slashed("swap-model", &["request"]).await;
}

#[tokio::test]
async fn an_old_leg_is_not_bound_to_the_order() {
    assert_slashed("replay", &["request"]).await;
}

#[tokio::test]
async fn an_overcharge_is_not_the_manifests_price() {
    assert_slashed("overcharge", &["price"]).await;
}

#[tokio::test]
async fn skimming_after_the_screen_ends_in_a_deficit() {
    assert_slashed("skim", &["effort"]).await;
}

#[tokio::test]
async fn padding_does_not_hide_a_skim() {
    assert_slashed("skim-padded", &["effort"]).await;
}

#[tokio::test]
async fn skimming_half_of_the_requests_ends_in_a_deficit() {
    assert_slashed("dilute", &["effort"]).await;
}

#[tokio::test]
async fn a_seller_that_always_skims_fails_the_screen_and_sells_nothing() {
    let status = demo(&["--cheat", "skim-always"]).await;
    assert_eq!(
        (&status["caught"], &status["requests"], &status["slashed"]),
        (&"screen".into(), &0.into(), &0.into())
    );
}
