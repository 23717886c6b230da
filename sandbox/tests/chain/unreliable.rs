//! The client behind an RPC that fails, loses and delays transactions.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{Json, Router, http::StatusCode};
use earnest_escrow::{Error, Escrow, Revert, Wallet};
use earnest_signed::Address;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use crate::{
    market::*,
    node::{Node, listen},
};

const PAYEE: Address = Address::repeat_byte(9);
const PATIENT: Duration = Duration::from_secs(60);

/// What the relay does with a transaction.
#[derive(Clone)]
enum Mishap {
    /// Says that it was taken, and keeps it.
    Hold,
    /// Passes it on and answers 502.
    LoseAnswer,
    /// Passes it on and answers with a JSON-RPC error.
    FalseRefusal,
    /// Answers with a JSON-RPC error.
    Refuse,
    /// Lets this request in first.
    Overtake(Value),
}

#[derive(Default)]
struct Plan {
    /// For the next transactions, last first.
    mishaps: Vec<Mishap>,
    held: Vec<Value>,
    down: bool,
}

struct Relay {
    escrow: Escrow,
    plan: Arc<Mutex<Plan>>,
    _server: AbortOnDropHandle<()>,
}

impl Relay {
    /// The buyer's client, behind a relay whose URL holds a key.
    async fn new(market: &Market, mishaps: Vec<Mishap>, mining_timeout: Duration) -> Self {
        let plan = Arc::new(Mutex::new(Plan { mishaps, ..Plan::default() }));
        let (shared, node) = (plan.clone(), market.node.rpc.clone());
        let router =
            Router::new().fallback(async move |Json(request)| relay(&shared, &node, request).await);
        let (listener, url) = listen().await;
        let server = AbortOnDropHandle::new(tokio::spawn(async {
            axum::serve(listener, router).await.unwrap()
        }));

        let rpc = url.join("secret-key").unwrap();
        let wallet =
            Wallet::with_mining_timeout(rpc, &market.buyer.key, mining_timeout).await.unwrap();
        let escrow = Escrow::at(wallet, market.buyer.escrow.domain().contract).await.unwrap();
        Self { escrow, plan, _server: server }
    }

    /// A transaction of the buyer's that was sent and is still in flight.
    async fn stranded(
        market: &Market,
        send: impl AsyncFnOnce(&Escrow) -> Result<(), Error>,
    ) -> (Self, Value) {
        let relay = Self::new(market, vec![Mishap::Hold], Duration::from_millis(500)).await;
        assert!(matches!(send(&relay.escrow).await, Err(Error::Unknown(_))));
        let held = relay.plan.lock().unwrap().held.remove(0);
        (relay, held)
    }
}

async fn relay(
    plan: &Mutex<Plan>,
    node: &Url,
    request: Value,
) -> Result<Json<Value>, (StatusCode, &'static str)> {
    let outage = (StatusCode::BAD_GATEWAY, "cannot reach /secret-key");
    let refusal = json!({ "jsonrpc": "2.0", "id": request["id"], "error": { "code": -32000, "message": "pool full" } });
    if plan.lock().unwrap().down {
        return Err(outage);
    }
    let sending = request["method"] == "eth_sendRawTransaction";
    let mishap = plan.lock().unwrap().mishaps.pop_if(|_| sending);
    Ok(Json(match mishap {
        None => post(node, &request).await,
        Some(Mishap::Hold) => {
            plan.lock().unwrap().held.push(request.clone());
            json!({ "jsonrpc": "2.0", "id": request["id"], "result": earnest_signed::B256::ZERO })
        }
        Some(Mishap::LoseAnswer) => {
            post(node, &request).await;
            return Err(outage);
        }
        Some(Mishap::FalseRefusal) => {
            post(node, &request).await;
            refusal
        }
        Some(Mishap::Refuse) => refusal,
        Some(Mishap::Overtake(first)) => {
            post(node, &first).await;
            post(node, &request).await
        }
    }))
}

async fn post(node: &Url, request: &Value) -> Value {
    reqwest::Client::new()
        .post(node.clone())
        .json(request)
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap()
}

#[tokio::test]
async fn a_dropped_or_misreported_transaction_happens_once() {
    let market = Market::new(Node::embedded().await).await;
    for (paid, mishap) in (1..).zip([Mishap::Hold, Mishap::LoseAnswer, Mishap::FalseRefusal]) {
        let relay = Relay::new(&market, vec![mishap], PATIENT).await;
        relay.escrow.transfer(PAYEE, 1).await.unwrap();
        assert!(relay.plan.lock().unwrap().mishaps.is_empty());
        assert_eq!(relay.escrow.token_balance(PAYEE).await, Ok(paid));
    }
}

#[tokio::test]
async fn a_refusal_or_an_outage_is_neither_a_revert_nor_unknown() {
    let market = Market::new(Node::embedded().await).await;
    let relay = Relay::new(&market, vec![Mishap::Refuse], PATIENT).await;
    let refused = relay.escrow.transfer(PAYEE, 1).await;
    assert!(
        matches!(&refused, Err(Error::Unavailable(why)) if why.contains("pool full")),
        "{refused:?}"
    );

    relay.plan.lock().unwrap().down = true;
    assert_eq!(
        relay.escrow.transfer(PAYEE, 1).await,
        Err(Error::Unavailable("HTTP status 502".into()))
    );
    assert_eq!(market.buyer.escrow.token_balance(PAYEE).await, Ok(0));
    assert!(!format!("{:?}", relay.escrow).contains("secret-key"));
}

#[tokio::test]
async fn a_cut_connection_is_an_outage_that_does_not_quote_the_url() {
    let (listener, url) = listen().await;
    let key = earnest_signed::Signer::generate();
    let (connected, ()) =
        tokio::join!(Wallet::connect(url.join("secret-key").unwrap(), &key), async {
            drop(listener.accept().await);
        });
    assert!(
        matches!(&connected, Err(Error::Unavailable(why)) if !why.contains("secret-key")),
        "{connected:?}"
    );
}

#[tokio::test]
async fn a_retry_replaces_a_transaction_whose_outcome_was_unknown() {
    let market = Market::new(Node::embedded().await).await;
    let (relay, first) =
        Relay::stranded(&market, async |escrow| escrow.transfer(PAYEE, 1).await).await;
    let _ = relay.escrow.transfer(PAYEE, 1).await;

    let late = post(&market.node.rpc, &first).await;
    assert!(late["error"]["message"].as_str().unwrap().contains("too low"), "{late}");
    assert_eq!(relay.escrow.token_balance(PAYEE).await, Ok(1));
}

#[tokio::test]
async fn a_transaction_that_loses_its_nonce_is_not_waited_for() {
    let market = Market::new(Node::embedded().await).await;
    let (_, rival) = Relay::stranded(&market, async |escrow| escrow.transfer(PAYEE, 1).await).await;
    // Without its own limit on waiting, so only noticing the loss ends the call.
    let relay =
        Relay::new(&market, vec![Mishap::Overtake(rival), Mishap::Hold], Duration::MAX).await;
    let lost = tokio::time::timeout(PATIENT, relay.escrow.transfer(PAYEE, 100)).await;
    assert!(matches!(lost, Ok(Err(Error::Unknown(_)))), "{lost:?}");
    assert_eq!(relay.escrow.token_balance(PAYEE).await, Ok(1));
}

#[tokio::test]
async fn a_transaction_that_is_refused_for_another_senders_nonce_goes_with_the_next() {
    let market = Market::new(Node::embedded().await).await;
    let (_, rival) = Relay::stranded(&market, async |escrow| escrow.transfer(PAYEE, 1).await).await;
    let relay = Relay::new(&market, vec![Mishap::Overtake(rival)], PATIENT).await;
    assert_eq!(relay.escrow.transfer(PAYEE, 100).await, Ok(()));
    assert_eq!(relay.escrow.token_balance(PAYEE).await, Ok(101));
}

#[tokio::test]
async fn a_transaction_that_reverts_once_mined_gives_its_reason() {
    let mut market = Market::new(Node::embedded().await).await;
    let terms = market.opened().await;
    let (_, buyers) =
        Relay::stranded(&market, async |escrow| escrow.request_close(&terms).await).await;

    market.buyer.key = market.seller.key.clone();
    let seller = Relay::new(&market, vec![Mishap::Overtake(buyers)], PATIENT).await;
    assert_eq!(seller.escrow.request_close(&terms).await, Err(Revert::DealNotOpen.into()));
}

#[tokio::test]
async fn many_tasks_share_one_wallet_and_its_approvals() {
    let market = Market::new(Node::embedded().await).await;
    let mut tasks = JoinSet::new();
    for amount in 1..=10 {
        let escrow = market.buyer.escrow.clone();
        tasks.spawn(async move { escrow.bond(amount).await });
    }
    assert_eq!(tasks.join_all().await, vec![Ok(()); 10]);
    assert_eq!(market.buyer.escrow.bond_of(market.buyer.key.address()).await.unwrap().total, 55);
}

#[tokio::test]
async fn a_transaction_stuck_in_a_nodes_pool_is_outbid() {
    let market = Market::new(Node::tempo().await).await;
    let control = async |method: &str, parameter: Value| {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": [parameter] });
        assert_eq!(post(&market.node.rpc, &request).await["error"], Value::Null);
    };
    let relay = Relay::new(&market, Vec::new(), Duration::from_millis(200)).await;
    control("evm_setIntervalMining", json!(3600)).await;
    for amount in [1, 20] {
        let sent = relay.escrow.transfer(PAYEE, amount).await;
        assert!(matches!(sent, Err(Error::Unknown(_))), "{sent:?}");
    }
    control("anvil_mine", json!(1)).await;
    assert_eq!(relay.escrow.token_balance(PAYEE).await, Ok(20));
}

#[tokio::test]
async fn a_node_that_refuses_the_fee_token_is_offered_the_chains_own_choice() {
    let market = Market::new(Node::tempo().await).await;
    let relay = Relay::new(&market, vec![Mishap::Refuse], PATIENT).await;
    relay.escrow.transfer(PAYEE, 1).await.unwrap();
    assert_eq!(relay.escrow.token_balance(PAYEE).await, Ok(1));
}
