//! An upstream, a link or a process fails, and the agent has its answer or its money.

use axum::http::StatusCode;
use earnest_sandbox::Role;
use serde_json::json;

use super::{
    rig::{credentials, refusal, soon},
    upstream::{DONE, Upstream, chunk, completion, data, stream},
};
use crate::{
    relay::Link,
    support::{CHAT, MESSAGES, PRICE, receipt_id, request},
};

#[tokio::test]
async fn an_upstream_error_an_empty_body_or_a_broken_stream_costs_nothing() {
    let (mut upstream, market) = Upstream::market("--no-audit").await;
    let failure = (StatusCode::SERVICE_UNAVAILABLE, "try later");
    let failed = upstream.answering(failure, market.chat("Hello")).await;
    assert_eq!(failed.headers()["earnest-unattested"], "true");
    assert_eq!((failed.status().as_u16(), &*failed.text().await.unwrap()), (503, "try later"));

    let empty = upstream.answering("", market.chat("Hello")).await;
    assert_eq!(refusal(empty).await, (502, "upstream_failed".into(), None));

    let streamed = request("Hello", true);
    let call = market.attempt(CHAT, &streamed, 0);
    let open = upstream.next().await.stream(&chunk("Hel"));
    let cut = call.await.unwrap().unwrap();
    drop(open);
    let events = cut.text().await.unwrap();
    assert!(events.starts_with(&chunk("Hel")) && events.contains("upstream_failed"), "{events}");
    assert!(!events.contains(DONE), "{events}");

    // An outage that comes under a 200 is still no fraud.
    let overloaded = data(&json!({"type": "error", "error": {"type": "overloaded_error"}}));
    let told = upstream.answering(stream(overloaded), market.send(MESSAGES, &streamed)).await;
    let told = told.text().await.unwrap();
    assert!(told.contains("upstream_failed") && told.contains("overloaded_error"), "{told}");

    receipt_id(&upstream.answering(completion("Hi"), market.chat("Hello")).await);
    assert_eq!(market.settle_and_reconcile().await.spent, PRICE);
}

#[tokio::test]
async fn after_a_dropped_link_a_retry_gets_the_same_answer_and_receipt_even_across_restarts() {
    let (mut upstream, mut market) = Upstream::market("--no-audit --dispute-window 8").await;
    let link = market.tap().await;

    // In mid-stream, the buyer mends it unseen.
    let call = market.attempt(CHAT, &request("One", true), 0);
    let events = upstream.next().await.stream(&chunk("a"));
    let mut response = call.await.unwrap().unwrap();
    assert_eq!(response.chunk().await.unwrap().unwrap(), chunk("a"));
    link.cut(Link::Up);
    events.send(&(chunk("b") + DONE));
    drop(events);
    assert_eq!(response.text().await.unwrap(), chunk("b") + DONE);

    // The buyer dies with its order running, and the seller restarts once it has sold it.
    let second = request("Two", false);
    let call = market.attempt(CHAT, &second, 0);
    let running = upstream.next().await;
    let credential = credentials(&link).pop().unwrap();
    market.kill(Role::Buyer).await;
    assert!(call.await.unwrap().is_err());
    running.answer(completion("only once"));
    let repeat = market.post_to_proxy(CHAT).header("authorization", credential).json(&second);
    repeat.send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap();
    market.kill_and_revive(Role::Proxy).await;

    let mut seen = Vec::new();
    for retry in [1, 2] {
        market.kill_and_revive(Role::Buyer).await;
        let response = soon(market.attempt(CHAT, &second, retry)).await.unwrap().unwrap();
        seen.push((receipt_id(&response), response.text().await.unwrap()));
    }
    assert!(seen[0] == seen[1] && seen[0].1.contains("only once"), "{seen:?}");
    assert_eq!(
        (market.upstream_calls(), market.settle_and_reconcile().await.spent),
        (2, 2 * PRICE)
    );
}

#[tokio::test]
async fn an_order_whose_outcome_is_unknown_stays_pending_and_is_never_asked_to_pay_again() {
    let (mut upstream, mut market) = Upstream::market("--no-audit --budget 0.002").await;
    let (link, body) = (market.tap().await, request("Hello", false));
    let first = market.attempt(CHAT, &body, 0);
    let running = upstream.next().await;
    link.cut(Link::Down);
    running.answer(completion("late"));

    let unknown = (502, "earnest_seller_unavailable".into(), Some(true));
    assert_eq!(refusal(first.await.unwrap().unwrap()).await, unknown);
    assert_eq!(refusal(market.attempt(CHAT, &body, 1).await.unwrap().unwrap()).await, unknown);
    assert_eq!(market.status().await.spent, 0);

    link.set(Link::Up);
    market.client().wait_for(|status| status.spent == PRICE).await.unwrap();
    let answer = market.attempt(CHAT, &body, 2).await.unwrap().unwrap().text().await.unwrap();
    assert!(answer.contains("late"), "{answer}");
    assert_eq!((market.upstream_calls(), market.settle_and_reconcile().await.spent), (1, PRICE));
}

#[tokio::test]
async fn a_retry_joins_the_running_call_and_two_deliberate_calls_run_twice() {
    let (mut upstream, mut market) = Upstream::market("--no-audit").await;
    let body = request("Hello", false);
    let first = market.attempt(CHAT, &body, 0);
    let running = upstream.next().await;
    first.abort();
    let retry = market.attempt(CHAT, &body, 1);
    // A later call is served meanwhile, so the retry has had its chance to run.
    receipt_id(&upstream.answering(completion("other"), market.chat("Other")).await);
    running.answer(completion("first"));
    let answer = soon(retry).await.unwrap().unwrap().text().await.unwrap();
    assert!(answer.contains("first") && market.upstream_calls() == 2, "{answer}");

    let twins = [market.attempt(CHAT, &body, 0), market.attempt(CHAT, &body, 0)];
    for running in [upstream.next().await, upstream.next().await] {
        running.answer(completion("twin"));
    }
    let [one, other] = twins;
    let (one, other) = (one.await.unwrap().unwrap(), other.await.unwrap().unwrap());
    assert_ne!(receipt_id(&one), receipt_id(&other));
    assert_eq!(market.settle().await.spent, 4 * PRICE);

    // A call that was refused before any order is not, on its retry, given an earlier call's answer.
    market.kill(Role::Proxy).await;
    assert_eq!(market.attempt(CHAT, &body, 0).await.unwrap().unwrap().status(), 502);
    market.revive(Role::Proxy).await.unwrap();
    // The buyer waits a moment before it tries for a deal again.
    let retrying = async {
        let mut retry = 1;
        loop {
            match market.attempt(CHAT, &body, retry).await.unwrap().unwrap() {
                refused if refused.status() == 502 => retry += 1,
                answered => break answered.text().await.unwrap(),
            }
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    };
    assert!(upstream.answering(completion("third"), retrying).await.contains("third"));
}
