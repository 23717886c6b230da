//! Bodies that are encoded, broken or too large, at the buyer and on each of the proxy's rails.

use earnest_escrow::method::{self, Payment};
use earnest_sandbox::Role;
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{
    money::rig::{Hand, ask},
    support::{CHAT, MESSAGES, Market, receipt_id, request},
};

/// The end of a head and its body, the status that it gets, and a part of the message.
/// The client stops sending after `half`.
const BAD: [(&str, u16, &str); 9] = [
    ("content-encoding: gzip\r\ncontent-length: 2\r\n\r\n{}", 415, "gzip"),
    ("content-encoding: identity, zstd\r\ncontent-length: 2\r\n\r\n{}", 415, "zstd"),
    ("content-encoding: identity\r\ncontent-encoding: br\r\n\r\n", 415, ", br,"),
    ("transfer-encoding: deflate, chunked\r\n\r\n0\r\n\r\n", 415, "deflate"),
    ("content-length: 9\r\n\r\nhalf", 400, "cut short"),
    ("transfer-encoding: chunked\r\n\r\n4\r\nhalf\r\n", 400, "cut short"),
    ("transfer-encoding: chunked\r\n\r\nzz\r\n{}\r\n0\r\n\r\n", 400, "malformed"),
    ("transfer-encoding: chunked\r\n\r\nfffffffffffffffff\r\n", 400, "malformed"),
    ("content-length: 99999999999\r\n\r\nhalf", 413, " bytes"),
];

/// Sends a request that no HTTP client would, and reads the status and the error.
async fn post(url: &str, path: &str, authorization: &str, rest: &str) -> (u16, Value) {
    let mut stream = TcpStream::connect(url.trim_start_matches("http://")).await.unwrap();
    let head = format!("POST {path} HTTP/1.1\r\nhost: 127.0.0.1\r\nconnection: close\r\n");
    let sent = format!("{head}authorization: {authorization}\r\n{rest}");
    stream.write_all(sent.as_bytes()).await.unwrap();
    if rest.contains("half") {
        stream.shutdown().await.unwrap();
    }
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await.unwrap();
    let (head, body) = answer.split_once("\r\n\r\n").unwrap_or_else(|| panic!("{rest}"));
    (head[9..12].parse().unwrap(), serde_json::from_str(body).expect(&answer))
}

async fn assert_refused(url: &str, path: &str, authorization: &str) -> Vec<Value> {
    let mut errors = Vec::new();
    for (rest, status, part) in BAD {
        let (given, error) = post(url, path, authorization, rest).await;
        let message = error["error"]["message"].as_str().unwrap();
        assert!(given == status && message.contains(part), "{rest:?}: {given} {error}");
        errors.push(error);
    }
    errors
}

#[tokio::test]
async fn the_buyer_refuses_a_bad_body_in_the_shape_of_the_api() {
    let market = Market::start("--no-audit").await;
    let (buyer, key) = (&market.endpoints().buyer, &market.endpoints().api_key);
    for (path, is_anthropics) in [(CHAT, false), (MESSAGES, true)] {
        for error in assert_refused(buyer, path, &format!("Bearer {key}")).await {
            assert_eq!(error["type"] == "error", is_anthropics, "{error}");
        }
    }
    assert!(market.status().await.deals.is_empty());

    let plain = market.client().post(CHAT).header("content-encoding", "Identity");
    receipt_id(&plain.json(&request("Hello", false)).send().await.unwrap());
}

#[tokio::test]
async fn the_proxy_refuses_a_bad_body_on_each_rail_and_spends_no_order() {
    let mut market = Market::start("--anvil --no-audit").await;
    market.edit_file("manifest.toml", "[limits]", "[limits]\nrequest_bytes = 4096");
    market.kill_and_revive(Role::Proxy).await;
    let (hand, proxy) = (Hand::new(&market).await, &market.endpoints().proxy);
    let deal = hand.open(hand.terms()).await;
    let call = ask("Hello");
    let order = deal.order(1, &call, |_| {});

    let unpaid = reqwest::Client::new().post(format!("{proxy}{CHAT}")).send().await.unwrap();
    let offers = unpaid.headers().get_all("www-authenticate").iter();
    let (challenge, _) = method::find_challenge(offers.map(|it| it.to_str().unwrap())).unwrap();
    let payment = Payment { order: order.clone(), release: None };
    let long = format!("transfer-encoding: chunked\r\n\r\n1001\r\n{:4097}\r\n0\r\n\r\n", "");
    for authorization in [&method::authorization(&challenge, &payment).unwrap(), "Bearer stock"] {
        assert_refused(proxy, CHAT, authorization).await;
        assert_eq!(post(proxy, CHAT, authorization, &long).await.0, 413);
    }
    assert_eq!(market.upstream_calls(), 0);
    hand.buy(&call, &order).await;
}
