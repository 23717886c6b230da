//! An order's deadline bounds when its call starts, and not when it ends.

use earnest_evidence::dispute::{Claim, Flaw, Refusal};
use earnest_harness::{Blame, Check, Manifest, Purchase, verify};
use earnest_llm::Call;
use earnest_sandbox::model::SIMULATED;
use earnest_service::unix_time;

use crate::market::{Market, ask};

/// A reply to this ends after a deadline that is [`TIME_TO_START`] seconds away.
const SLOW: &str = "simulate delay_ms=3000";
const TIME_TO_START: u64 = 2;

/// A market with a graph, whose second leg waits for its first, and a call to that.
async fn with_graph(prompt: &str) -> (Market, Call) {
    let mut market = Market::open().await;
    let leg = |content| {
        let messages = format!(r#"[{{"role": "user", "content": {content}}}]"#);
        let body = format!(r#"{{"model": "{SIMULATED}", "messages": {messages}}}"#);
        format!("{{ upstream = 'provider', path = '/v1/chat/completions', body = '{body}' }}")
    };
    let (first, second) = (leg("request.prompt"), leg("first.text"));
    let nodes = format!(
        "{{ leg = {{ first = {first}, second = {second} }}, transform = {{ out = {{ value = 'second.text' }} }} }}"
    );
    let route = format!("{{ path = '/twice', price = '0.001', output = 'out', nodes = {nodes} }}");
    let text = market.manifest.signed().text.replace("routes = [", &format!("routes = [{route}, "));
    market.manifest = Manifest::sign(text, market.domain(), &market.seller).unwrap();
    market.terms.manifest = market.manifest.digest();
    (market, Call::post("/twice", format!(r#"{{"prompt": "{prompt}"}}"#)))
}

/// What a notary finds that the seller is owed for one sale.
fn owed(market: &Market, purchase: &Purchase) -> Result<u64, Refusal> {
    let claim = Claim::Owed { acknowledgement: None, purchases: vec![purchase.clone()] };
    market.judge(&market.bundle(claim)).map(|ruling| ruling.amount)
}

/// Buys a call that begins in time, and asserts that it is good. Returns whether each leg opened
/// after the deadline, and whether it was sealed after it.
async fn buy_in_time(market: &Market, call: &Call) -> Vec<[bool; 2]> {
    let deadline = unix_time() + TIME_TO_START;
    let purchase = market.order(call, |order| order.deadline = deadline).await;
    verify(&market.manifest, &purchase).unwrap();
    assert_eq!(owed(market, &purchase), Ok(Market::PRICE));
    let seals = purchase.legs.values().map(|leg| &leg.seal.seal);
    seals
        .map(|seal| [seal.opened_at_ms, seal.sealed_at_ms].map(|ms| ms / 1000 > deadline))
        .collect()
}

async fn assert_late(market: &Market, call: &Call) {
    let purchase = market.order(call, |order| order.deadline = unix_time() - 1).await;
    let failure = verify(&market.manifest, &purchase).unwrap_err();
    assert_eq!((failure.check, failure.blame()), (Check::Deadline, Blame::Seller));
    let flaw = Flaw::Unverified(failure);
    assert_eq!(owed(market, &purchase), Err(Refusal::Order { number: 1, flaw }));
    let complaint = market.bundle(Claim::Receipt(purchase.into()));
    assert_eq!(market.judge(&complaint).unwrap().verdict, 2);
}

#[tokio::test]
async fn a_call_that_begins_in_time_is_owed_though_it_ends_after_the_deadline() {
    assert_eq!(buy_in_time(&Market::open().await, &ask(SLOW)).await, [[false, true]]);
}

#[tokio::test]
async fn a_graph_that_begins_in_time_is_owed_though_a_later_leg_begins_after_the_deadline() {
    let (market, call) = with_graph(SLOW).await;
    assert_eq!(buy_in_time(&market, &call).await, [[false, true], [true, true]]);
}

#[tokio::test]
async fn a_call_that_begins_after_the_deadline_is_the_sellers_fault() {
    assert_late(&Market::open().await, &ask("Hello")).await;
}

#[tokio::test]
async fn a_graph_that_begins_after_the_deadline_is_the_sellers_fault() {
    let (market, call) = with_graph("Hello").await;
    assert_late(&market, &call).await;
}
