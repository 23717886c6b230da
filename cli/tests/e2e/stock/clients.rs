//! Each client as it comes, and the specification's rules for a 402.

use earnest_evidence::dispute::{Bundle, Claim};
use earnest_harness::Manifest;
use earnest_notary::client::request_ruling;
use earnest_signed::{B256, Signed, digest};
use mpp::client::Fetch;
use serde::Deserialize;
use serde_json::{Value, json};

use super::stall::{Answer, Stall};
use crate::support::{CHAT, MESSAGES, PRICE, request};

#[tokio::test]
async fn three_clients_pay_by_charge_and_get_receipts_bound_to_their_transfers() {
    let stall = Stall::start("").await;
    let bodies = [request("simulate bytes=40", false), request("simulate events=3", true)];
    let mut answers = Vec::new();
    for body in &bodies {
        let unpaid = stall.post(CHAT, body).header("accept-payment", "tempo/charge");
        answers.push(Answer::of(unpaid.send_with_payment(&stall.charges()).await.unwrap()).await);
    }
    let mppx = stall.script("mppx-node", "mppx.mjs", "pull,push,validate", &bodies).await;
    let pympp = stall.script("pympp-python", "pympp.py", "pull", &bodies).await;
    for theirs in [&mppx["pull"], &mppx["push"], &pympp["pull"]] {
        answers.extend(Vec::<Answer>::deserialize(theirs).unwrap());
    }

    for answer in &answers {
        let transfer: B256 = answer.payment_receipt().reference.parse().unwrap();
        let (file, valid) = stall.receipt(answer).await;
        let (order, receipt) = (file.purchase.order.message, file.purchase.receipt.message);
        assert!(valid);
        assert_eq!((order.deal, order.buyer), (B256::ZERO, stall.payer.address()));
        assert_eq!(order.nonce, digest::of_fields("earnest/charge/1", [transfer]));
        assert_eq!((receipt.output, receipt.price), (digest::sha256(&answer.body), PRICE));
    }
    assert_eq!((stall.payments().await, stall.market.upstream_calls()), (vec![PRICE; 8], 8));

    let report = &mppx["validate"];
    assert_eq!(
        [&report["summary"]["failed"], &report["summary"]["warnings"]],
        [0, 0],
        "{report:#}"
    );
    assert_eq!(report["discovery"]["valid"], true);
    assert!(report["endpoints"][0]["challenge"].to_string().contains("tempo/charge"), "{report:#}");
}

#[tokio::test]
async fn a_402_offers_each_rail_and_what_is_not_sold_gets_none() {
    let stall = Stall::start("").await;
    let body = request("Hello", false);
    let unpaid = stall.post(MESSAGES, &body).bearer_auth("an SDK's key").send().await.unwrap();
    let size: usize = unpaid.headers().iter().map(|(k, v)| k.as_str().len() + v.len() + 4).sum();
    assert!(size < 4096, "{size}");
    let unpaid = Answer::of(unpaid).await;
    assert_eq!(unpaid.error(), (402, "this call must be paid for".into()));
    assert_eq!(unpaid.headers["cache-control"], "no-store");
    assert_eq!(unpaid.headers["content-type"], "application/problem+json");

    let offers = stall.offers(MESSAGES, &body).await;
    let ways: Vec<_> = offers.iter().map(|way| format!("{}/{}", way.method, way.intent)).collect();
    assert_eq!(ways, ["tempo/charge", "tempo/session", "earnest/order"]);
    let digest = offers[0].digest.as_ref().unwrap();
    assert!(digest.ends_with(':') && mpp::body_digest::verify(digest, body.to_string().as_bytes()));

    let only = Answer::to(stall.post(CHAT, &body).header("accept-payment", "tempo/charge")).await;
    assert!(only.headers["www-authenticate"].contains("intent=\"charge\""));

    let authorized = |value: &str| stall.post(CHAT, &body).header("authorization", value);
    let guess = format!("/earnest/receipts/{:x}", B256::ZERO);
    for (request, status, message) in [
        (stall.post("/v1/files", &body), 404, "the manifest has no such route"),
        (stall.post(CHAT, &json!({"model": "other"})), 400, "the seller does not sell the model"),
        (authorized(&format!("Payment {}", "A".repeat(9000))), 402, "the credential is too long"),
        (authorized("Payment A").bearer_auth("key"), 400, "the request has several Authorization"),
        (stall.http.get(stall.url(&guess)), 404, "there is no such receipt"),
    ] {
        let refusal = Answer::to(request).await.error();
        assert!(refusal.0 == status && refusal.1.starts_with(message), "{refusal:?}");
    }
    assert_eq!(stall.market.upstream_calls(), 0);
}

#[tokio::test]
async fn discovery_lists_only_what_its_drafts_schema_allows() {
    let mut stall = Stall::start("").await;
    let found = Answer::to(stall.http.get(stall.url("/openapi.json"))).await;
    assert_eq!(found.headers["cache-control"], "max-age=300");
    let document: Value = serde_json::from_str(&found.body).unwrap();
    assert_eq!(document["x-service-info"], json!({"categories": ["ai"]}));
    let currency = stall.escrow.token();
    let offers = ["charge", "session"].map(
        |intent| json!({"method": "tempo", "intent": intent, "amount": null, "currency": currency}),
    );
    // A free route has no offer, and a list of offers may not be empty.
    let paths = document["paths"].as_object().unwrap();
    assert!(paths.contains_key(MESSAGES) && !paths.contains_key("/v1/messages/count_tokens"));
    for path in paths.values() {
        assert_eq!(path["post"]["x-payment-info"], json!({"offers": offers}));
    }

    stall.restart(toml::toml! { charge = false session = false }).await;
    let none = Answer::to(stall.http.get(stall.url("/openapi.json"))).await;
    assert_eq!(none.error(), (404, "nothing is sold on MPP's stock rails".into()));
}

#[tokio::test]
async fn a_ruling_on_a_false_receipt_pays_the_payer_from_the_bond_once() {
    let stall = Stall::start("--cheat overcharge").await;
    // The sandbox's seller begins to cheat once the sandbox's own buyer has a deal.
    stall.market.hold_cheat(true);
    assert_eq!(stall.market.chat("Hello").await.status(), 200);
    stall.market.hold_cheat(false);

    let body = request("Hello", false);
    let answer = Answer::to(stall.paid(CHAT, &body, &stall.charge(CHAT, &body).await)).await;
    let (file, valid) = stall.receipt(&answer).await;
    assert!(!valid);

    let manifest = Manifest::open(file.manifest, &file.domain).unwrap();
    let bundle = Bundle::new(&manifest, None, Claim::Receipt(file.purchase.clone().into()));
    let ruling = request_ruling(&manifest.document().notaries, &bundle).await.unwrap();
    let offer = Signed { message: manifest.offer(), signature: manifest.signed().signature };
    let (order, receipt) = (&file.purchase.order.message, &file.purchase.receipt);
    stall.escrow.claim(&offer, order, receipt, &ruling).await.unwrap();
    let again = stall.escrow.claim(&offer, order, receipt, &ruling).await;
    assert_eq!(again, Err(earnest_escrow::Revert::AlreadyClaimed.into()));

    stall.escrow.withdraw().await.unwrap();
    let paid = stall.transfers(file.domain.contract, stall.payer.address()).await;
    let bond = stall.market.balances().await.unwrap().bond;
    assert_eq!((paid, stall.market.opening.bond - bond), (vec![10 * PRICE], 10 * PRICE));
}
