//! What is refused before any payment, and how large a call may be.

use earnest_escrow::method::{Code, MAX_CREDENTIAL_BYTES, Refusal};
use earnest_llm::{Api, MAX_BODY_BYTES};
use earnest_sandbox::{Role, model::SIMULATED};
use earnest_signed::Signer;
use reqwest::Response;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use super::rig::{credentials, soon, with};
use crate::support::{CHAT, MESSAGES, Market, PRICE, error_of, receipt_id, request};

const RESPONSES: &str = "/v1/responses";

#[tokio::test]
async fn an_unlisted_path_or_another_buyers_stored_response_or_file_is_refused_unpaid() {
    let mut market = Market::start("--no-audit").await;
    let asked = json!({"model": SIMULATED, "input": "Hello"});
    let first: Value = market.send(RESPONSES, &asked).await.json().await.unwrap();
    let follow_up = with(asked, json!({"previous_response_id": first["id"]}));
    receipt_id(&market.send(RESPONSES, &follow_up).await);

    let other = Signer::generate();
    market.escrow().transfer(other.address(), 1_000_000).await.unwrap();
    let key = earnest_signed::B256::new(other.secret()).to_string();
    std::fs::write(market.dir().join(Role::Buyer.key_file()), key).unwrap();
    market.retune(|config| config.books = "other.sqlite".into()).await;

    let document = json!({"type": "document", "source": {"type": "file", "file_id": "file_1"}});
    let with_file =
        with(request("", false), json!({"messages": [{"role": "user", "content": [document]}]}));
    for (path, body, status, cause) in [
        (RESPONSES, &follow_up, 400, "names something stored"),
        (MESSAGES, &with_file, 400, "names something stored"),
        ("/v1/messages/count_tokens", &with_file, 400, "names something stored"),
        ("/v1/files", &with_file, 404, "no route"),
        ("/v1/messages?store=1", &with_file, 404, "no route"),
    ] {
        let error = error_of(market.send(path, body).await).await;
        assert!(error.0 == status && error.1.contains(cause), "{path} {error:?}");
    }
    assert_eq!(market.post_to_proxy("/v1/files").send().await.unwrap().status(), 404);
    assert_eq!((market.status().await.spent, market.upstream_calls()), (0, 2));
}

fn header_bytes(response: &Response) -> usize {
    response.headers().iter().map(|(name, value)| name.as_str().len() + value.len() + 4).sum()
}

#[tokio::test]
async fn two_megabytes_in_and_one_out_are_attested_with_small_headers() {
    let mut market = Market::start("--no-audit").await;
    let link = market.tap().await;
    let prompt = format!("simulate bytes={}\n{}", 1 << 20, "x".repeat(2 << 20));
    let body = with(request(&prompt, false), json!({"max_tokens": 1 << 20}));
    let response = market.send(CHAT, &body).await;
    assert!(header_bytes(&response) < 4096, "{response:?}");
    let (answer, price) = market.body_and_price(response).await;
    assert_eq!(
        (Api::Chat.read(false, answer.as_bytes()).unwrap().text.len(), price),
        (1 << 20, PRICE)
    );

    let paid =
        market.post_to_proxy(CHAT).header("authorization", &credentials(&link)[0]).json(&body);
    for (call, status) in [(paid, 200), (market.post_to_proxy(CHAT), 402)] {
        let response = call.send().await.unwrap();
        assert!(response.status() == status && header_bytes(&response) < 4096, "{response:?}");
    }
}

/// The status line that answers a request's head, when none of its body is ever sent.
async fn status_before_the_body(url: &str, key: &str, length: usize) -> String {
    let mut stream = TcpStream::connect(url.trim_start_matches("http://")).await.unwrap();
    let head = format!(
        "POST {CHAT} HTTP/1.1\r\nhost: a\r\nx-api-key: {key}\r\ncontent-length: {length}\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).await.unwrap();
    soon(BufReader::new(stream).lines().next_line()).await.unwrap().unwrap()
}

#[tokio::test]
async fn an_oversized_body_or_credential_is_refused_unread_and_before_any_deal() {
    let mut market = Market::start("--no-audit").await;
    let endpoints = market.endpoints().clone();
    for (url, key) in [(&endpoints.buyer, &*endpoints.api_key), (&endpoints.proxy, "none")] {
        let status = status_before_the_body(url, key, MAX_BODY_BYTES + 1).await;
        assert_eq!(status, "HTTP/1.1 413 Payload Too Large");
    }

    let credential = format!("Payment {}", "A".repeat(MAX_CREDENTIAL_BYTES));
    let refused =
        market.post_to_proxy(CHAT).header("authorization", credential).send().await.unwrap();
    let too_long = Code::MalformedCredential.because("the credential is too long");
    assert_eq!(Refusal::from_problem(&refused.bytes().await.unwrap()), Some(too_long));

    let modest =
        market.read_file("manifest.toml").replace("[limits]", "[limits]\nrequest_bytes = 4096");
    std::fs::write(market.dir().join("manifest.toml"), modest).unwrap();
    market.kill_and_revive(Role::Proxy).await;
    let empty = request("", false).to_string().len();
    let (status, message) = error_of(market.chat(&"x".repeat(4097 - empty)).await).await;
    assert!(status == 413 && message.contains("limit of 4096 bytes"), "{status} {message}");
    assert!(market.status().await.deals.is_empty());
    receipt_id(&market.chat(&"x".repeat(4096 - empty)).await);
}

#[tokio::test]
async fn a_request_of_exactly_32_megabytes_is_attested() {
    let market = Market::start("--no-audit --dispute-window 60").await;
    let empty = request("simulate bytes=8\n", false).to_string();
    let body = empty.replace("\\n", &format!("\\n{}", "x".repeat(MAX_BODY_BYTES - empty.len())));
    assert_eq!(body.len(), 32 << 20);
    receipt_id(&market.client().post(CHAT).body(body).send().await.unwrap());
}
