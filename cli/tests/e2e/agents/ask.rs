//! `earnest ask`, and the example of an agent that is its own buyer.

#[allow(dead_code, reason = "the test calls what its `main` does")]
#[path = "../../../../buyer/examples/agent.rs"]
mod example;

use std::process::Output;

use earnest_buyer::Stage;
use earnest_sandbox::{Balances, Role, model::SIMULATED};
use tokio::process::Command;

use crate::support::{EARNEST, Market, PRICE, earnest, printed};

async fn ask(market: &Market, options: &str) -> Output {
    let fixed = ["ask", "Hello \u{1b}[2J", "--dir", market.dir().to_str().unwrap()];
    earnest(fixed.into_iter().chain(options.split_whitespace())).await
}

fn assert_fails(output: &Output, status: i32, cause: &str) {
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(status) && said.contains(cause), "{output:?}");
    assert!(output.stdout.is_empty(), "{output:?}");
}

/// Nothing is left in any deal.
async fn assert_paid(market: &Market, calls: u64) {
    let Balances { buyer, seller, bond } = market.opening;
    let paid = calls * PRICE;
    assert_eq!(
        market.balances().await.unwrap(),
        Balances { buyer: buyer - paid, seller: seller + paid, bond }
    );
}

#[tokio::test]
async fn a_question_is_bought_with_or_without_a_running_buyer_from_its_one_budget() {
    let mut market = Market::start("--budget 0.003").await;
    let shown = String::from_utf8(ask(&market, "").await.stdout).unwrap();
    for part in ["You wrote: Hello [2J\n", "ok   seal", "ok   price", "for $0.001\n"] {
        assert!(shown.contains(part), "{shown}");
    }
    assert_paid(&market, 1).await;

    // Beside a buyer that is no sandbox's, the key comes from the environment.
    std::fs::remove_file(market.dir().join("sandbox.json")).unwrap();
    assert_fails(&ask(&market, "").await, 2, "set EARNEST_API_KEY");
    let mut beside = Command::new(EARNEST);
    beside.args(["ask", "Hello", "--json", "--api", "messages"]).current_dir(market.dir());
    let found = printed(
        &beside.env("EARNEST_API_KEY", &market.endpoints().api_key).output().await.unwrap(),
    );
    assert!(found["valid"] == true && found["price"] == PRICE, "{found}");
    assert_eq!(found["receipt"]["purchase"]["call"]["path"], "/v1/messages");

    market.kill(Role::Buyer).await;
    assert_fails(&ask(&market, "--model other").await, 2, "does not sell the model");
    let found = printed(&ask(&market, "--json --api responses").await);
    assert!(found["text"].as_str().unwrap().contains("You wrote: Hello"), "{found}");
    assert_paid(&market, 3).await;
    assert_fails(&ask(&market, "").await, 2, "the budget has $0.00 left");

    market.revive(Role::Buyer).await.unwrap();
    let status = market.status().await;
    assert_eq!((status.spent, status.challenges, market.upstream_calls()), (3 * PRICE, 0, 3));
    assert!(status.deals.iter().all(|deal| !deal.audited && deal.stage == Stage::Settled));
}

#[tokio::test]
async fn a_forged_answer_is_not_shown_and_the_deposit_comes_back_with_the_penalty() {
    let market = Market::start("--no-audit --cheat substitute").await;
    assert_fails(&ask(&market, "").await, 1, "the seal check failed");
    let status = market.status().await;
    assert!(status.spent == 0 && status.slashed > 0, "{status:#?}");
    assert_eq!(market.balances().await.unwrap(), market.opening.after(&status));
}

#[tokio::test]
async fn the_example_agent_pays_and_verifies_in_process() {
    let market = Market::start("--no-audit").await;
    let mut shown = Vec::new();
    example::run(market.dir(), SIMULATED, "Hello", &mut shown).await.unwrap();
    let shown = String::from_utf8(shown).unwrap();
    assert!(shown.starts_with("receipt: ") && shown.ends_with("Hello\ncost: $0.001\n"), "{shown}");
    assert_paid(&market, 1).await;
}
