//! The main path, from an agent's request to the chain.

use earnest_buyer::State;
use earnest_llm::Api;

use crate::support::{CHAT, MESSAGES, Market, PRICE, QUICK_AUDIT, error_of, receipt_id, request};

#[tokio::test]
async fn both_apis_answer_plain_and_streamed_and_each_answer_is_paid_once() {
    let market = Market::start("--no-audit").await;
    for (api, path) in [(Api::Chat, CHAT), (Api::Messages, MESSAGES)] {
        for streamed in [false, true] {
            let response = market.send(path, &request("Hello", streamed)).await;
            let id = receipt_id(&response);
            let text = api.read(streamed, &response.bytes().await.unwrap()).unwrap().text;
            assert!(text.to_lowercase().contains("simulated"), "{text}");
            assert_eq!(market.receipt(&id).await["purchase"]["receipt"]["message"]["price"], PRICE);
        }
    }
    let status = market.settle_and_reconcile().await;
    assert_eq!((status.requests, status.challenges, market.upstream_calls()), (4, 0, 4));
    assert_eq!((status.spent, status.released, status.held), (4 * PRICE, 4 * PRICE, 0));
}

#[tokio::test]
async fn with_no_settings_the_buyer_calibrates_screens_and_holds_the_payment() {
    let market = Market::start("--budget 2 --challenge-rate 0").await;
    receipt_id(&market.chat("Hello").await);
    let status = market.status().await;
    assert_eq!(
        (status.state, status.requests, status.held, status.released),
        (State::Buying, 1, PRICE, 0)
    );
    assert_eq!(status.deals.iter().map(|deal| deal.audited).collect::<Vec<_>>(), [true, false]);
    assert_eq!(status.challenges + 1, market.upstream_calls());
    assert_eq!(market.settle_and_reconcile().await.released, PRICE);
}

#[tokio::test]
async fn forged_bytes_never_reach_the_agent_and_the_buyer_stays_stopped() {
    let mut market = Market::start("--no-audit --cheat substitute").await;
    let response = market.send(CHAT, &request("Hello", true)).await;
    assert_eq!(response.headers()["x-should-retry"], "false");
    let (status, message) = error_of(response).await;
    assert!(status == 502 && message.starts_with("the seal check failed"), "{status} {message}");

    market.kill(earnest_sandbox::Role::Buyer).await;
    market.revive(earnest_sandbox::Role::Buyer).await.unwrap();
    let (status, message) = error_of(market.chat("Hello").await).await;
    assert!(status == 402 && message.contains("the seal check failed"), "{status} {message}");
    let status = market.settle_and_reconcile().await;
    assert!(status.spent == 0 && status.slashed > 0, "{status:?}");
}

#[tokio::test]
async fn a_stream_with_a_bad_receipt_ends_in_an_error_and_not_in_its_closing_event() {
    let market = Market::start("--no-audit --cheat overcharge").await;
    let events = market.send(MESSAGES, &request("Hello", true)).await.text().await.unwrap();
    assert!(events.contains("content_block_delta") && !events.contains("message_stop"), "{events}");
    assert!(
        events.contains("event: error") && events.contains("the price check failed"),
        "{events}"
    );
}

#[tokio::test]
async fn bad_input_gets_a_clear_error_and_costs_nothing() {
    let market = Market::start("--no-audit").await;
    for (path, body, status, cause) in [
        (CHAT, "{", 400, "not valid JSON"),
        (CHAT, "[]", 400, "\"model\" must be"),
        (MESSAGES, r#"{"model":"other"}"#, 404, "does not sell the model \"other\""),
        ("/v1/files", "{}", 404, "no route for POST /v1/files"),
    ] {
        let error = error_of(market.client().post(path).body(body).send().await.unwrap()).await;
        assert!(error.0 == status && error.1.contains(cause), "{error:?}");
    }
    let stranger = earnest_sandbox::Client::new(&market.endpoints().buyer, "another key").unwrap();
    assert_eq!(
        stranger.post(CHAT).json(&request("Hello", false)).send().await.unwrap().status(),
        401
    );
    assert_eq!(stranger.get("/earnest/status").send().await.unwrap().status(), 401);
    assert!(market.status().await.deals.is_empty());
}

/// Tempo takes its fees in the same token, so the contract's own record is compared, and the bond.
#[tokio::test]
async fn on_anvil_in_tempo_mode_effort_is_paid_and_a_skim_is_slashed() {
    let market =
        Market::start(&format!("--anvil --cheat skim --dispute-window 8 {QUICK_AUDIT}")).await;
    market.hold_cheat(true);
    while market.status().await.released == 0 {
        receipt_id(&market.chat("Hello").await);
    }
    market.hold_cheat(false);
    while market.chat("Hello").await.status().is_success() {}

    let status = market.settle().await;
    assert_eq!(status.failed_check.as_deref(), Some("effort"));
    let deal = status.deals.iter().find(|deal| deal.disputed).unwrap();
    let chain = market.escrow().deal(deal.id).await.unwrap();
    assert!(status.released > 0 && status.refunded > 0 && status.slashed > 0, "{status:#?}");
    assert_eq!((chain.paid, chain.slashed), (deal.billed - status.refunded, status.slashed));
    assert_eq!(market.balances().await.unwrap().bond, market.opening.bond - status.slashed);
}
