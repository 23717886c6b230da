//! Prices by attested usage, and the limits on what is spent.

use axum::{Json, response::IntoResponse};
use earnest_llm::{Api, Prompt, TokenLimit};
use earnest_sandbox::Role;
use serde_json::{Value, json};

use super::{
    rig::{metered_models, refusal, with},
    upstream::{DONE, Upstream, chunk, completion, data, stream},
};
use crate::support::{CHAT, Market, PRICE, QUICK_AUDIT, request};

/// One answer in an API's plain and streamed forms: 100 tokens in, 10 out, 1000 read from a cache and 50 written.
fn both_forms(api: Api) -> (Value, String) {
    let cached = json!({"cached_tokens": 1000, "cache_write_tokens": 50});
    match api {
        Api::Chat => {
            let usage = json!({"prompt_tokens": 1150, "completion_tokens": 10, "prompt_tokens_details": cached});
            let last = data(&json!({"choices": [], "usage": usage}));
            (with(completion("Hi").0, json!({"usage": usage})), chunk("Hi") + &last + DONE)
        }
        Api::Responses => {
            let usage =
                json!({"input_tokens": 1150, "output_tokens": 10, "input_tokens_details": cached});
            let whole = json!({"id": "r", "status": "completed", "output": [], "usage": usage});
            let events = data(&json!({"type": "response.completed", "response": whole}));
            (whole, events)
        }
        Api::Messages => {
            let message = |output: u64| {
                json!({"id": "m", "content": [], "usage": {
                    "input_tokens": 100, "output_tokens": output,
                    "cache_read_input_tokens": 1000, "cache_creation_input_tokens": 50,
                    "cache_creation": {"ephemeral_5m_input_tokens": 30, "ephemeral_1h_input_tokens": 20},
                }})
            };
            let events = [
                json!({"type": "message_start", "message": message(1)}),
                json!({"type": "message_delta", "usage": {"output_tokens": 10}}),
                json!({"type": "message_stop"}),
            ];
            (message(10), events.iter().map(data).collect())
        }
        Api::Embeddings => unreachable!("embeddings have no stream"),
    }
}

fn metered(streamed: bool) -> Value {
    with(request("Hello", streamed), json!({"model": "metered"}))
}

#[tokio::test]
async fn each_kind_of_token_has_its_rate_streamed_or_plain_and_the_rest_stays_the_buyers() {
    let (_file, models) = metered_models();
    let (mut upstream, market) = Upstream::market(&format!("--no-audit {models}")).await;
    let mut total = 0;
    for (api, writes) in
        [(Api::Chat, 50 * 7), (Api::Responses, 50 * 7), (Api::Messages, 30 * 7 + 20 * 11)]
    {
        let (plain, events) = both_forms(api);
        for (streamed, answer) in [(false, Json(plain).into_response()), (true, stream(events))] {
            let body = Prompt::new("metered", "Hello", TokenLimit::Oldest(1024)).body(api);
            let body = with(body, json!({"stream": streamed}));
            let response = upstream.answering(answer, market.send(api.path(), &body)).await;
            let (_, price) = market.body_and_price(response).await;
            assert_eq!(price, 100 * 3 + 10 * 50 + 1000 + writes, "{api:?} {streamed}");
            total += price;
        }
    }
    assert_eq!(market.settle_and_reconcile().await.spent, total);
}

#[tokio::test]
async fn usage_is_asked_for_unseen_and_without_it_nothing_is_charged() {
    let (_file, models) = metered_models();
    let (mut upstream, market) = Upstream::market(&format!("--no-audit {models}")).await;
    let unpriced = upstream.answering(completion("Hi"), market.send(CHAT, &metered(false))).await;
    assert_eq!(refusal(unpriced).await, (502, "upstream_failed".into(), None));
    let unpriced =
        upstream.answering(stream(chunk("Hi") + DONE), market.send(CHAT, &metered(true))).await;
    let events = unpriced.text().await.unwrap();
    assert!(events.contains("no usage to price") && !events.contains(DONE), "{events}");
    assert_eq!(market.status().await.spent, 0);

    let (_, events) = both_forms(Api::Chat);
    let asking = with(metered(true), json!({"stream_options": {"include_usage": true}}));
    for (body, shown) in [(&metered(true), chunk("Hi") + DONE), (&asking, events.clone())] {
        let call = market.attempt(CHAT, body, 0);
        let arrival = upstream.next().await;
        assert_eq!(arrival.body, asking.to_string());
        arrival.answer(stream(events.clone()));
        assert_eq!(call.await.unwrap().unwrap().text().await.unwrap(), shown);
    }
}

/// Of fifty calls at once, how many are answered. The others must be told of the budget.
async fn rush(market: &Market) -> u64 {
    let mut answered = 0;
    for response in market.at_once(50, CHAT, &request("Hello", false)).await {
        if response.status().is_success() {
            answered += 1;
        } else {
            assert_eq!(refusal(response).await, (402, "earnest_budget".into(), Some(false)));
        }
    }
    answered
}

#[tokio::test]
async fn fifty_calls_at_once_with_a_budget_for_ten_buy_ten_also_after_a_restart() {
    let (_file, models) = metered_models();
    let mut market =
        Market::start(&format!("--no-audit --budget 0.01 --ceiling 0.005 {models}")).await;
    let too_dear = market.send(CHAT, &metered(false)).await;
    assert_eq!(refusal(too_dear).await, (402, "earnest_ceiling".into(), Some(false)));

    assert_eq!(rush(&market).await, 10);
    market.kill_and_revive(Role::Buyer).await;
    assert_eq!(rush(&market).await, 0);
    assert_eq!(
        (market.upstream_calls(), market.settle_and_reconcile().await.spent),
        (10, 10 * PRICE)
    );
}

#[tokio::test]
async fn challenges_and_premiums_count_against_the_budget_too() {
    let mut market = Market::start(&QUICK_AUDIT.replace("--budget 2", "--budget 0.05")).await;
    let answered = rush(&market).await;
    market.kill_and_revive(Role::Buyer).await;
    assert_eq!(rush(&market).await, 0);

    let status = market.settle_and_reconcile().await;
    let premiums: u64 = status.deals.iter().map(|deal| deal.premium).sum();
    assert!(answered > 0 && status.challenges > 0 && premiums > 0, "{status:#?}");
    assert_eq!(status.spent, market.upstream_calls() * PRICE + premiums);
    assert!((49 * PRICE..=50 * PRICE).contains(&status.spent), "{status:#?}");
}
