//! A full disk, and an RPC node that fails or lags.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{Json, Router, extract::State, http::StatusCode};
use earnest_escrow::method::Code;
use earnest_sandbox::Role;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::TcpListener;

use super::rig::{Hand, Model, Process, ask, reconcile, streamed, until};
use crate::support::{CHAT, Market, PRICE, error_of, receipt_id, request};

/// A node in front of the sandbox's chain.
struct Node {
    chain: String,
    http: reqwest::Client,
    state: Mutex<NodeState>,
}

#[derive(Default)]
struct NodeState {
    /// It fails one call in this many, after the chain has had it.
    fails_every: Option<u64>,
    /// It repeats its answer to a read for this long.
    lag: Duration,
    calls: u64,
    answers: HashMap<String, (Instant, Value)>,
}

impl Node {
    /// Restarts the process on a node that is well for now.
    async fn under(market: &mut Market, role: Role) -> Arc<Self> {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let node =
            Arc::new(Self { chain: market.endpoints().rpc.clone(), http, state: Mutex::default() });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        market.set_setting(role, "rpc", &format!("http://{}", listener.local_addr().unwrap()));
        let router = Router::new().fallback(Self::answer).with_state(node.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        market.kill_and_revive(role).await;
        node
    }

    fn ail(&self, fails_every: Option<u64>, lag: Duration) {
        let mut state = self.state.lock();
        (state.fails_every, state.lag) = (fails_every, lag);
    }

    async fn answer(
        State(node): State<Arc<Self>>,
        Json(call): Json<Value>,
    ) -> Result<Json<Value>, StatusCode> {
        let fresh = node.http.post(&node.chain).json(&call).send().await.unwrap();
        let mut answer: Value = fresh.json().await.unwrap();
        let mut state = node.state.lock();
        state.calls += 1;
        if state.fails_every.is_some_and(|every| state.calls.is_multiple_of(every)) {
            return Err(StatusCode::BAD_GATEWAY);
        }
        if call["method"] != "eth_sendRawTransaction" {
            let (lag, read) = (state.lag, format!("{} {}", call["method"], call["params"]));
            state.answers.retain(|known, (at, _)| *known != read || at.elapsed() < lag);
            answer = state.answers.entry(read).or_insert((Instant::now(), answer)).1.clone();
            answer["id"] = call["id"].clone();
        }
        Ok(Json(answer))
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn deals_open_and_settle_through_nodes_that_fail_and_lag() {
    let mut market = Market::start("--no-audit --dispute-window 10").await;
    let nodes =
        [Node::under(&mut market, Role::Proxy).await, Node::under(&mut market, Role::Buyer).await];
    nodes.iter().for_each(|node| node.ail(Some(11), Duration::from_millis(500)));
    for _ in 0..3 {
        until("a call is answered", async || market.chat("Hello").await.error_for_status().ok())
            .await;
    }
    assert_eq!(reconcile(&market).await.spent, 3 * PRICE);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_seller_whose_node_has_stopped_does_not_serve_a_deal_that_is_gone() {
    let mut market = Market::start("--no-audit").await;
    let node = Node::under(&mut market, Role::Proxy).await;
    let hand = Hand::new(&market).await;
    let deal = hand.open(hand.terms()).await;
    deal.buy(1, 0, "While the node is well").await;
    node.ail(None, Duration::MAX);

    hand.escrow.request_close(deal.terms()).await.unwrap();
    market.window_of(deal.id).await;
    hand.escrow.settle(deal.terms()).await.unwrap();
    let call = ask("For nothing");
    let refusal = hand.send(&call, &deal.order(2, &call, |_| {})).await.unwrap_err();
    assert_eq!((refusal.code, market.upstream_calls()), (Code::Unavailable, 1));
}

async fn take_over(market: &mut Market, role: Role) -> Process {
    market.kill(role).await;
    Process::earnest(market, role, &role.config_file()).await
}

#[tokio::test]
async fn a_buyer_with_a_full_disk_refuses_new_calls_and_loses_none_in_flight() {
    let (mut market, model) = Model::market("--dispute-window 16").await;
    let buyer = take_over(&mut market, Role::Buyer).await;
    let in_flight = market.send(CHAT, &request("In flight", true)).await;
    let receipt = receipt_id(&in_flight);

    buyer.fill_disk(true);
    model.finish_streams();
    let (status, message) = error_of(market.chat("Refused").await).await;
    assert!(status == 503 && message.starts_with("the books failed"), "{status} {message}");
    buyer.fill_disk(false);

    assert!(in_flight.text().await.unwrap().ends_with("data: [DONE]\n\n"));
    market.receipt(&receipt).await;
    receipt_id(&market.chat("Afterwards").await);
    assert_eq!((reconcile(&market).await.spent, model.times_asked("Refused")), (2 * PRICE, 0));
}

#[tokio::test]
async fn a_buyer_with_a_full_disk_still_disputes_a_bad_receipt() {
    let (mut market, model) = Model::market("--cheat overcharge").await;
    let buyer = take_over(&mut market, Role::Buyer).await;
    let full = async {
        until("the call runs", async || (model.times_asked("In flight") > 0).then_some(())).await;
        let deal = market.status().await.deals[0].id;
        buyer.fill_disk(true);
        model.finish_streams();
        assert!(market.settlement_of(deal).await.slashed > 0);
        buyer.fill_disk(false);
    };
    let body = request("In flight", true);
    let (answer, ()) = tokio::join!(market.send(CHAT, &body), full);
    assert!(answer.text().await.unwrap().contains("the price check failed"));
    assert_eq!(market.settle_and_reconcile().await.state, earnest_buyer::State::Stopped);
}

#[tokio::test]
async fn a_seller_with_a_full_disk_refuses_new_orders_and_still_collects() {
    let (mut market, model) = Model::market("--dispute-window 8").await;
    let proxy = take_over(&mut market, Role::Proxy).await;
    let hand = Hand::new(&market).await;
    let (deal, closed) = (hand.open(hand.terms()).await, hand.open(hand.terms()).await);
    closed.buy(1, 0, "Unreleased").await;
    let (stream, refused) = (streamed("In flight"), ask("Refused"));
    let order = deal.order(1, &stream, |_| {});
    let in_flight = hand.send(&stream, &order).await.unwrap();

    proxy.fill_disk(true);
    let filled = tokio::time::Instant::now();
    model.finish_streams();
    let refusal = hand.send(&refused, &deal.order(2, &refused, |_| {})).await.unwrap_err();
    assert_eq!((refusal.code, model.times_asked("Refused")), (Code::Unavailable, 0));
    hand.escrow.request_close(closed.terms()).await.unwrap();
    assert_eq!(market.settlement_of(closed.id).await.paid, PRICE);
    // For longer than a replica may be silent.
    tokio::time::sleep_until(filled + Duration::from_secs(17)).await;
    proxy.fill_disk(false);

    in_flight.bytes().await.unwrap();
    hand.buy(&stream, &order).await;
    assert_eq!(model.times_asked("In flight"), 1);
    deal.buy(2, 1, "Afterwards").await;
}
