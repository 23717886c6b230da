//! One side falls silent, and the other's process gets its money with nobody watching.

use std::time::UNIX_EPOCH;

use earnest_escrow::{Escrow, Revert, method::Code};
use earnest_harness::Purchase;
use earnest_sandbox::Role;
use earnest_signed::{Signer, Terms};

use super::rig::{Books, Hand, ask, until};
use crate::support::{Market, PRICE, receipt_id};

const BLOBS: &str = "SELECT COUNT(*) AS n FROM blobs";

#[tokio::test]
async fn a_buyer_that_closes_unpaid_is_billed_and_can_fetch_its_answers_until_they_are_deleted() {
    let market = Market::start("--no-audit --dispute-window 8").await;
    let (hand, books) = (Hand::new(&market).await, Books::of(&market, Role::Proxy).await);
    let deal = hand.open(hand.terms()).await;
    // One is released, one acknowledged, and one has only its receipt.
    let first = deal.buy(1, 0, "One").await;
    deal.release(PRICE).await;
    deal.buy(2, 1, "Two").await;
    deal.buy(3, 2, "Three").await;
    assert_eq!(books.count(BLOBS).await, 6);

    hand.escrow.request_close(deal.terms()).await.unwrap();
    until("the seller has proved its sales", async || {
        (hand.escrow.deal(deal.id).await.unwrap().owed == 3 * PRICE).then_some(())
    })
    .await;
    let late = ask("Four");
    assert_eq!(
        hand.send(&late, &deal.order(4, &late, |_| {})).await.unwrap_err(),
        Code::DealClosed.because("the deal is closing")
    );
    let stored = deal.inquire(1).await.unwrap();
    let inquired =
        Purchase::from_delivery(first.call.clone(), first.order.clone(), &stored).unwrap();
    let repeated = hand.buy(&first.call, &first.order).await;
    assert_eq!([inquired.delivery(), repeated.delivery()], [first.delivery(), first.delivery()]);

    books.until_sellers_deals_are_settled().await;
    let wallet = market.escrow().token_balance(deal.terms().seller).await.unwrap();
    assert_eq!((wallet, market.upstream_calls()), (market.opening.seller + 3 * PRICE, 3));
    assert_eq!(books.count(BLOBS).await, 0);
    assert_eq!(
        deal.inquire(1).await,
        Err(Code::DealClosed.because("the deal's records have been deleted"))
    );
}

#[tokio::test]
async fn sales_that_were_never_acknowledged_are_claimed_past_one_bundle_and_past_the_window() {
    let mut market = Market::start("--no-audit --dispute-window 8").await;
    let hand = Hand::new(&market).await;
    let deal = hand.open(hand.terms()).await;
    let long = "x".repeat(1 << 20);
    for (number, prompt) in (1..).zip([&long, &long, &long, "Hello"]) {
        deal.buy(number, 0, prompt).await;
    }

    market.kill(Role::Notary).await;
    hand.escrow.request_close(deal.terms()).await.unwrap();
    let ends = hand.escrow.deal(deal.id).await.unwrap().window_ends;
    until("the seller could have settled at a loss", async || {
        (hand.escrow.now().await.unwrap() > ends + 1).then_some(())
    })
    .await;
    market.revive(Role::Notary).await.unwrap();
    assert_eq!(market.settlement_of(deal.id).await.paid, 4 * PRICE);
}

#[tokio::test]
async fn the_seller_collects_from_a_buyer_that_vanishes_and_keeps_its_prompts_if_told_to() {
    let mut market = Market::start("--no-audit --dispute-window 8").await;
    market.edit_file(&Role::Proxy.config_file(), "keep_prompts = false", "keep_prompts = true");
    market.kill(Role::Buyer).await;
    market.kill_and_revive(Role::Proxy).await;
    let (hand, books) = (Hand::new(&market).await, Books::of(&market, Role::Proxy).await);
    let expiry = UNIX_EPOCH.elapsed().unwrap().as_secs() + 45;
    let deal = hand.open(Terms { expiry, ..hand.terms() }).await;
    deal.buy(1, 0, "Hello").await;

    assert_eq!(market.settlement_of(deal.id).await.paid, PRICE);
    books.until_sellers_deals_are_settled().await;
    assert_eq!(books.count(BLOBS).await, 2);
}

#[tokio::test]
async fn the_buyer_recovers_its_deposit_from_a_seller_that_vanishes_and_after_expiry_anyone_can() {
    let mut market = Market::start("--no-audit --dispute-window 8").await;
    receipt_id(&market.chat("Hello").await);
    let hand = Hand::new(&market).await;
    let expiry = UNIX_EPOCH.elapsed().unwrap().as_secs() + 10;
    let forgotten = hand.agree(Terms { expiry, ..hand.terms() }).await.unwrap();
    market.kill(Role::Proxy).await;

    let (terms, domain) = (&forgotten.terms, hand.trust.domain);
    let rpc = market.endpoints().rpc.parse().unwrap();
    let stranger = Escrow::connect(rpc, domain.contract, &Signer::generate()).await.unwrap();
    hand.escrow.open(terms, forgotten.seller_signature).await.unwrap();
    assert_eq!(stranger.request_close(terms).await, Err(Revert::NotParty.into()));

    // The seller never redeemed its release, so it forfeits even that.
    let status = market.settle().await;
    assert_eq!((status.spent, status.refunded), (PRICE, PRICE));
    until("the deal has expired", async || stranger.request_close(terms).await.ok()).await;
    market.window_of(domain.digest(terms)).await;
    stranger.settle(terms).await.unwrap();
    assert_eq!(market.balances().await.unwrap(), market.opening);
}

#[tokio::test]
async fn the_seller_frees_its_bond_from_a_deal_that_was_opened_and_never_used() {
    let market = Market::start("--no-audit").await;
    let hand = Hand::new(&market).await;
    let open_by = UNIX_EPOCH.elapsed().unwrap().as_secs() + 8;
    let stray = hand.agree(Terms { openBy: open_by, ..hand.terms() }).await.unwrap();
    hand.escrow.open(&stray.terms, stray.seller_signature).await.unwrap();
    let reserved = async || hand.escrow.bond_of(stray.terms.seller).await.unwrap().reserved;
    assert_eq!(reserved().await, stray.terms.penalty);

    market.settlement_of(hand.trust.domain.digest(&stray.terms)).await;
    assert_eq!((reserved().await, market.balances().await.unwrap()), (0, market.opening));
}

#[tokio::test]
async fn a_buyer_that_is_told_not_to_keep_prompts_deletes_those_of_settled_deals_only() {
    let mut market = Market::start("--no-audit --dispute-window 8").await;
    receipt_id(&market.chat("Settled").await);
    market.settle().await;
    let open = receipt_id(&market.chat("Open").await);
    let books = Books::of(&market, Role::Buyer).await;
    let left = async |blobs| (books.count(BLOBS).await == blobs).then_some(());
    assert_eq!(books.count(BLOBS).await, 4);

    market.edit_file(&Role::Buyer.config_file(), "keep_prompts = true", "keep_prompts = false");
    market.kill_and_revive(Role::Buyer).await;
    until("the first deal's are deleted", async || left(2).await).await;
    market.receipt(&open).await;
    market.settle_and_reconcile().await;
    until("the second deal's are deleted", async || left(0).await).await;
}
