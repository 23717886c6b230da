//! A buyer's claim that effort fell. Four passes clear the screen, and five failures are a deficit.

use earnest_evidence::{
    audit::InvalidAudit,
    beacon::{BeaconError, Chain},
    dispute::{
        Bundle, Claim, Entry, Flaw, Refusal,
        Stage::{self, Audit, Screen},
        next_date_change,
    },
    pool::Pool,
};
use earnest_harness::Manifest;
use earnest_llm::NotSelfContained;
use earnest_sandbox::beacon::Beacon;
use earnest_signed::{B256, Ruling};
use serde_json::{Value, json};

use crate::market::Market;

#[derive(Clone)]
struct Case {
    screen: Vec<Entry>,
    failures: Vec<Entry>,
}

impl Case {
    /// A seller that is honest through the screen, and then skims.
    async fn skimmed(market: &Market) -> Self {
        Self {
            screen: market.run(Screen, "1111").await,
            failures: market.run(Audit, "00000").await,
        }
    }

    fn bundle(self, market: &Market) -> Bundle {
        market.bundle(Claim::Deficit {
            pulse: market.pulse(),
            screen: self.screen,
            failures: self.failures,
        })
    }

    fn judge(&self, market: &Market, cheat: impl FnOnce(&mut Self)) -> Result<Ruling, Refusal> {
        let mut case = self.clone();
        cheat(&mut case);
        market.judge(&case.bundle(market))
    }
}

fn refused(stage: Stage, position: u32, flaw: Flaw) -> Result<Ruling, Refusal> {
    Err(Refusal::Entry { stage, position, flaw })
}

#[tokio::test]
async fn a_skim_is_ruled_a_deficit_and_not_a_failure_sooner() {
    let market = Market::open().await;
    let case = Case::skimmed(&market).await;
    let deficit =
        Ruling { deal: market.deal(), verdict: 3, subject: market.pool.root(), amount: 0 };
    assert_eq!(case.judge(&market, |_| {}), Ok(deficit));
    assert_eq!(case.judge(&market, |case| case.failures.truncate(4)), Err(Refusal::NoDeficit));

    let sixth = market.challenge(Audit, 6, false).await;
    assert_eq!(
        case.judge(&market, |case| case.failures.push(sixth)),
        refused(Audit, 6, Flaw::PastDecision)
    );
}

#[tokio::test]
async fn hiding_passes_wins_nothing() {
    let market = Market::open().await;
    let case = Case {
        screen: market.run(Screen, "1111").await,
        failures: market.run(Audit, "0-0-0-0-0").await,
    };
    assert_eq!(case.judge(&market, |_| {}), Err(Refusal::NoDeficit));

    let close_ranks =
        |case: &mut Case| (1..).zip(&mut case.failures).for_each(|(t, entry)| entry.position = t);
    assert_eq!(case.judge(&market, close_ranks), refused(Audit, 2, Flaw::Proof));

    let pass = market.challenge(Audit, 2, true).await;
    assert_eq!(
        case.judge(&market, |case| case.failures.insert(1, pass)),
        refused(Audit, 2, Flaw::Passed)
    );
}

#[tokio::test]
async fn a_pool_that_has_not_passed_its_screen_wins_nothing() {
    let market = Market::open().await;
    let case = Case::skimmed(&market).await;
    assert_eq!(case.judge(&market, |case| case.screen.clear()), Err(Refusal::ScreenNotPassed));

    // The screen's one failure costs the same whether it is shown or hidden.
    for outcomes in ["10111", "1-111"] {
        let screen = market.run(Screen, outcomes).await;
        assert_eq!(case.judge(&market, |case| case.screen = screen), Err(Refusal::ScreenNotPassed));
    }
    let repeated = case.judge(&market, |case| case.screen[3] = case.screen[2].clone());
    assert_eq!(repeated, refused(Screen, 3, Flaw::Position));
}

#[tokio::test]
async fn the_screen_cannot_be_stretched_or_shared() {
    let market = Market::open().await;
    let case = Case::skimmed(&market).await;
    let fifth = market.challenge(Screen, 5, true).await;
    assert_eq!(
        case.judge(&market, |case| case.screen.push(fifth)),
        refused(Screen, 5, Flaw::PastDecision)
    );

    // Hiding passes does lengthen the screen, but the audit does not start where it ends.
    let screen = market.run(Screen, "-111111").await;
    let next = Entry { position: 1, ..market.challenge(Screen, 8, false).await };
    let stretched = Case { screen, failures: vec![next] };
    assert_eq!(stretched.judge(&market, |_| {}), refused(Audit, 1, Flaw::Proof));

    let t = market.pool.len() - 3;
    let shared = market.challenge(Audit, t, false).await;
    assert_eq!(
        case.judge(&market, |case| case.failures = vec![shared]),
        refused(Audit, t, Flaw::InScreen)
    );
}

#[tokio::test]
async fn each_entry_is_the_scheduled_item_once() {
    let market = Market::open().await;
    let case = Case::skimmed(&market).await;
    let at_first = |cheat: fn(&mut Entry)| case.judge(&market, |case| cheat(&mut case.failures[0]));
    assert_eq!(at_first(|entry| entry.proof.0[0] = B256::ZERO), refused(Audit, 1, Flaw::Proof));
    assert_eq!(at_first(|entry| entry.item.answer.push('0')), refused(Audit, 1, Flaw::Proof));
    assert_eq!(at_first(|entry| entry.position = 0), refused(Audit, 0, Flaw::Position));
    assert_eq!(
        at_first(|entry| entry.position = u32::MAX),
        refused(Audit, u32::MAX, Flaw::InScreen)
    );

    let twice = case.judge(&market, |case| case.failures[4] = case.failures[3].clone());
    assert_eq!(twice, refused(Audit, 4, Flaw::Position));
    let far = case.judge(&market, |case| case.screen[3].position = u32::MAX);
    assert_eq!(far, refused(Screen, u32::MAX, Flaw::PastDecision));
}

#[tokio::test]
async fn only_the_items_one_order_in_this_deal_counts() {
    let market = Market::open().await;
    let case = Case::skimmed(&market).await;
    let with = |purchase| case.judge(&market, |case| case.failures[0].purchase = purchase);
    let (first, second) = (&case.failures[0].purchase, &case.failures[1].purchase);
    let nonce = first.order.message.nonce;

    let retry = market.order(&first.call, |_| {}).await;
    assert_eq!(with(retry), refused(Audit, 1, Flaw::Nonce));
    let other_question = market.order(&second.call, |order| order.nonce = nonce).await;
    assert_eq!(with(other_question), refused(Audit, 1, Flaw::Request));
    let other_deal = market.order(&first.call, |o| (o.nonce, o.deal) = (nonce, B256::ZERO)).await;
    assert_eq!(with(other_deal), refused(Audit, 1, Flaw::OtherDeal));

    let mut framed = first.clone();
    framed.legs = second.legs.clone();
    let Err(Refusal::Entry { flaw: Flaw::Unverified(failure), .. }) = with(framed) else {
        panic!("the foreign leg was not refused");
    };
    assert_eq!(failure.check.name(), "evidence");
}

#[tokio::test]
async fn only_the_pinned_beacons_round_orders_the_pool() {
    let mut market = Market::open().await;
    let Case { screen, failures } = Case::skimmed(&market).await;
    let with = |market: &Market, pulse| {
        market.bundle(Claim::Deficit { pulse, screen: screen.clone(), failures: failures.clone() })
    };
    let round = market.terms.audit.round;
    let later = with(&market, market.beacon.pulse(round + 1));
    assert_eq!(
        market.judge(&later),
        Err(BeaconError::Round { expected: round, got: round + 1 }.into())
    );

    let dir = tempfile::tempdir().unwrap();
    let own = Beacon::open(dir.path()).unwrap();
    assert_eq!(market.judge(&with(&market, own.pulse(round))), Err(BeaconError::Signature.into()));
    assert_eq!(with(&market, market.pulse()).check(&Chain::quicknet()), Err(Refusal::OtherBeacon));

    market.terms.audit.beacon = own.chain().hash;
    assert_eq!(market.judge(&with(&market, own.pulse(round))), Err(Refusal::OtherBeacon));

    market.terms.audit = Default::default();
    let unaudited = InvalidAudit::Rates { p0: 0, p1: 0 };
    assert_eq!(market.judge(&with(&market, own.pulse(round))), Err(unaudited.into()));
}

#[tokio::test]
async fn an_item_that_points_outside_itself_does_not_count() {
    let mut market = Market::open().await;
    let mut items = market.pool.items().to_vec();
    for item in &mut items {
        let mut body: Value = serde_json::from_slice(&item.call.body).unwrap();
        let image =
            json!({"type": "image_url", "image_url": {"url": "https://buyer.invalid/a.png"}});
        body["messages"][0]["content"] = json!([{"type": "text", "text": "How many?"}, image]);
        item.call.body = body.to_string().into();
    }
    market.pool = Pool::new(items).unwrap();
    market.terms.audit.poolRoot = market.pool.root();

    let case = Case { screen: market.run(Screen, "0").await, failures: Vec::new() };
    let outside = NotSelfContained::Content("image_url".into());
    assert_eq!(case.judge(&market, |_| {}), refused(Screen, 1, outside.into()));
}

#[tokio::test]
async fn an_item_for_another_model_does_not_count() {
    let mut market = Market::open().await;
    let found = std::mem::replace(&mut market.terms.model, "stronger".into());
    let other = NotSelfContained::Model { expected: "stronger".into(), found };
    assert_eq!(
        Case::skimmed(&market).await.judge(&market, |_| {}),
        refused(Screen, 1, other.into())
    );
}

#[tokio::test]
async fn where_the_model_knows_the_date_the_audit_keeps_to_one_day() {
    let mut market = Market::open().await;
    let text = market.manifest.signed().text.replace("tells_date = false", "tells_date = true");
    market.manifest = Manifest::sign(text, market.domain(), &market.seller).unwrap();
    market.terms.manifest = market.manifest.digest();
    let chain = market.beacon.chain().clone();
    let midnight = next_date_change(chain.round_time(market.terms.audit.round));

    market.terms.expiry = midnight - 1;
    assert_eq!(Case::skimmed(&market).await.judge(&market, |_| {}).unwrap().verdict, 3);

    market.terms.expiry = midnight;
    assert_eq!(Case::skimmed(&market).await.judge(&market, |_| {}), Err(Refusal::OutlastsDate));

    (market.terms.audit.round, market.terms.expiry) = (1, chain.genesis);
    let late = Case::skimmed(&market).await.judge(&market, |_| {});
    assert_eq!(late, refused(Screen, 1, Flaw::AfterDateChange));
}
