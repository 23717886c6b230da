//! A seller that goes after the deposit and its own bond.

use axum::{
    Router,
    body::{Body, Bytes},
    http::request::Parts,
    response::Response,
};
use earnest_buyer::State;
use earnest_escrow::Revert;
use earnest_evidence::dispute::{Claim, Flaw, Refusal, RulingKind};
use earnest_harness::{
    Purchase,
    delivery::{self, Frame, Unpriced},
};
use earnest_notary::client::RulingError;
use earnest_sandbox::Role;
use earnest_signed::{B256, Close, Ruling, Signer, Terms};
use tokio::net::TcpListener;

use super::rig::Hand;
use crate::support::{Market, PRICE, error_of, receipt_id};

#[tokio::test]
async fn a_seller_that_claims_twice_is_paid_once() {
    let mut market = Market::start("--no-audit --dispute-window 8").await;
    let hand = Hand::new(&market).await;
    let (deal, other) = (hand.open(hand.terms()).await, hand.open(hand.terms()).await);
    let (first, second) = (deal.buy(1, 0, "One").await, deal.buy(2, 1, "Two").await);
    let elsewhere = other.buy(3, 0, "Three").await;
    let release = deal.release(PRICE).await;
    market.kill(Role::Proxy).await;
    let (seller, key, terms) = (market.escrow(), market.key_of(Role::Proxy), deal.terms());

    let owed = |purchases: &[&Purchase]| {
        deal.ruling(Claim::Owed {
            acknowledgement: Some(second.order.clone().into()),
            purchases: purchases.iter().copied().cloned().collect(),
        })
    };
    let refused =
        |number, flaw| Err(RulingError::Refused(Refusal::Order { number, flaw }.to_string()));
    assert_eq!(owed(&[&second, &second]).await, refused(2, Flaw::Repeated));
    assert_eq!(owed(&[&first, &second]).await, refused(1, Flaw::Acknowledged));
    assert_eq!(owed(&[&second, &elsewhere]).await, refused(3, Flaw::OtherDeal));

    // The first sale is now proved three ways: by release, by acknowledgement and by ruling.
    let ruling = owed(&[&second]).await.unwrap();
    seller.redeem(terms, &release).await.unwrap();
    seller.acknowledge(terms, &second.order).await.unwrap();
    seller.submit_ruling(terms, &ruling).await.unwrap();
    let nothing_new = Err(Revert::NothingNew.into());
    assert_eq!(seller.redeem(terms, &release).await, nothing_new);
    assert_eq!(seller.acknowledge(terms, &second.order).await, nothing_new);
    assert_eq!(seller.submit_ruling(terms, &ruling).await, nothing_new);
    assert_eq!(seller.submit_ruling(other.terms(), &ruling).await, Err(Revert::WrongDeal.into()));
    assert_eq!(seller.redeem(other.terms(), &release).await, Err(Revert::BadSignature.into()));
    let all = key.sign(&hand.trust.domain, Close { deal: deal.id, total: terms.deposit }).signature;
    assert_eq!(
        seller.close(terms, terms.deposit, all, all).await,
        Err(Revert::BadSignature.into())
    );

    seller.request_close(terms).await.unwrap();
    market.window_of(deal.id).await;
    seller.settle(terms).await.unwrap();
    assert_eq!(seller.settle(terms).await, Err(Revert::DealNotLive.into()));
    assert_eq!(market.balances().await.unwrap().seller, market.opening.seller + 2 * PRICE);
}

#[tokio::test]
async fn a_seller_cannot_empty_its_bond_ahead_of_a_ruling() {
    let mut market = Market::start("--no-audit --dispute-window 8").await;
    let hand = Hand::new(&market).await;
    let deal = hand.open(hand.terms()).await;
    let mut purchase = deal.buy(1, 0, "Hello").await;
    market.kill(Role::Proxy).await;
    let (seller, key, domain) = (market.escrow(), market.key_of(Role::Proxy), &hand.trust.domain);
    purchase.receipt.message.price += 1;
    purchase.receipt = key.sign(domain, purchase.receipt.message);
    let (penalty, bond) = (deal.terms().penalty, market.opening.bond);

    assert_eq!(seller.request_unbond(bond - penalty + 1).await, Err(Revert::BondTooLow.into()));
    seller.request_unbond(bond - penalty).await.unwrap();
    assert_eq!(seller.unbond().await, Err(Revert::StillBonded.into()));
    seller.request_unbond(0).await.unwrap();

    // It buys from itself, with a notary of its own, and has that notary rule against it.
    let notary = Signer::generate();
    let own = |penalty| {
        let terms = Terms {
            buyer: key.address(),
            notaries: vec![notary.address()],
            penalty,
            ..hand.terms()
        };
        key.sign(domain, terms)
    };
    let (everything, the_rest) = (own(bond), own(bond - penalty));
    assert_eq!(
        seller.open(&everything.message, everything.signature).await,
        Err(Revert::BondTooLow.into())
    );
    seller.open(&the_rest.message, the_rest.signature).await.unwrap();
    let fault = |deal| {
        let verdict = RulingKind::BadReceipt as u8;
        notary.sign(domain, Ruling { deal, verdict, subject: B256::ZERO, amount: 0 })
    };
    let own_id = the_rest.digest(domain);
    assert_eq!(
        seller.submit_ruling(deal.terms(), &fault(deal.id)).await,
        Err(Revert::UnknownNotary.into())
    );
    seller.submit_ruling(&the_rest.message, &fault(own_id)).await.unwrap();
    market.window_of(own_id).await;
    seller.settle(&the_rest.message).await.unwrap();
    assert_eq!(seller.bond_of(key.address()).await.unwrap().total, penalty);

    let ruling = deal.ruling(Claim::Receipt(purchase.into())).await.unwrap();
    hand.escrow.submit_ruling(deal.terms(), &ruling).await.unwrap();
    assert_eq!(
        hand.escrow.submit_ruling(deal.terms(), &ruling).await,
        Err(Revert::DealFaulted.into())
    );
    market.window_of(deal.id).await;
    hand.escrow.settle(deal.terms()).await.unwrap();
    hand.escrow.withdraw().await.unwrap();
    let wallet = hand.escrow.token_balance(hand.signer.address()).await.unwrap();
    assert_eq!(wallet, market.opening.buyer + penalty);
}

#[tokio::test]
async fn a_seller_that_collects_for_a_call_that_it_reported_as_failed_gets_no_more_orders() {
    let mut market = Market::start("--no-audit --dispute-window 6").await;
    let proxy = market.endpoints().proxy.clone();
    let withhold = async move |head: Parts, body: Bytes| {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let request = http.request(head.method, format!("{proxy}{}", head.uri));
        let answer = request.headers(head.headers).body(body.clone()).send().await.unwrap();
        let (mut head, answer) = Response::from(answer).into_parts();
        head.headers.remove("transfer-encoding");
        let mut answer = axum::body::to_bytes(Body::new(answer), usize::MAX).await.unwrap();
        if String::from_utf8_lossy(&body).contains("Withheld") {
            let failure = Frame::Unpriced(Unpriced::gateway(None, "the upstream is down"));
            answer = delivery::encode([failure]).concat().into();
        }
        Response::from_parts(head, Body::from(answer))
    };
    let front = TcpListener::bind("127.0.0.1:0").await.unwrap();
    market.set_setting(Role::Buyer, "proxy", &format!("http://{}", front.local_addr().unwrap()));
    tokio::spawn(axum::serve(front, Router::new().fallback(withhold)).into_future());
    market.kill_and_revive(Role::Buyer).await;

    receipt_id(&market.chat("Hello").await);
    assert_eq!(error_of(market.chat("Withheld").await).await, (502, "the upstream is down".into()));
    assert_eq!(market.settle_and_reconcile().await.spent, 2 * PRICE);
    market.client().wait_for(|status| status.state == State::Stopped).await.unwrap();
    let (status, message) = error_of(market.chat("Hello").await).await;
    assert!(status == 402 && message.contains("$0.001 for answers that it never"), "{message}");
}
