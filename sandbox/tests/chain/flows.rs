//! Each way that money moves, run on both chains and proved by the token's balances.

use earnest_escrow::{Bond, Phase, Revert};
use earnest_signed::Terms;

use crate::{market::*, node::Node};

macro_rules! on_both_chains {
    ($($flow:ident),*) => {$(
        mod $flow {
            use super::*;

            #[tokio::test]
            async fn embedded() {
                $flow(Market::new(Node::embedded().await).await).await;
            }

            #[tokio::test]
            async fn tempo() {
                $flow(Market::new(Node::tempo().await).await).await;
            }
        }
    )*};
}

on_both_chains!(
    release_and_close,
    fault_and_slash,
    silent_buyer,
    silent_seller,
    claim_and_unbond,
    refusals
);

async fn release_and_close(market: Market) {
    let terms = market.opened().await;
    market.buyer.escrow.top_up(&terms, DEPOSIT).await.unwrap();
    market.seller.escrow.redeem(&terms, &market.release(&terms, 12_000_000)).await.unwrap();
    assert_eq!(market.seller.escrow.credit(terms.seller).await, Ok(PREMIUM + 12_000_000));

    market.close(&terms, 13_000_000).await.unwrap();
    assert_settled(&market, &terms, [13_000_000, 7_000_000, 0]).await;
}

async fn fault_and_slash(market: Market) {
    let terms = market.opened().await;
    market
        .seller
        .escrow
        .acknowledge(&terms, &market.acknowledgement(&terms, 4_000_000))
        .await
        .unwrap();
    market.buyer.escrow.submit_ruling(&terms, &market.ruling(&terms, 3, 0)).await.unwrap();
    assert!(market.seller.escrow.deal(market.id(&terms)).await.unwrap().faulted);
    market.seller.escrow.redeem(&terms, &market.release(&terms, 3_000_000)).await.unwrap();

    market.settle_after_window(&terms, &market.buyer).await;
    assert_settled(&market, &terms, [3_000_000, 7_000_000, PENALTY]).await;
}

async fn silent_buyer(market: Market) {
    let (terms, seller) = (market.opened().await, &market.seller.escrow);
    seller.acknowledge(&terms, &market.acknowledgement(&terms, 1_000_000)).await.unwrap();
    seller.submit_ruling(&terms, &market.ruling(&terms, 4, 1_500_000)).await.unwrap();
    assert_eq!(seller.deal(market.id(&terms)).await.unwrap().owed, 1_500_000);
    seller.request_close(&terms).await.unwrap();

    market.settle_after_window(&terms, &market.seller).await;
    assert_settled(&market, &terms, [1_500_000, 8_500_000, 0]).await;
}

async fn silent_seller(market: Market) {
    let terms = market.opened().await;
    market.buyer.escrow.request_close(&terms).await.unwrap();

    market.settle_after_window(&terms, &market.buyer).await;
    assert_settled(&market, &terms, [0, DEPOSIT, 0]).await;
}

async fn claim_and_unbond(market: Market) {
    let seller = &market.seller.escrow;
    seller.request_unbond(BOND).await.unwrap();
    let receipt = market.claim(1_000_000).await.unwrap();
    assert_eq!(seller.claimed(receipt).await, Ok(10_000_000));
    assert_eq!(market.claim(1_000_000).await, Err(Revert::AlreadyClaimed.into()));

    let bond = seller.bond_of(seller.account()).await.unwrap();
    assert_eq!((bond.total, bond.unbonding, bond.free()), (90_000_000, 90_000_000, 0));
    market.wait_until(bond.unbond_at).await;
    seller.unbond().await.unwrap();
    market.buyer.escrow.withdraw().await.unwrap();
    assert_balances(&market, [FUNDS + 10_000_000, FUNDS - 10_000_000, 0]).await;
}

async fn refusals(market: Market) {
    let (terms, buyer) = (market.opened().await, &market.buyer.escrow);
    assert_eq!(buyer.params(), PARAMS);
    assert_eq!(market.open(&terms).await, Err(Revert::DealExists.into()));
    assert_eq!(buyer.settle(&terms).await, Err(Revert::DealNotClosing.into()));
    assert_eq!(buyer.withdraw().await, Err(Revert::NothingToPay.into()));
    assert_eq!(buyer.top_up(&terms, FUNDS).await, Err(Revert::InsufficientBalance.into()));
    assert_balances(&market, [FUNDS - DEPOSIT - PREMIUM, FUNDS - BOND, BOND + DEPOSIT + PREMIUM])
        .await;
}

async fn assert_settled(market: &Market, terms: &Terms, [paid, refunded, slashed]: [u64; 3]) {
    let deal = market.buyer.escrow.deal(market.id(terms)).await.unwrap();
    assert_eq!(
        (deal.phase, deal.paid, deal.refunded, deal.slashed),
        (Phase::Settled, paid, refunded, slashed)
    );
    assert_eq!(
        market.buyer.escrow.bond_of(terms.seller).await,
        Ok(Bond { total: BOND - slashed, ..Bond::default() })
    );

    for (party, credit) in [(&market.buyer, refunded + slashed), (&market.seller, PREMIUM + paid)] {
        assert_eq!(party.escrow.credit(party.key.address()).await, Ok(credit));
        party.escrow.withdraw().await.unwrap();
    }
    assert_balances(
        market,
        [FUNDS - PREMIUM - paid + slashed, FUNDS - BOND + PREMIUM + paid, BOND - slashed],
    )
    .await;
}

async fn assert_balances(market: &Market, [buyer, seller, held]: [u64; 3]) {
    let escrow = &market.buyer.escrow;
    assert_eq!(escrow.token_balance(escrow.domain().contract).await, Ok(held));
    for (party, before_fees) in [(&market.buyer, buyer), (&market.seller, seller)] {
        let balance = escrow.token_balance(party.key.address()).await.unwrap();
        assert!(
            (before_fees - market.node.fees..=before_fees).contains(&balance),
            "{balance} for {before_fees}"
        );
    }
}
