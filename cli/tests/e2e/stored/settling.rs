//! The deals in stored books are settled as the books say, and trade goes on.
//!
//! A deal that has expired is closed through the dispute window, and a younger one by agreement.
//! The money must come out the same.

use earnest_sandbox::{Balances, Role};
use serde_json::{Value, json};

use super::{assert_still_says, restored::Restored, stored};
use crate::{
    money::rig::until,
    support::{CHAT, PRICE, receipt_id, request},
};

/// What the release's sandbox gave each side, and had the seller bond.
const FUNDS: u64 = 1_000_000_000_000;

fn amount(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is not an amount"))
}

/// The one deal in a listing that the chain has not settled.
fn open_deal(listing: &Value) -> Value {
    let deals = listing["deals"].as_array().unwrap().iter();
    let open: Vec<_> = deals.filter(|deal| deal["chain"]["phase"] == "open").collect();
    assert_eq!(open.len(), 1, "{listing:#}");
    open[0].clone()
}

/// A deal as the buyer's books have it and as the seller's do, each beside the chain's state.
async fn both_sides_of(restored: &Restored, id: &Value) -> [Value; 2] {
    let listings =
        [restored.run("deal list --all").await, restored.run("deal --seller list --all").await];
    listings.map(|listing| {
        listing["deals"].as_array().unwrap().iter().find(|deal| deal["id"] == *id).unwrap().clone()
    })
}

/// Closes every deal, waits until both sides' books have them settled, and holds every balance on
/// the chain against the buyer's books. Gives the buyer's status.
async fn settle(restored: &Restored) -> Value {
    let client = restored.sandbox.client();
    client.post("/earnest/close").send().await.unwrap().error_for_status().unwrap();
    let settled = |deal: &Value| deal["stage"] == "settled";
    let status = until("the buyer's deals are settled", async || {
        let status = restored.get("/earnest/status").await;
        status["deals"].as_array().unwrap().iter().all(settled).then_some(status)
    })
    .await;
    until("the seller's deals are settled", async || {
        (restored.run("deal --seller list").await["deals"] == json!([])).then_some(())
    })
    .await;

    let opening = Balances { buyer: FUNDS, seller: FUNDS, bond: FUNDS };
    let expected = opening.after(&client.status().await.unwrap());
    assert_eq!(restored.sandbox.balances().await.unwrap(), expected, "{status:#}");
    let earnings = restored.run("earnings").await;
    assert_still_says(&earnings, &json!({"held": 0, "redeemable": 0, "reserved": 0}), "earnings");
    status
}

/// The stored calibration is found by its questions, so this also shows that the pool reads the same.
async fn assert_calibration_is_kept(restored: &mut Restored) {
    let said = restored.said("calibration");
    let pool = stored("pools").join(said["pool"].as_str().unwrap()).display().to_string();
    restored.sandbox.kill(Role::Buyer).await;
    restored.configure(Role::Buyer, |settings| {
        settings["audit"].as_table_mut().unwrap().insert("pool".into(), pool.into());
    });
    restored.start(Role::Buyer).await;
    let calibrate = restored.sandbox.client().post("/earnest/calibrations").json(&said["request"]);
    let profile = calibrate.send().await.unwrap().json().await.unwrap();
    // The profile has the time of its measurement, so a new one would differ.
    assert_still_says(&profile, &said["profile"], "profile");
}

async fn assert_a_new_call_is_bought_and_paid(restored: &Restored) {
    let before = restored.get("/earnest/status").await;
    let call = restored.sandbox.client().post(CHAT).json(&request("Still there?", false));
    let id = receipt_id(&call.send().await.unwrap());
    let verdict = restored.verify(&restored.get(&format!("/earnest/receipts/{id}")).await).await;
    assert!(verdict["text"].as_str().unwrap().ends_with("Still there?"), "{verdict}");
    assert_eq!(settle(restored).await["requests"], amount(&before["requests"]) + 1);
}

async fn assert_open_deal_settles(name: &str) {
    let mut restored = Restored::from(name).await;
    let (bought, sold) =
        ["buyer-deals", "seller-deals"].map(|it| open_deal(&restored.said(it))).into();
    let billed = amount(&sold["billed"]);
    assert!(amount(&sold["released"]) < billed, "it holds money");
    assert_eq!(amount(&bought["billed"]) + PRICE, billed, "the buyer has yet to hear of one sale");

    restored.keep_notarys_old_address().await;
    for role in Role::ALL {
        restored.start(role).await;
    }
    let status = settle(&restored).await;
    // Of the two orders in flight, the one that was sold is delivered, and the other costs nothing.
    let then = restored.said("status");
    let sums = json!({
        "state": "buying", "held": 0, "refunded": 0, "slashed": 0,
        "requests": amount(&then["requests"]) + 1, "spent": amount(&then["spent"]) + PRICE,
    });
    assert_still_says(&status, &sums, "status");
    for deal in both_sides_of(&restored, &sold["id"]).await {
        assert_still_says(&deal, &json!({"billed": billed, "chain": {"paid": billed}}), "deal");
    }

    assert_a_new_call_is_bought_and_paid(&restored).await;
    assert_calibration_is_kept(&mut restored).await;
}

#[tokio::test]
async fn an_open_deal_on_sqlite_is_paid_as_billed() {
    assert_open_deal_settles("sqlite").await;
}

#[tokio::test]
async fn an_open_deal_on_postgresql_is_paid_as_billed() {
    assert_open_deal_settles("postgres").await;
}

#[tokio::test]
async fn a_stored_dispute_is_filed_and_the_stop_holds_until_it_is_lifted() {
    let mut restored = Restored::from("disputed").await;
    let (then, deal) = (restored.said("status"), open_deal(&restored.said("buyer-deals")));
    assert_still_says(&deal, &json!({"disputed": true, "chain": {"faulted": false}}), "deal");
    let penalty = amount(&restored.said("earnings")["reserved"]);
    assert!(amount(&then["held"]) > 0 && penalty > 0);

    restored.keep_notarys_old_address().await;
    for role in Role::ALL {
        restored.start(role).await;
    }
    let sums = json!({
        "state": "stopped", "failed_check": "effort",
        "held": 0, "refunded": then["held"], "slashed": penalty,
    });
    assert_still_says(&settle(&restored).await, &sums, "status");
    for now in both_sides_of(&restored, &deal["id"]).await {
        let chain = json!({"faulted": true, "paid": deal["released"], "slashed": penalty});
        assert_still_says(&now["chain"], &chain, "chain");
    }

    let resume = restored.sandbox.client().post("/earnest/resume");
    resume.send().await.unwrap().error_for_status().unwrap();
    assert_a_new_call_is_bought_and_paid(&restored).await;
}
