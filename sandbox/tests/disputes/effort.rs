//! The bundles that a buyer builds from its stored purchases.

use earnest_evidence::{
    dispute::{
        Bundle, Claim, Dossier, Finding, Refusal,
        Stage::{Audit, Screen},
        Tally,
    },
    screen::Screening,
};
use earnest_harness::Purchase;

use crate::market::Market;

/// A deal's purchases, a real request among them, latest first.
async fn history(market: &Market, screen: &str, audit: &str) -> Vec<Purchase> {
    let entries =
        market.run(Screen, screen).await.into_iter().chain(market.run(Audit, audit).await);
    entries.map(|entry| entry.purchase).chain([market.buy(|_| {}).await]).rev().collect()
}

fn build<T>(market: &Market, build: impl FnOnce(Dossier) -> T) -> T {
    let (terms, pulse) = (&market.signed_terms(), &market.pulse());
    build(Dossier {
        manifest: &market.manifest,
        terms,
        chain: market.beacon.chain(),
        pulse,
        pool: &market.pool,
    })
}

fn finding(market: &Market, bundle: &Bundle) -> Finding {
    bundle.check(market.beacon.chain()).unwrap().finding
}

#[tokio::test]
async fn evidence_of_effort_shows_the_releases_and_gets_no_ruling() {
    let market = Market::open().await;
    let purchases = history(&market, "1111", "11-1").await;
    let bundle = build(&market, |dossier| dossier.effort(purchases.clone())).unwrap();
    let expected = Finding::Effort {
        screening: Screening::Passed,
        screen: Tally { items: 4, passed: 4, failed: 0, missing: 0 },
        audit: Tally { items: 4, passed: 3, failed: 0, missing: 1 },
        releases: vec![1, 2],
        deficit: false,
    };
    assert_eq!(finding(&market, &bundle), expected);
    assert_eq!(market.judge(&bundle), Err(Refusal::NothingToRule));
    assert_eq!(
        build(&market, |dossier| dossier.deficit(purchases)).unwrap_err(),
        Refusal::NoDeficit
    );
}

#[tokio::test]
async fn a_deficit_bundle_holds_only_what_the_ruling_needs() {
    let market = Market::open().await;
    let purchases = history(&market, "10111111", &format!("011111{}", "0".repeat(15))).await;
    let bundle = build(&market, |dossier| dossier.deficit(purchases)).unwrap();
    assert_eq!(market.judge(&bundle).unwrap().verdict, 3);

    let Claim::Deficit { screen, failures, .. } = &bundle.claim else { panic!("not a deficit") };
    assert_eq!(screen.len(), 7);
    let positions: Vec<_> = failures.iter().map(|failure| failure.position).collect();
    assert_eq!(positions, Vec::from_iter(7..=19));
}

#[tokio::test]
async fn a_failed_screen_can_be_shown_and_starts_no_audit() {
    let market = Market::open().await;
    let purchases = history(&market, "0000000000", "00000").await;
    let refusal = build(&market, |dossier| dossier.deficit(purchases.clone())).unwrap_err();
    assert_eq!(refusal, Refusal::ScreenNotPassed);

    let mut bundle = build(&market, |dossier| dossier.effort(purchases)).unwrap();
    let shown = finding(&market, &bundle);
    assert!(matches!(shown, Finding::Effort { screening: Screening::Failed, .. }), "{shown:?}");

    let Claim::Effort { audit, .. } = &mut bundle.claim else { panic!("not evidence of effort") };
    *audit = market.run(Audit, "1").await;
    assert_eq!(bundle.check(market.beacon.chain()), Err(Refusal::ScreenNotPassed));
}

#[tokio::test]
async fn a_dossier_needs_the_committed_pool() {
    let mut market = Market::open().await;
    market.terms.audit.poolSize -= 1;
    assert_eq!(build(&market, |dossier| dossier.effort([])).unwrap_err(), Refusal::OtherPool);
}
