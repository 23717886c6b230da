//! The embedded chain's journal, and its answers to bad input.

use std::{fs, io::ErrorKind, path::Path};

use earnest_escrow::{Error, Escrow};
use earnest_sandbox::chain::Chain;
use earnest_signed::Address;
use serde_json::{Value, json};

use crate::{market::*, node::Node};

/// What a killed chain leaves behind: its journal as it stands, and then `tail`.
fn copy_journal(from: &Path, tail: &str) -> tempfile::TempDir {
    let copy = tempfile::tempdir().unwrap();
    let journal = fs::read_to_string(from.join("chain.journal")).unwrap();
    fs::write(copy.path().join("chain.journal"), journal + tail).unwrap();
    copy
}

#[tokio::test]
async fn a_chain_killed_in_the_middle_of_a_write_carries_on() {
    let folder = tempfile::tempdir().unwrap();
    let market = Market::new(Node::embedded_in(folder.path()).await).await;
    let terms = market.opened().await;
    market.buyer.escrow.request_close(&terms).await.unwrap();
    let closing = market.buyer.escrow.deal(market.id(&terms)).await.unwrap();
    market.wait_until(closing.window_ends).await;
    let restart = async |folder: &Path| {
        let node = Node::embedded_in(folder).await;
        let contract = market.buyer.escrow.domain().contract;
        (Escrow::connect(node.rpc.clone(), contract, &market.buyer.key).await.unwrap(), node)
    };

    let torn = copy_journal(folder.path(), &format!("1800000000 0x02{}", "f".repeat(9_999)));
    let (buyer, _node) = restart(torn.path()).await;
    assert_eq!(buyer.deal(market.id(&terms)).await, Ok(closing));
    buyer.settle(&terms).await.unwrap();

    let again = copy_journal(torn.path(), "");
    let (buyer, _node) = restart(again.path()).await;
    assert_eq!(buyer.credit(terms.buyer).await, Ok(DEPOSIT));
}

#[test]
fn a_journal_that_is_in_use_or_damaged_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let _chain = Chain::open(folder.path()).unwrap();
    assert_eq!(
        Chain::open(folder.path()).err().map(|error| error.kind()),
        Some(ErrorKind::ResourceBusy)
    );

    for line in ["nonsense\n", "1800000000 0x02\n"] {
        let damaged = copy_journal(folder.path(), line);
        assert_eq!(
            Chain::open(damaged.path()).err().map(|error| error.kind()),
            Some(ErrorKind::InvalidData)
        );
    }
}

#[tokio::test]
async fn bad_requests_get_json_rpc_errors() {
    let folder = tempfile::tempdir().unwrap();
    let market = Market::new(Node::embedded_in(folder.path()).await).await;
    let journal = fs::read_to_string(folder.path().join("chain.journal")).unwrap();
    let replayed = journal.split_whitespace().last().unwrap();

    for (method, params, code, message) in [
        ("eth_getLogs", json!([]), -32601, "does not have this method"),
        ("eth_call", json!([]), -32602, "invalid parameter"),
        ("eth_getTransactionCount", json!({ "a": 1 }), -32602, "invalid parameter"),
        ("eth_sendRawTransaction", json!(["0x02ff"]), -32000, "invalid transaction"),
        ("eth_sendRawTransaction", json!([replayed]), -32000, "nonce 1 too low"),
    ] {
        let request = json!({ "jsonrpc": "2.0", "id": 7, "method": method, "params": params });
        let response = reqwest::Client::new()
            .post(market.node.rpc.clone())
            .json(&request)
            .send()
            .await
            .unwrap();
        let error = response.json::<Value>().await.unwrap()["error"].take();
        assert_eq!(error["code"], code, "{error}");
        assert!(error["message"].as_str().unwrap().contains(message), "{error}");
    }
}

#[tokio::test]
async fn an_address_that_holds_no_escrow_is_refused() {
    let market = Market::new(Node::embedded().await).await;
    for address in [Address::repeat_byte(9), market.buyer.escrow.token()] {
        let connected = Escrow::connect(market.node.rpc.clone(), address, &market.buyer.key).await;
        assert_eq!(connected.err(), Some(Error::WrongContract(address)));
    }
}
