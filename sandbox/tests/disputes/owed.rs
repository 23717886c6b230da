//! A seller's claim against a silent buyer.

use earnest_evidence::dispute::{Claim, Flaw, Reach, Refusal};
use earnest_harness::Purchase;
use earnest_signed::{B256, Order, Ruling, Signed, Signer};

use crate::market::Market;

/// Order `number`, which acknowledges every order up to `through` at the full price.
async fn sale(market: &Market, number: u64, through: u64) -> Purchase {
    let total = through * Market::PRICE;
    market.buy(|o| (o.number, o.settledThrough, o.settledTotal) = (number, through, total)).await
}

fn claim(
    market: &Market,
    order: Option<&Signed<Order>>,
    sales: &[&Purchase],
) -> Result<Ruling, Refusal> {
    let acknowledgement = order.cloned().map(Box::new);
    let purchases = sales.iter().copied().cloned().collect();
    market.judge(&market.bundle(Claim::Owed { acknowledgement, purchases }))
}

fn refused(number: u64, flaw: Flaw) -> Result<Ruling, Refusal> {
    Err(Refusal::Order { number, flaw })
}

#[tokio::test]
async fn the_seller_is_owed_the_acknowledged_total_and_later_receipts() {
    let market = Market::open().await;
    let owed = |calls, acknowledged, counted| {
        Ok(Ruling {
            deal: market.deal(),
            verdict: 4,
            subject: Reach { acknowledged, counted }.subject(),
            amount: calls * Market::PRICE,
        })
    };
    let first = sale(&market, 1, 0).await;
    assert_eq!(claim(&market, None, &[&first]), owed(1, 0, 1));

    let (fourth, fifth) = (sale(&market, 4, 2).await, sale(&market, 5, 3).await);
    assert_eq!(claim(&market, Some(&fifth.order), &[]), owed(3, 3, 3));
    assert_eq!(claim(&market, Some(&fifth.order), &[&fifth, &fourth]), owed(5, 3, 5));
}

#[tokio::test]
async fn no_number_counts_twice() {
    let market = Market::open().await;
    let (first, second) = (sale(&market, 1, 0).await, sale(&market, 2, 1).await);
    assert_eq!(claim(&market, None, &[&first, &first]), refused(1, Flaw::Repeated));
    let again = sale(&market, 1, 0).await;
    assert_eq!(claim(&market, None, &[&first, &again]), refused(1, Flaw::Repeated));
    assert_eq!(claim(&market, Some(&second.order), &[&first]), refused(1, Flaw::Acknowledged));
}

#[tokio::test]
async fn a_voided_order_cannot_be_billed_beside_the_order_that_settled_it() {
    let market = Market::open().await;
    let voided = sale(&market, 1, 0).await;
    let later = market.buy(|o| (o.number, o.settledThrough, o.settledTotal) = (2, 1, 0)).await;
    assert_eq!(claim(&market, None, &[&voided, &later]), refused(2, Flaw::AcknowledgesMore));
}

#[tokio::test]
async fn only_the_buyers_orders_in_this_deal_count() {
    let market = Market::open().await;
    let elsewhere = market.buy(|o| (o.number, o.deal) = (1, B256::repeat_byte(1))).await;
    assert_eq!(claim(&market, None, &[&elsewhere]), refused(1, Flaw::OtherDeal));
    assert_eq!(
        claim(&market, Some(&elsewhere.order), &[]),
        Err(Refusal::Acknowledgement(Flaw::OtherDeal))
    );

    let Purchase { call, order, .. } = sale(&market, 9, 8).await;
    let forged = market.seller.sign(market.domain(), order.message.clone());
    assert_eq!(claim(&market, Some(&forged), &[]), Err(Refusal::Acknowledgement(Flaw::Unsigned)));

    let own = Order { buyer: market.seller.address(), ..order.message.clone() };
    let own = market.sell(call, market.seller.sign(market.domain(), own)).await;
    assert_eq!(claim(&market, Some(&order), &[&own]), refused(9, Flaw::OtherBuyer));
}

#[tokio::test]
async fn an_overcharge_earns_nothing() {
    let market = Market::open().await;
    let mut sold = sale(&market, 1, 0).await;
    sold.receipt.message.price *= 2;
    sold.receipt = market.seller.sign(market.domain(), sold.receipt.message);
    let Err(Refusal::Order { flaw: Flaw::Unverified(failure), .. }) =
        claim(&market, None, &[&sold])
    else {
        panic!("the overcharge was not refused");
    };
    assert_eq!(failure.check.name(), "price");
}

#[tokio::test]
async fn a_total_cannot_wrap_around() {
    let market = Market::open().await;
    let sold = market.buy(|order| order.settledTotal = u64::MAX).await;
    assert_eq!(claim(&market, Some(&sold.order), &[&sold]), Err(Refusal::TotalOverflows));
}

#[tokio::test]
async fn a_claim_carries_on_from_a_notarys_ruling_and_counts_no_order_again() {
    let (mut market, other_notary) = (Market::open().await, Signer::generate());
    market.terms.notaries.push(other_notary.address());
    let (first, second) = (sale(&market, 1, 0).await, sale(&market, 2, 0).await);
    let earlier = claim(&market, None, &[&first]).unwrap();
    let more = |signer: &Signer, sale: &Purchase| {
        let earlier = signer.sign(market.domain(), earlier.clone());
        market.judge(&market.bundle(Claim::MoreOwed { earlier, purchases: vec![sale.clone()] }))
    };
    assert_eq!(more(&other_notary, &second), claim(&market, None, &[&first, &second]));
    assert_eq!(more(&other_notary, &first), refused(1, Flaw::Acknowledged));
    assert_eq!(more(&market.seller, &second), Err(Refusal::EarlierRuling));
}
