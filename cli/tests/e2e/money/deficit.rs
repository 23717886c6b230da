//! An audited deal as its seller sees it, and its deficit filed by hand.

use std::{collections::HashSet, fs};

use earnest_sandbox::Role;
use serde_json::json;
use tempfile::NamedTempFile;

use super::rig::{ANSWER, Books, Model, until};
use crate::{
    relay::{Link, Relay},
    support::{CHAT, earnest, printed, receipt_id, request},
};

/// A pool whose prompts begin with `opening`.
fn pool_file(opening: &str, items: usize) -> NamedTempFile {
    let pool = NamedTempFile::with_suffix(".jsonl").unwrap();
    let row = |n| {
        let request = request(&format!("{opening} question {n}"), false);
        format!("{}\n", json!({"request": request, "answer": ANSWER, "grader": "number"}))
    };
    fs::write(&pool, (0..items).map(row).collect::<String>()).unwrap();
    pool
}

#[tokio::test]
async fn neither_the_order_before_nor_an_earlier_deal_tells_a_seller_which_orders_are_real() {
    let pool = pool_file("Answer", 900);
    let audit = format!("--pool {} --p0 0.6 --p1 0.2 --challenge-rate 1", pool.path().display());
    let (market, model) = Model::audited_market(&audit).await;
    for _ in 0..200 {
        receipt_id(&market.chat("Hello").await);
    }

    // Each of the four pairs is due 100 times, and none falls below 40 once in a million runs.
    let asked = model.prompts();
    let is_real: Vec<_> = asked.iter().map(|it| it == "Hello").skip_while(|real| !real).collect();
    for pair in [[false, false], [false, true], [true, false], [true, true]] {
        let count = is_real.windows(2).filter(|seen| *seen == pair).count();
        assert!(count >= 40, "{pair:?} came {count} times");
    }

    market.settle().await;
    assert_eq!(model.prompts(), asked, "a challenge went out with no request behind it");
    // The next deal's items are dressed otherwise.
    let mut warmer = request("Hello", false);
    warmer["temperature"] = 1.into();
    receipt_id(&market.send(CHAT, &warmer).await);
    let items: Vec<_> = model.prompts().into_iter().filter(|it| it != "Hello").collect();
    assert_eq!(HashSet::<&String>::from_iter(&items).len(), items.len());
}

#[tokio::test]
async fn both_kinds_of_order_are_retried_alike_and_a_deficit_can_be_filed_from_the_books() {
    let pool = pool_file("fail once, and then answer", 200);
    let audit = format!("--pool {} --p0 0.6 --p1 0.2 --challenge-rate 1", pool.path().display());
    let (mut market, model) = Model::audited_market(&format!("{audit} --dispute-window 8")).await;
    let buyer = Books::of(&market, Role::Buyer).await;
    let audits = "SELECT COUNT(*) AS n FROM orders WHERE purpose = 'audit'";

    // No challenge goes out but ahead of a request.
    let active = "SELECT COUNT(*) AS n FROM deals WHERE stage = 2";
    until("the screen is passed", async || (buyer.count(active).await > 0).then_some(())).await;
    let (trust, notary) =
        (market.read_file("trust.json"), market.setting_of(Role::Notary, "listen"));
    let cut = Relay::to(&notary).await;
    cut.set(Link::Down);
    market.edit_file("trust.json", &notary, cut.url().trim_start_matches("http://"));
    market.kill_and_revive(Role::Buyer).await;
    assert_eq!(buyer.count(audits).await, 0);

    // Every call fails once upstream. The seller sees each order twice, whichever kind it is.
    let mut requests = 0;
    while requests == 0 || buyer.count(audits).await == 0 {
        requests += 1;
        receipt_id(&market.chat(&format!("fail once, and then answer request {requests}")).await);
    }
    let orders = buyer.count("SELECT COUNT(*) AS n FROM orders").await;
    let seller = Books::of(&market, Role::Proxy).await;
    assert_eq!(seller.count("SELECT COUNT(*) AS n FROM orders WHERE state = 'sold'").await, orders);
    assert_eq!(market.upstream_calls(), 2 * orders);
    assert_eq!(seller.count("SELECT COUNT(DISTINCT max_price) AS n FROM orders").await, 1);

    let (id, config) =
        (market.status().await.deals[0].id.to_string(), market.dir().join("buyer.toml"));
    let arguments = ["dispute", &id, "--yes", "--json", "--config", config.to_str().unwrap()];
    let early = earnest(arguments).await;
    assert!(String::from_utf8_lossy(&early.stderr).contains("no deficit"), "{early:?}");

    model.skim(true);
    while market.chat("Hello").await.status().is_success() {}
    fs::write(market.dir().join("trust.json"), trust).unwrap();
    assert_eq!(printed(&earnest(arguments).await)["result"]["verdict"], 3);
    assert!(market.settle_and_reconcile().await.slashed > 0);
}

#[tokio::test]
async fn a_screen_that_no_dispute_could_repeat_opens_no_deal() {
    let pool = pool_file(&"x".repeat(4 << 20), 10);
    let audit = format!("--pool {} --p0 0.4 --p1 0.2", pool.path().display());
    let (market, _model) = Model::audited_market(&audit).await;
    let stopped = until("the buyer has stopped", async || {
        Some(market.status().await).filter(|status| status.failed_check.is_some())
    });
    assert!(stopped.await.detail.unwrap().contains("too large for a notary"));
}
