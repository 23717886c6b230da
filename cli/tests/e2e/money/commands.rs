//! `deploy`, `bond`, `deal`, `dispute` and `earnings`, beside the processes that hold the books.

use std::{
    fs,
    process::{Output, Stdio},
};

use earnest_escrow::{Escrow, Params};
use earnest_harness::ReceiptFile;
use earnest_sandbox::Role;
use earnest_signed::B256;
use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, process::Command};

use super::rig::{Hand, until};
use crate::{
    relay::{Link, Relay},
    support::{EARNEST, Market, PRICE, printed, receipt_id},
};

/// Runs a command in the sandbox's folder, and types `answer` at its question.
async fn run(market: &Market, command: &str, answer: &str) -> Output {
    let mut child = Command::new(EARNEST)
        .args(command.split_whitespace())
        .current_dir(market.dir())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(answer.as_bytes()).await.unwrap();
    child.wait_with_output().await.unwrap()
}

/// What a command that must succeed prints with `--yes --json`.
async fn json(market: &Market, command: &str) -> Value {
    let output = run(market, &format!("{command} --yes --json"), "").await;
    assert!(output.status.success(), "{output:?}");
    printed(&output)
}

async fn moves(market: &Market, command: &str) -> Value {
    json(market, command).await["plan"]["moves"].take()
}

async fn assert_refused(market: &Market, command: &str, cause: &str) {
    let output = run(market, &format!("{command} --yes"), "").await;
    let error = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && error.contains(cause), "{command}: {output:?}");
}

fn moved(amount: u64, from: &str, to: &str) -> Value {
    json!({"amount": amount, "from": from, "to": to})
}

#[tokio::test]
async fn a_seller_deploys_an_escrow_and_bonds_only_what_it_agrees_to() {
    let market = Market::start("--no-audit --dispute-window 8").await;
    let (rpc, token) = (&market.endpoints().rpc, market.escrow().token());
    let deploy = format!("deploy --rpc {rpc} --key proxy.key --token {token} --dispute-window 1");
    assert_refused(
        &market,
        &format!("{deploy} --unbond-delay 1"),
        "longer than the dispute window",
    )
    .await;
    let deployed = json(&market, &format!("{deploy} --unbond-delay 5")).await;
    let contract = deployed["result"]["contract"].as_str().unwrap();
    let seller = market.key_of(Role::Proxy);
    let escrow =
        Escrow::connect(rpc.parse().unwrap(), contract.parse().unwrap(), &seller).await.unwrap();
    assert!(matches!(
        escrow.params(),
        Params { dispute_window: 1, unbond_delay: 5, beacon_period: 3, .. }
    ));
    market.set_setting(Role::Proxy, "escrow", contract);
    let bond = async || escrow.bond_of(seller.address()).await.unwrap().total;

    for answer in ["", "n\n", "maybe\n"] {
        let declined = run(&market, "bond add 2.50", answer).await;
        let shown = String::from_utf8_lossy(&declined.stderr);
        assert!(shown.contains("$2.50 from your wallet to the seller's bond"), "{shown}");
        assert_eq!((declined.status.code(), bond().await), (Some(1), 0));
    }
    assert!(run(&market, "bond add 2.50", "y\n").await.status.success());
    assert_eq!(json(&market, "bond").await["free"], 2_500_000);

    assert_refused(&market, "bond add 9000000", "the wallet holds only").await;
    assert_refused(&market, "bond remove 3", "only $2.50 of the bond is not reserved").await;
    assert_refused(&market, "bond withdraw", "nothing is leaving the bond").await;
    json(&market, "bond remove 1").await;
    assert_refused(&market, "bond withdraw", "the unbonding delay has").await;
    let due = escrow.bond_of(seller.address()).await.unwrap().unbond_at;
    until("the delay is over", async || (escrow.now().await.unwrap() >= due).then_some(())).await;
    assert_eq!(moves(&market, "bond withdraw").await, json!([moved(1_000_000, "bond", "wallet")]));
    assert_eq!(bond().await, 1_500_000);
}

#[tokio::test]
async fn a_running_seller_sees_and_withdraws_its_earnings() {
    let market = Market::start("--no-audit --dispute-window 8").await;
    let hand = Hand::new(&market).await;
    let deal = hand.open(hand.terms()).await;
    for number in 1..=3 {
        deal.buy(number, 0, "Hello").await;
    }
    deal.release(PRICE).await;

    let earnings = |redeemable: u64| {
        json!({
            "held": 2 * PRICE, "redeemable": redeemable, "credit": 0, "reserved": deal.terms().penalty,
            "wallet": market.opening.seller + PRICE - redeemable, "bond": market.opening.bond,
            "stock": {"sold": 0, "in_channels": 0, "to_refund": 0},
        })
    };
    assert_eq!(json(&market, "earnings").await, earnings(PRICE));
    assert_eq!(
        moves(&market, "earnings --withdraw").await,
        json!([moved(PRICE, "deposit", "credit"), moved(PRICE, "credit", "wallet")])
    );
    assert_eq!(json(&market, "earnings").await, earnings(0));
    assert_refused(&market, "earnings --withdraw", "there is nothing to withdraw").await;

    let short = &format!("{:x}", deal.id)[..12];
    let listed = String::from_utf8(run(&market, "deal --seller", "").await.stdout).unwrap();
    let line: Vec<_> = listed.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(line[..6], [short, "open", "$0.10", "$0.003", "$0.001", "$0.001"]);
    json(&market, &format!("deal --seller close {short}")).await;
    assert_eq!(market.settlement_of(deal.id).await.paid, 3 * PRICE);
}

#[tokio::test]
async fn a_buyer_that_cannot_reach_the_notary_is_helped_by_hand() {
    let mut market = Market::start("--no-audit --cheat overcharge --dispute-window 6").await;
    let (trust, notary) =
        (market.read_file("trust.json"), market.setting_of(Role::Notary, "listen"));
    let cut = Relay::to(&notary).await;
    cut.set(Link::Down);
    market.edit_file("trust.json", &notary, cut.url().trim_start_matches("http://"));
    market.kill_and_revive(Role::Buyer).await;
    market.hold_cheat(true);
    let honest = market.receipt(&receipt_id(&market.chat("Hello").await)).await;
    fs::write(market.dir().join("honest.json"), honest.to_string()).unwrap();
    let deal = json(&market, "deal").await["deals"][0].take();
    let id = deal["id"].as_str().unwrap();
    assert_refused(
        &market,
        &format!("dispute {id}"),
        "the books hold no bad receipt and no deficit",
    )
    .await;
    assert_refused(&market, "dispute honest.json", "the evidence shows no fault").await;
    assert_refused(&market, "dispute missing.json", "missing.json is not a file").await;
    assert_refused(&market, &format!("deal settle {id}"), "the deal is open").await;

    market.hold_cheat(false);
    assert_eq!(market.chat("Hello").await.status(), 502);
    assert_refused(&market, &format!("dispute {id}"), "the notary is unavailable").await;
    fs::write(market.dir().join("trust.json"), trust).unwrap();
    let foreseen = moves(&market, &format!("dispute {id}")).await;
    assert_refused(&market, &format!("dispute {id}"), "a ruling already stands").await;

    let status = market.settle_and_reconcile().await;
    assert!(status.slashed > 0);
    assert_eq!(foreseen[1], moved(status.slashed, "bond", "buyer_credit"));
    assert_eq!(
        json(&market, "deal list --all").await["deals"][0]["chain"]["slashed"],
        status.slashed
    );
}

#[tokio::test]
async fn with_both_processes_gone_the_buyer_takes_back_its_deposit_and_claims_for_a_stock_receipt()
{
    let mut market = Market::start("--no-audit --dispute-window 8").await;
    let receipt = market.receipt(&receipt_id(&market.chat("Hello").await)).await;
    market.kill(Role::Buyer).await;
    market.kill(Role::Proxy).await;

    let deal = json(&market, "deal").await["deals"][0].take();
    let (id, deposit) = (deal["id"].as_str().unwrap(), deal["chain"]["deposit"].as_u64().unwrap());
    assert_eq!(moves(&market, &format!("deal close {id}")).await, json!([]));
    assert_refused(&market, &format!("deal close {id}"), "the deal is closing").await;

    // The seller passes off this leg as the answer to an order on a stock rail.
    let (mut file, seller): (ReceiptFile, _) =
        (serde_json::from_value(receipt).unwrap(), market.key_of(Role::Proxy));
    let purchase = &mut file.purchase;
    purchase.order.message.deal = B256::ZERO;
    purchase.order = seller.sign(&file.domain, purchase.order.message.clone());
    purchase.receipt.message.order = purchase.order.digest(&file.domain);
    purchase.receipt = seller.sign(&file.domain, purchase.receipt.message.clone());
    fs::write(market.dir().join("stock.json"), serde_json::to_vec(&file).unwrap()).unwrap();
    assert_eq!(
        moves(&market, "dispute stock.json").await,
        json!([moved(10 * PRICE, "bond", "buyer_credit")])
    );
    assert_refused(&market, "dispute stock.json", "the receipt has already been claimed").await;

    market.window_of(id.parse().unwrap()).await;
    assert_eq!(
        moves(&market, &format!("deal settle {id}")).await,
        json!([moved(deposit, "deposit", "buyer_credit")])
    );
    assert_eq!(
        moves(&market, "deal withdraw").await,
        json!([moved(deposit + 10 * PRICE, "credit", "wallet")])
    );
    let wallet = market.escrow().token_balance(market.key_of(Role::Buyer).address()).await.unwrap();
    assert_eq!(wallet, market.opening.buyer + 10 * PRICE);
}
