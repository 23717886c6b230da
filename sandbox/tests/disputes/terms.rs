//! What every bundle must get right before its claim is heard.

use earnest_evidence::dispute::{Bundle, Claim, MAX_PURCHASES, Refusal, judge};
use earnest_harness::Manifest;
use earnest_signed::Signature;

use crate::market::Market;

fn nothing_owed(market: &Market) -> Bundle {
    market.bundle(Claim::Owed { acknowledgement: None, purchases: Vec::new() })
}

#[tokio::test]
async fn only_a_notary_that_the_terms_name_rules() {
    let market = Market::open().await;
    let (mut bundle, stranger) = (nothing_owed(&market), market.buyer.address());
    let chain = market.beacon.chain();
    assert_eq!(judge(&bundle, chain, stranger), Err(Refusal::NotaryNotNamed(stranger)));

    let signed = bundle.terms.as_mut().unwrap();
    signed.terms.notaries.push(stranger);
    signed.buyer_signature = market.buyer.sign(market.domain(), signed.terms.clone()).signature;
    assert_eq!(judge(&bundle, chain, stranger), Err(Refusal::NotSignedBySeller));
}

#[tokio::test]
async fn terms_need_both_signatures_for_this_contract() {
    let market = Market::open().await;
    let mut unsigned = nothing_owed(&market);
    unsigned.terms.as_mut().unwrap().buyer_signature = Signature::ZERO;
    assert_eq!(market.judge(&unsigned), Err(Refusal::NotSignedByBuyer));

    assert_eq!(
        market.judge(&Bundle { terms: None, ..nothing_owed(&market) }),
        Err(Refusal::NoTerms)
    );

    let mut moved = nothing_owed(&market);
    moved.domain.chain_id += 1;
    assert_eq!(market.judge(&moved).unwrap_err().check(), "manifest");
}

#[tokio::test]
async fn the_manifest_must_be_the_deals_and_its_sellers() {
    let mut market = Market::open().await;
    let text = market.manifest.signed().text.clone();
    let later = Manifest::sign(format!("{text}\n"), market.domain(), &market.seller).unwrap();
    let bundle = Bundle { manifest: later.signed().clone(), ..nothing_owed(&market) };
    assert_eq!(market.judge(&bundle), Err(Refusal::OtherManifest));

    let own = Manifest::sign(text, market.domain(), &market.buyer).unwrap();
    market.terms.manifest = own.digest();
    market.manifest = own;
    assert_eq!(market.judge(&nothing_owed(&market)), Err(Refusal::OtherManifest));
}

#[tokio::test]
async fn unknown_versions_and_oversized_bundles_are_refused() {
    let market = Market::open().await;
    let json = serde_json::to_string(&nothing_owed(&market)).unwrap();
    let later = json.replace("earnest/bundle/1", "earnest/bundle/2");
    assert!(matches!(Bundle::from_json(later.as_bytes()), Err(Refusal::Malformed(_))));

    let purchases = vec![market.buy(|_| {}).await; MAX_PURCHASES + 1];
    let bundle = market.bundle(Claim::Owed { acknowledgement: None, purchases });
    assert_eq!(
        bundle.check(market.beacon.chain()),
        Err(Refusal::TooManyPurchases(MAX_PURCHASES + 1))
    );
}
