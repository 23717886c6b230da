//! A buyer that tries to get calls for nothing, or to frame the seller.

use std::time::UNIX_EPOCH;

use earnest_escrow::{
    Revert,
    method::{Code, Refusal},
};
use earnest_evidence::dispute::{Claim, RulingKind};
use earnest_harness::{Purchase, delivery::Malformed, root};
use earnest_llm::Call;
use earnest_notary::client::RulingError;
use earnest_sandbox::model::SIMULATED;
use earnest_signed::{Order, Ruling, Signer, Terms};
use futures_util::future::join_all;
use serde_json::json;

use super::rig::{Hand, HandDeal, Model, ask, streamed, until};
use crate::support::{CHAT, Market, PRICE};

async fn refusal(
    hand: &Hand,
    deal: &HandDeal<'_>,
    call: &Call,
    edit: impl FnOnce(&mut Order),
) -> Refusal {
    hand.send(call, &deal.order(100, call, edit)).await.unwrap_err()
}

#[tokio::test]
async fn an_order_runs_once_however_it_is_repeated_or_abandoned() {
    let (market, model) = Model::market("--dispute-window 16").await;
    let hand = Hand::new(&market).await;
    let deal = hand.open(hand.terms()).await;
    let spent = Code::Conflict.because("the order's number or nonce is spent");

    // Retrying a challenge in the hope of a wrong answer: as it is, and under a new number.
    let challenge = ask("challenge");
    let order = deal.order(1, &challenge, |_| {});
    let copies = join_all((0..50).map(|_| hand.buy(&challenge, &order))).await;
    model.skim(true);
    let again = hand.buy(&challenge, &order).await;
    assert!(copies.iter().all(|copy| copy.receipt == again.receipt));
    let same_nonce = |retry: &mut Order| retry.nonce = order.message.nonce;
    assert_eq!(refusal(&hand, &deal, &challenge, same_nonce).await, spent);
    assert_eq!(refusal(&hand, &deal, &challenge, |retry| retry.number = 1).await, spent);
    assert_eq!(model.times_asked("challenge"), 1);

    // Hanging up with most of the answer, and then asking to have the order voided.
    let stream = streamed("hang up");
    let mut delivery = hand.send(&stream, &deal.order(2, &stream, |_| {})).await.unwrap();
    assert!(delivery.chunk().await.unwrap().is_some());
    drop(delivery);
    assert_eq!(deal.inquire(2).await.unwrap_err().code, Code::Running);
    model.finish_streams();
    let stored = until("the call has ended", async || deal.inquire(2).await.ok()).await;
    assert!(!stored.is_empty(), "the order was voided");
    assert_eq!(model.times_asked("hang up"), 1);

    // Only an order that failed, and cost nothing, runs again. A voided one never runs.
    let flaky = ask("fail once");
    let order = deal.order(3, &flaky, |_| {});
    let failed = hand.send(&flaky, &order).await.unwrap().bytes().await.unwrap();
    let failed = Purchase::from_delivery(flaky.clone(), order.clone(), &failed);
    assert_eq!(failed.unwrap_err(), Malformed::Cut);
    hand.buy(&flaky, &order).await;
    assert_eq!(deal.inquire(4).await, Ok(Vec::new()));
    assert_eq!(refusal(&hand, &deal, &flaky, |order| order.number = 4).await, spent);

    hand.escrow.request_close(deal.terms()).await.unwrap();
    assert_eq!(market.settlement_of(deal.id).await.paid, 3 * PRICE);
}

#[tokio::test]
async fn an_order_that_would_be_free_or_reach_into_the_sellers_account_is_refused_unrun() {
    let extra = tempfile::NamedTempFile::new().unwrap();
    let rates = r#"input = "1", output = "1", max_input_tokens = 100, max_output_tokens = 100"#;
    std::fs::write(&extra, format!("[models.metered]\nrates = {{ {rates} }}")).unwrap();
    let market = Market::start(&format!(
        "--no-audit --dispute-window 16 --manifest-extra {}",
        extra.path().display()
    ))
    .await;
    let hand = Hand::new(&market).await;
    let deal = hand.open(Terms { trancheCap: 3 * PRICE, ..hand.terms() }).await;
    let hello = ask("Hello");
    let refused = async |edit: &dyn Fn(&mut Order)| refusal(&hand, &deal, &hello, edit).await;

    assert_eq!(
        refused(&|order| order.maxPrice = PRICE - 1).await,
        Code::PaymentInsufficient.because("the order's maximum is below the worst case, $0.001")
    );
    assert_eq!(
        refused(&|order| order.request = ask("Something cheaper").digest()).await,
        Code::VerificationFailed.because("the order is for another request")
    );
    // A call that started a moment late would be delivered, and then fail its own check.
    let soon = UNIX_EPOCH.elapsed().unwrap().as_secs() + 10;
    assert_eq!(
        refused(&|order| order.deadline = soon).await,
        Code::PaymentExpired.because("the order's deadline has passed, or is too near")
    );
    // The seller's books could not find this sale to claim it.
    assert_eq!(
        refused(&|order| (order.number, order.settledThrough) = (u64::MAX, 1 << 63)).await,
        Code::BadRequest.because("the order's number is too large")
    );
    let by_a_stranger =
        Signer::generate().sign(&hand.trust.domain, deal.order(1, &hello, |_| {}).message);
    assert_eq!(
        hand.send(&hello, &by_a_stranger).await.unwrap_err(),
        Code::VerificationFailed.because("the signature is not the buyer's")
    );

    let foreign = r#""resp_other" names something stored that this buyer did not create"#;
    let no_usage = "this stream would carry no usage: set stream_options.include_usage";
    let file =
        json!([{"role": "user", "content": [{"type": "input_file", "file_id": "resp_other"}]}]);
    for (path, body, detail) in [
        (
            "/v1/responses",
            json!({"model": SIMULATED, "input": "Hi", "previous_response_id": "resp_other"}),
            foreign,
        ),
        ("/v1/responses", json!({"model": SIMULATED, "input": file}), foreign),
        (
            "/v1/responses",
            json!({"model": SIMULATED, "input": "Hi", "tools": [{"type": "web_search"}]}),
            "the seller's manifest neither allows nor prices \"web_search\"; leave that out of the request, \
             or ask the seller to add it",
        ),
        (CHAT, json!({"model": "metered", "messages": [], "stream": true}), no_usage),
    ] {
        let call = Call::post(path, body.to_string());
        assert_eq!(refusal(&hand, &deal, &call, |_| {}).await, Code::BadRequest.because(detail));
    }
    assert_eq!(market.upstream_calls(), 0);

    // Order 2 is skipped, and sent once a later order has acknowledged it as costing nothing.
    deal.buy(1, 0, "Hello").await;
    assert_eq!(
        refused(&|order| (order.settledThrough, order.settledTotal) = (1, PRICE - 1)).await,
        Code::Conflict.because("the acknowledgement does not match the seller's books")
    );
    let third =
        deal.order(3, &hello, |order| (order.settledThrough, order.settledTotal) = (2, PRICE));
    hand.buy(&hello, &third).await;
    assert_eq!(
        refused(&|order| order.number = 2).await,
        Code::Conflict.because("the order's number has been acknowledged as settled")
    );

    deal.buy(4, 0, "Hello").await;
    assert_eq!(
        refused(&|_| {}).await,
        Code::PaymentInsufficient.because("the order does not fit under the tranche cap")
    );
    deal.release(1_000 * PRICE).await;
    assert_eq!(
        refused(&|order| order.maxPrice = 98 * PRICE).await,
        Code::PaymentInsufficient.because("the order does not fit in the deposit")
    );
    assert_eq!(market.upstream_calls(), 3);
}

#[tokio::test]
async fn a_buyer_cannot_frame_the_seller() {
    let market = Market::start("--no-audit --dispute-window 8").await;
    let hand = Hand::new(&market).await;
    let (domain, own_notary) = (&hand.trust.domain, Signer::generate());
    let mut terms = hand.terms();
    terms.notaries.push(own_notary.address());
    assert_eq!(
        hand.agree(terms).await,
        Err(Code::BadRequest.because("the terms must list exactly the manifest's notaries"))
    );

    let deal = hand.open(hand.terms()).await;
    let (honest, other) = (deal.buy(1, 0, "Hello").await, deal.buy(2, 1, "Goodbye").await);
    let swapped = Purchase { legs: other.legs.clone(), ..honest.clone() };
    let mut recommitted = swapped.clone();
    recommitted.receipt.message.root = root(&other.legs);
    for (forged, failure) in [
        (swapped, "evidence check failed: the legs are not those that the receipt commits to"),
        (recommitted, "receipt check failed: the receipt is not signed by the seller"),
        (
            Purchase { call: other.call.clone(), ..honest.clone() },
            "order check failed: the order names another request",
        ),
        (
            Purchase { receipt: other.receipt.clone(), ..honest.clone() },
            "receipt check failed: the receipt is for another order",
        ),
    ] {
        let refused = RulingError::Refused(format!("the complaint is invalid: the {failure}"));
        assert_eq!(deal.ruling(Claim::Receipt(forged.into())).await, Err(refused));
    }

    let valid = deal.ruling(Claim::Receipt(honest.into())).await.unwrap();
    let bad = Ruling { verdict: RulingKind::BadReceipt as u8, ..valid.message.clone() };
    let altered = earnest_signed::Signed { message: bad.clone(), ..valid.clone() };
    for (ruling, revert) in [
        (valid, Revert::WrongVerdict),
        (altered, Revert::UnknownNotary),
        (own_notary.sign(domain, bad), Revert::UnknownNotary),
    ] {
        assert_eq!(hand.escrow.submit_ruling(deal.terms(), &ruling).await, Err(revert.into()));
    }
    let acknowledged = hand.escrow.acknowledge(deal.terms(), &other.order).await;
    assert_eq!(acknowledged, Err(Revert::NotSeller.into()));

    hand.escrow.request_close(deal.terms()).await.unwrap();
    let settled = market.settlement_of(deal.id).await;
    assert_eq!((settled.paid, settled.slashed), (2 * PRICE, 0));
}
