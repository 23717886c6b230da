//! Complaints about one receipt.

use earnest_evidence::dispute::{Bundle, Claim, Finding, Flaw, Refusal};
use earnest_harness::{Purchase, root};
use earnest_signed::{B256, Ruling};

use crate::market::Market;

fn complaint(market: &Market, purchase: Purchase) -> Bundle {
    market.bundle(Claim::Receipt(purchase.into()))
}

/// The check of `verify` that makes a complaint invalid.
fn invalid(market: &Market, purchase: Purchase) -> &'static str {
    match market.judge(&complaint(market, purchase)) {
        Err(Refusal::InvalidComplaint(Flaw::Unverified(failure))) => failure.check.name(),
        other => panic!("{other:?}"),
    }
}

/// The check of `verify` for which the seller is ruled against.
fn fault(market: &Market, purchase: Purchase) -> &'static str {
    let (subject, amount) =
        (purchase.receipt.digest(market.domain()), purchase.receipt.message.price);
    let bundle = complaint(market, purchase);
    assert_eq!(
        market.judge(&bundle),
        Ok(Ruling { deal: market.deal(), verdict: 2, subject, amount })
    );
    match bundle.check(market.beacon.chain()).unwrap().finding {
        Finding::BadReceipt { failure, .. } => failure.check.name(),
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn an_honest_receipt_is_ruled_valid() {
    let market = Market::open().await;
    let purchase = market.buy(|_| {}).await;
    let subject = purchase.receipt.digest(market.domain());
    let valid = Ruling { deal: market.deal(), verdict: 1, subject, amount: Market::PRICE };
    assert_eq!(market.judge(&complaint(&market, purchase)), Ok(valid));
}

#[tokio::test]
async fn a_seller_that_signs_for_an_overcharge_or_an_old_leg_is_at_fault() {
    let market = Market::open().await;
    let (old, honest) = (market.buy(|_| {}).await, market.buy(|_| {}).await);

    let mut overcharged = honest.clone();
    overcharged.receipt.message.price += 1;
    overcharged.receipt = market.seller.sign(market.domain(), overcharged.receipt.message);
    assert_eq!(fault(&market, overcharged), "price");

    let mut replayed = Purchase { legs: old.legs, ..honest };
    replayed.receipt.message.root = root(&replayed.legs);
    replayed.receipt = market.seller.sign(market.domain(), replayed.receipt.message);
    assert_eq!(fault(&market, replayed), "request");
}

#[tokio::test]
async fn a_buyer_cannot_frame_the_seller_with_evidence_of_its_own() {
    let market = Market::open().await;
    let (foreign, honest) = (market.buy(|_| {}).await, market.buy(|_| {}).await);

    assert_eq!(invalid(&market, Purchase { legs: foreign.legs, ..honest.clone() }), "evidence");
    assert_eq!(invalid(&market, Purchase { legs: [].into(), ..honest.clone() }), "evidence");
    assert_eq!(invalid(&market, Purchase { order: foreign.order, ..honest.clone() }), "receipt");

    let call = market.pool.items()[1].call.clone();
    assert_eq!(invalid(&market, Purchase { call, ..honest.clone() }), "order");

    let mut overcharged = honest;
    overcharged.receipt.message.price += 1;
    assert_eq!(invalid(&market, overcharged.clone()), "receipt");
    overcharged.receipt = market.buyer.sign(market.domain(), overcharged.receipt.message);
    assert_eq!(invalid(&market, overcharged), "receipt");
}

#[tokio::test]
async fn a_receipt_counts_only_in_its_own_deal() {
    let market = Market::open().await;
    for deal in [B256::ZERO, B256::repeat_byte(1)] {
        let bundle = complaint(&market, market.buy(|order| order.deal = deal).await);
        assert_eq!(market.judge(&bundle), Err(Refusal::InvalidComplaint(Flaw::OtherDeal)));
    }
    let bundle = Bundle { terms: None, ..complaint(&market, market.buy(|_| {}).await) };
    assert_eq!(market.judge(&bundle), Err(Refusal::NoTerms));
}

#[tokio::test]
async fn a_stock_rail_receipt_needs_no_terms() {
    let market = Market::open().await;
    let purchase = market.buy(|order| order.deal = B256::ZERO).await;
    let bundle = Bundle { terms: None, ..complaint(&market, purchase) };
    let ruling = market.judge(&bundle).unwrap();
    assert_eq!((ruling.deal, ruling.verdict), (B256::ZERO, 1));

    let stranger = market.buyer.address();
    let ruled = earnest_evidence::dispute::judge(&bundle, market.beacon.chain(), stranger);
    assert_eq!(ruled, Err(Refusal::NotaryNotNamed(stranger)));
}
