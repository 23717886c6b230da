//! A charge is served once or refunded once.

use futures_util::future::join_all;
use mpp::{PaymentCredential, PaymentPayload, client::PaymentProvider};
use serde_json::{Value, json};
use toml::{Table, toml};

use super::stall::{Answer, Stall, until};
use crate::support::{CHAT, MESSAGES, PRICE, earnest, printed, request};

const RESPONSES: &str = "/v1/responses";
const REFUNDED: &str = "the payment bought nothing, and is refunded";

impl Stall {
    /// Sends a transfer as a wallet would, and returns the credential that names it.
    async fn push(&self, signed: PaymentCredential) -> PaymentCredential {
        let transaction = &signed.payload["signature"];
        let receipt = self.rpc("eth_sendRawTransactionSync", json!([transaction])).await;
        let hash = receipt["transactionHash"].as_str().unwrap();
        PaymentCredential::new(signed.challenge, PaymentPayload::hash(hash))
    }
}

#[tokio::test]
async fn a_transfer_buys_one_call_however_it_is_presented() {
    let mut stall = Stall::start("").await;
    let body = request("simulate events=3 delay_ms=300", true);
    let credential = stall.charge(CHAT, &body).await;
    let other = Answer::to(stall.paid(CHAT, &request("Another", true), &credential)).await;
    assert_eq!(other.error(), (402, "the challenge is for another request".into()));

    let copies = join_all((0..50).map(|_| Answer::to(stall.paid(CHAT, &body, &credential)))).await;
    stall.restart(Table::new()).await;
    let first = Answer::to(stall.paid(CHAT, &body, &credential)).await;
    assert!(first.body.ends_with("data: [DONE]\n\n"), "{first:?}");
    for copy in copies {
        assert_eq!((&copy.body, &copy.headers["link"]), (&first.body, &first.headers["link"]));
    }

    let hash = first.payment_receipt().reference;
    let fresh = stall.offer("charge", CHAT, &body).await.to_echo();
    let signed = credential.payload["signature"].as_str().unwrap();
    let shouted = |hex: &str| format!("0x{}", hex[2..].to_uppercase());
    let respelled = [
        PaymentPayload::hash(&hash),
        PaymentPayload::hash(&hash[2..]),
        PaymentPayload::hash(shouted(&hash)),
        PaymentPayload::transaction(shouted(signed)),
    ];
    let replays = respelled
        .iter()
        .flat_map(|payload| [(&credential.challenge, payload.clone()), (&fresh, payload.clone())])
        .chain([(&fresh, PaymentPayload::transaction(signed))]);
    for (challenge, payload) in replays {
        let replay = PaymentCredential::new(challenge.clone(), payload);
        let refusal = Answer::to(stall.paid(CHAT, &body, &replay)).await.error();
        assert_eq!(refusal, (402, "the transaction is spent".into()));
    }
    assert_eq!((stall.payments().await, stall.market.upstream_calls()), (vec![PRICE], 1));

    // A client that hangs up has its call finished, and can come back for it.
    let body = request("simulate events=4 pause_ms=400", true);
    let credential = stall.charge(MESSAGES, &body).await;
    let mut begun = stall.paid(MESSAGES, &body, &credential).send().await.unwrap();
    let early = begun.chunk().await.unwrap().unwrap();
    assert!(!String::from_utf8_lossy(&early).contains("message_stop"));
    drop(begun);
    let whole = Answer::to(stall.paid(MESSAGES, &body, &credential)).await;
    assert!(whole.body.as_bytes().starts_with(&early) && whole.body.contains("message_stop"));
    assert_eq!((stall.payments().await, stall.market.upstream_calls()), (vec![PRICE; 2], 2));

    // A payment stays spent after its evidence has gone.
    stall.restart(toml! { receipt_seconds = 0 }).await;
    let body = request("Hello", false);
    let credential = stall.charge(CHAT, &body).await;
    Answer::to(stall.paid(CHAT, &body, &credential)).await.payment_receipt();
    let again = async || Answer::to(stall.paid(CHAT, &body, &credential)).await;
    until(async || again().await.body.contains("the payment is spent")).await;
    assert_eq!((stall.market.upstream_calls(), stall.refunds().await), (3, vec![]));

    let config = stall.market.dir().join("proxy.toml").display().to_string();
    let earnings = printed(&earnest(["earnings", "--json", "--config", &config]).await);
    assert_eq!(earnings["stock"], json!({"sold": 3 * PRICE, "in_channels": 0, "to_refund": 0}));
}

#[tokio::test]
async fn a_charge_for_a_failed_call_is_refunded_once() {
    let mut stall = Stall::start("").await;
    let failing = request("simulate status=500", false);
    let first = stall.charge(CHAT, &failing).await;
    let failed = Answer::to(stall.paid(CHAT, &failing, &first)).await;
    assert_eq!(failed.error(), (500, "a simulated failure".into()));

    let body = request("simulate events=5 pause_ms=200 cut_after=3", true);
    let cut = Answer::to(stall.paid(CHAT, &body, &stall.charge(CHAT, &body).await)).await;
    assert!(cut.body.contains("upstream_failed") && !cut.body.contains("[DONE]"), "{cut:?}");

    // The seller dies in the middle of a call.
    let body = request("simulate events=3 pause_ms=30000", true);
    let credential = stall.charge(CHAT, &body).await;
    let begun = stall.paid(CHAT, &body, &credential).send().await.unwrap();
    assert_eq!(begun.status(), 200);
    stall.restart(Table::new()).await;
    for (body, credential) in [(&body, &credential), (&failing, &first)] {
        let again = Answer::to(stall.paid(CHAT, body, credential)).await;
        assert_eq!(again.error(), (402, REFUNDED.into()));
    }
    until(async || stall.refunds().await.len() >= 3).await;

    // A wallet pays a challenge that has expired. Its refund comes after any repeat of the others.
    stall.restart(toml! { challenge_seconds = 0 }).await;
    let expired = stall.offer("charge", CHAT, &failing).await;
    let mut undated = expired.clone();
    undated.expires = None;
    let mut late = stall.charges().pay(&undated).await.unwrap();
    late.challenge = expired.to_echo();
    let refusal = Answer::to(stall.paid(CHAT, &failing, &late)).await.error();
    assert_eq!(refusal, (402, "the challenge has expired".into()));
    let refusal = Answer::to(stall.paid(CHAT, &failing, &stall.push(late).await)).await.error();
    assert_eq!(refusal, (402, "the challenge has expired, so the payment is refunded".into()));
    until(async || stall.refunds().await.len() >= 4).await;
    assert_eq!((stall.payments().await, stall.refunds().await), (vec![PRICE; 4], vec![PRICE; 4]));
}

#[tokio::test]
async fn an_unknown_settlement_stays_pending_until_it_is_served_or_refunded() {
    let mut stall = Stall::start("").await;
    let body = request("Hello", false);
    let kept = stall.charge(CHAT, &body).await;
    stall.restart(toml! { challenge_seconds = 24 }).await;
    let abandoned = stall.charge(CHAT, &body).await;

    stall.rpc("evm_setIntervalMining", json!([0])).await;
    stall.rpc("evm_setAutomine", json!([false])).await;
    let send = |credential| Answer::to(stall.paid(CHAT, &body, credential));
    for answer in join_all([&kept, &abandoned].map(send)).await {
        let (status, message) = answer.error();
        assert!(status == 503 && message.contains("outcome is not known yet"), "{answer:?}");
        assert!(!answer.headers.contains_key("www-authenticate"));
    }
    assert_eq!(stall.market.upstream_calls(), 0);

    stall.market.kill(earnest_sandbox::Role::Proxy).await;
    stall.rpc("evm_mine", json!([])).await;
    stall.rpc("evm_setIntervalMining", json!([1])).await;
    stall.restart(Table::new()).await;
    Answer::to(stall.paid(CHAT, &body, &kept)).await.payment_receipt();
    until(async || !stall.refunds().await.is_empty()).await;
    let refusal = Answer::to(stall.paid(CHAT, &body, &abandoned)).await.error();
    assert_eq!(refusal, (402, REFUNDED.into()));
    assert_eq!((stall.payments().await, stall.refunds().await), (vec![PRICE; 2], vec![PRICE]));
    assert_eq!(stall.market.upstream_calls(), 1);
}

#[tokio::test]
async fn nothing_is_taken_for_another_payers_stored_reply_or_an_edited_challenge() {
    let mut stall = Stall::start("").await;
    let ask = async |stall: &Stall, body: &Value| {
        Answer::to(stall.paid(RESPONSES, body, &stall.charge(RESPONSES, body).await)).await
    };
    let mut body = json!({"model": stall.market.endpoints().model, "input": "Hello"});
    let reply: Value = serde_json::from_str(&ask(&stall, &body).await.body).unwrap();
    body["previous_response_id"] = reply["id"].clone();
    ask(&stall, &body).await.payment_receipt();

    stall.change_payer().await;
    let message = format!("{} names something stored that this buyer did not create", reply["id"]);
    assert_eq!(ask(&stall, &body).await.error(), (400, message));

    let body = request("Hello", false);
    let credential = stall.charge(CHAT, &body).await;
    let balance = stall.escrow.token_balance(stall.payer.address()).await.unwrap();
    let mut cheaper = credential.clone();
    cheaper.challenge.request = mpp::Base64UrlJson::from_value(&json!({"amount": "1"})).unwrap();
    let refusal = Answer::to(stall.paid(CHAT, &body, &cheaper)).await.error();
    assert_eq!(refusal, (402, "the challenge is not this seller's".into()));
    assert_eq!((stall.payments().await, balance), (vec![], 100_000_000));
    assert_eq!(stall.market.upstream_calls(), 2);
}
