//! What a seller makes of an order that it sees more than once, and of a buyer that leaves.

use earnest_escrow::{
    Escrow, Phase,
    method::{self, Code, Payment, Refusal},
};
use earnest_evidence::dispute::SignedTerms;
use earnest_sandbox::Role;
use earnest_signed::{B256, Order};
use futures_util::future::join_all;
use serde::Deserialize;

use super::rig::{credentials, until};
use crate::{
    relay::Link,
    support::{CHAT, Market, PRICE, receipt_id, request},
};

fn payment_in(credential: &str) -> Payment {
    mpp::PaymentCredential::from_header(credential).unwrap().payload_as().unwrap()
}

/// The delivery, or the kind of refusal.
async fn present(market: &Market, credential: &str, prompt: &str) -> Result<Vec<u8>, Code> {
    let call = market.post_to_proxy(CHAT).header("authorization", credential);
    let response = call.json(&request(prompt, false)).send().await.unwrap();
    let (sold, body) = (response.status().is_success(), response.bytes().await.unwrap());
    if sold { Ok(body.into()) } else { Err(Refusal::from_problem(&body).unwrap().code) }
}

/// A credential for `order` under a fresh challenge.
async fn credential_for(market: &Market, order: Order) -> String {
    let unpaid = market.post_to_proxy(CHAT).send().await.unwrap();
    let offers = unpaid.headers().get_all("www-authenticate").iter();
    let (challenge, _) =
        method::find_challenge(offers.map(|offer| offer.to_str().unwrap())).unwrap();
    let order = market.key_of(Role::Buyer).sign(&market.escrow().domain(), order);
    method::authorization(&challenge, &Payment { order, release: None }).unwrap()
}

#[tokio::test]
async fn fifty_copies_of_an_order_run_once_and_a_restart_or_a_new_challenge_does_not_revive_it() {
    let mut market = Market::start("--no-audit").await;
    let link = market.tap().await;
    receipt_id(&market.chat("First").await);
    link.set(Link::Deaf);
    let waiting = market.attempt(CHAT, &request("Hello", false), 0);
    until(async || link.requests().contains("Hello")).await;
    let credential = credentials(&link).pop().unwrap();

    let copies = join_all((0..50).map(|_| present(&market, &credential, "Hello"))).await;
    assert!(copies[0].is_ok() && copies.iter().all(|copy| *copy == copies[0]));
    link.cut(Link::Up);
    receipt_id(&waiting.await.unwrap().unwrap());

    market.kill_and_revive(Role::Proxy).await;
    let spent = payment_in(&credential).order.message;
    let again = credential_for(&market, spent.clone()).await;
    assert_eq!(present(&market, &again, "Hello").await, copies[0]);
    assert_eq!(present(&market, &again, "Other").await, Err(Code::VerificationFailed));
    for respelled in [Order { number: 9, ..spent.clone() }, Order { nonce: B256::ZERO, ..spent }] {
        let credential = credential_for(&market, respelled).await;
        assert_eq!(present(&market, &credential, "Hello").await, Err(Code::Conflict));
    }
    assert_eq!(
        (market.upstream_calls(), market.settle_and_reconcile().await.spent),
        (2, 2 * PRICE)
    );
}

#[tokio::test]
async fn the_seller_notices_a_close_on_chain_stops_serving_and_collects_within_the_window() {
    let mut market = Market::start("--no-audit --dispute-window 8").await;
    let link = market.tap().await;
    receipt_id(&market.chat("Hello").await);
    market.kill(Role::Buyer).await;
    let seen = link.requests();
    let registration =
        seen.split_once("POST /earnest/deals").unwrap().1.split_once("\r\n\r\n").unwrap().1;
    let terms = SignedTerms::deserialize(&mut serde_json::Deserializer::from_str(registration))
        .unwrap()
        .terms;
    let last = payment_in(&credentials(&link)[0]).order.message;

    let (rpc, contract) =
        (market.endpoints().rpc.parse().unwrap(), market.escrow().domain().contract);
    let as_buyer = Escrow::connect(rpc, contract, &market.key_of(Role::Buyer)).await.unwrap();
    as_buyer.request_close(&terms).await.unwrap();
    let chain = async || market.escrow().deal(last.deal).await.unwrap();
    until(async || {
        let chain = chain().await;
        chain.owed.max(chain.redeemed) == PRICE
    })
    .await;

    let next =
        credential_for(&market, Order { number: 2, nonce: B256::ZERO, ..last.clone() }).await;
    assert_eq!(present(&market, &next, "Hello").await, Err(Code::DealClosed));
    until(async || chain().await.phase == Phase::Settled).await;
    assert_eq!((chain().await.paid, market.upstream_calls()), (PRICE, 1));
}
