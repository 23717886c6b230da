//! The buyer opens, tops up, renews and closes deals by itself.

use std::fs;

use axum::Json;
use earnest_buyer::{Stage, State, Status};
use earnest_sandbox::Role;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{
    rig::{metered_models, refusal, soon, with},
    upstream::{Arrival, Upstream},
};
use crate::support::{CHAT, MESSAGES, Market, PRICE, QUICK_AUDIT, receipt_id, request};

fn wordy(tokens: u64) -> Value {
    let script = format!("simulate bytes={}", 4 * tokens);
    with(request(&script, false), json!({"model": "wordy", "max_tokens": tokens}))
}

async fn all_succeed(market: &Market, count: usize, body: &Value) {
    for response in market.at_once(count, CHAT, body).await {
        assert_eq!(response.status(), 200, "{}", response.text().await.unwrap());
    }
}

#[tokio::test]
async fn a_sample_opens_a_deal_before_any_call_and_unused_it_returns_the_whole_deposit() {
    let mut market = Market::start("--no-audit").await;
    fs::write(market.dir().join("sample.json"), request("Hello", false).to_string()).unwrap();
    market.retune(|config| config.sample = Some("sample.json".into())).await;
    let ready = |status: &Status| status.deals.iter().any(|deal| deal.stage == Stage::Active);
    let deposit = market.client().wait_for(ready).await.unwrap().deals[0].deposit;
    assert!(deposit >= PRICE);
    assert_eq!(market.balances().await.unwrap().buyer, market.opening.buyer - deposit);

    market.settle().await;
    assert_eq!((market.balances().await.unwrap(), market.upstream_calls()), (market.opening, 0));
}

#[tokio::test]
async fn a_hundred_calls_at_once_succeed_when_the_deposit_runs_out_or_the_seller_forgets_the_deal()
{
    let (_file, models) = metered_models();
    let mut market = Market::start(&format!("--no-audit {models}")).await;
    all_succeed(&market, 1, &wordy(1)).await;
    let first = market.status().await.deals.remove(0);
    all_succeed(&market, 100, &wordy(50)).await;
    let deals = market.status().await.deals;
    assert!(deals.len() == 1 && deals[0].billed == 5001 && first.deposit < 5001, "{deals:#?}");

    market.kill(Role::Proxy).await;
    for suffix in ["", "-wal", "-shm"] {
        let _ = fs::remove_file(market.dir().join(format!("proxy.sqlite{suffix}")));
    }
    market.revive(Role::Proxy).await.unwrap();
    all_succeed(&market, 100, &wordy(50)).await;
    let status = market.settle_and_reconcile().await;
    assert_eq!((status.deals.len(), status.spent, market.upstream_calls()), (2, 10_001, 201));
}

#[tokio::test]
async fn each_model_gets_a_deal_which_is_renewed_when_calls_outgrow_it_or_prices_change() {
    let (_file, models) = metered_models();
    let mut market = Market::start(&format!("--no-audit {models}")).await;
    let flat = request("Hello", false);
    let (metered, small) = (with(flat.clone(), json!({"model": "metered"})), wordy(1));
    tokio::join!(
        all_succeed(&market, 3, &flat),
        all_succeed(&market, 3, &metered),
        all_succeed(&market, 3, &small),
    );
    let mut models: Vec<_> =
        market.status().await.deals.into_iter().map(|deal| deal.model).collect();
    models.sort();
    assert_eq!(models, ["metered", "simulated-1", "wordy"]);

    all_succeed(&market, 1, &wordy(8000)).await;
    assert_eq!(market.status().await.deals.len(), 4);

    let dearer = market.read_file("manifest.toml").replace("$0.001", "$0.002");
    fs::write(market.dir().join("manifest.toml"), dearer).unwrap();
    market.kill_and_revive(Role::Proxy).await;
    assert_eq!(market.body_and_price(market.chat("Hello").await).await.1, 2 * PRICE);
    assert_eq!(market.settle_and_reconcile().await.deals.len(), 5);
}

fn question(ticket: u32) -> Value {
    let thinking =
        json!({"max_tokens": 2048, "thinking": {"type": "enabled", "budget_tokens": 1024}});
    with(request(&format!("Which number has ticket {ticket}"), false), thinking)
}

/// The right answer, after an empty thinking block and with no count of reasoning tokens.
fn answer_tersely(arrival: Arrival) {
    let body: Value = serde_json::from_slice(&arrival.body).unwrap();
    let prompt = body["messages"][0]["content"].as_str().unwrap();
    let ticket: u32 = prompt.rsplit(' ').next().unwrap().parse().unwrap();
    let content = json!([
        {"type": "thinking", "thinking": "", "signature": "c2ln"},
        {"type": "text", "text": format!("Answer: {}", 7 * ticket)},
    ]);
    let usage = json!({"input_tokens": 9, "output_tokens": 3});
    arrival.answer(Json(json!({"id": "m", "content": content, "usage": usage})));
}

#[tokio::test]
async fn calls_wait_for_a_screen_within_a_limit_and_right_answers_with_no_visible_thinking_are_paid()
 {
    let pool = NamedTempFile::with_suffix(".jsonl").unwrap();
    let item = |ticket: u32| {
        let answer = (7 * ticket).to_string();
        let item = json!({"path": MESSAGES, "request": question(ticket), "answer": answer, "grader": "number"});
        format!("{item}\n")
    };
    fs::write(&pool, (1..=40).map(item).collect::<String>()).unwrap();
    let options = format!("--pool {} {QUICK_AUDIT}", pool.path().display());
    let (mut upstream, mut market) = Upstream::market(&options).await;
    // The screen begins with no call from the agent.
    let held = upstream.next().await;
    market.retune(|config| config.wait_seconds = 1).await;

    let early = market.send(MESSAGES, &question(100)).await;
    assert_eq!(refusal(early).await, (503, "earnest_not_ready".into(), Some(true)));
    assert_eq!(market.status().await.state, State::Screening);
    assert!(market.read_file(&Role::Buyer.log_file()).contains("screening the seller: 0 items"));

    answer_tersely(held);
    let answering = async {
        loop {
            answer_tersely(upstream.next().await);
        }
    };
    let buying = async {
        market.retune(|config| config.wait_seconds = 240).await;
        let first = receipt_id(&market.send(MESSAGES, &question(100)).await);
        let deal = first.split('-').next().unwrap();
        // The pool is small, so the deal is soon renewed.
        while receipt_id(&market.send(MESSAGES, &question(100)).await).starts_with(deal) {}
        market.status().await
    };
    let status =
        tokio::select! { status = soon(buying) => status, () = answering => unreachable!() };
    assert!(status.released > 0 && status.failed_check.is_none(), "{status:#?}");
}

#[tokio::test]
async fn a_first_call_is_priced_by_its_deals_manifest_and_not_one_seen_earlier() {
    let mut market = Market::start("--no-audit").await;
    market.client().get("/v1/models").send().await.unwrap().error_for_status().unwrap();
    market.edit_file("manifest.toml", "$0.001", "$0.002");
    market.kill_and_revive(Role::Proxy).await;
    assert_eq!(market.body_and_price(market.chat("Hello").await).await.1, 2 * PRICE);
    assert_eq!(market.status().await.deals.len(), 1);
}
