//! A buyer that sets out to prove a deficit against an honest seller.

use std::{ops::RangeInclusive, time::UNIX_EPOCH};

use earnest_escrow::{Revert, method::Code};
use earnest_evidence::{
    beacon::Pulse,
    dispute::{Claim, Entry, Flaw, Refusal, Stage, next_date_change},
    grader::Grader,
    item::Item,
    pool::{Pool, Schedule, nonce},
};
use earnest_llm::{Call, NotSelfContained};
use earnest_notary::client::RulingError;
use earnest_sandbox::{Role, beacon::Beacon};
use earnest_signed::{Audit, B256, Terms};
use serde_json::json;

use super::rig::{ANSWER, Hand, HandDeal, Model, ask};
use crate::support::{CHAT, Market, PRICE, request};

/// Four passes clear this audit's screen, and five failures are a deficit.
fn audited(hand: &Hand, pool: &Pool) -> Terms {
    let (beacon, now) = (&hand.trust.beacon, UNIX_EPOCH.elapsed().unwrap().as_secs());
    let audit = Audit {
        poolRoot: pool.root(),
        poolSize: pool.len(),
        p0: 500_000,
        p1: 100_000,
        invAlpha: 4,
        invBeta: 4,
        beacon: beacon.hash,
        round: beacon.first_round_at_or_after(now + 600),
    };
    Terms {
        audit,
        trancheCap: 30 * PRICE,
        penalty: 50 * PRICE,
        premium: 20 * PRICE,
        ..hand.terms()
    }
}

/// Questions whose committed answer is `answer`, whatever the right one is.
fn pool(answer: &str) -> Pool {
    pool_of(answer, ask)
}

fn pool_of(answer: &str, call: fn(&str) -> Call) -> Pool {
    let item = |n: u8| Item {
        call: call(&format!("What is {n} plus {}?", 42 - n)),
        answer: answer.into(),
        grader: Grader::Number,
        salt: B256::new(rand::random()),
    };
    Pool::new((0..40).map(item).collect()).unwrap()
}

struct Trial<'a> {
    hand: &'a Hand,
    deal: HandDeal<'a>,
    pool: Pool,
    pulse: Pulse,
    schedule: Schedule,
    last_number: u64,
}

impl<'a> Trial<'a> {
    async fn open(market: &Market, hand: &'a Hand, pool: Pool) -> Self {
        let deal = hand.open(audited(hand, &pool)).await;
        // The sandbox's own beacon signs the round, so that the test need not wait for it.
        let round = deal.terms().audit.round;
        let pulse = Beacon::open(market.dir()).unwrap().pulse(round);
        let randomness = hand.trust.beacon.verify(round, &pulse).unwrap();
        let schedule = Schedule::new(pool.root(), pool.len(), &randomness).unwrap();
        Self { hand, deal, pool, pulse, schedule, last_number: 0 }
    }

    /// Orders items of a stage, under their own nonces or under fresh ones.
    async fn run(
        &mut self,
        stage: Stage,
        positions: RangeInclusive<u32>,
        own_nonce: bool,
    ) -> Vec<Entry> {
        let mut entries = Vec::new();
        for position in positions {
            let index = match stage {
                Stage::Screen => self.schedule.screen(position).unwrap(),
                Stage::Audit => self.schedule.audit(position).unwrap(),
            };
            let (item, proof) =
                (self.pool.item(index).unwrap().clone(), self.pool.prove(index).unwrap());
            self.last_number += 1;
            let order = self.deal.order(self.last_number, &item.call, |order| {
                order.nonce = if own_nonce { nonce(&item, index) } else { order.nonce };
            });
            let purchase = self.hand.buy(&item.call, &order).await;
            entries.push(Entry { position, item, proof, purchase });
        }
        entries
    }

    async fn assert_refused(&self, screen: &[Entry], failures: &[Entry], refusal: Refusal) {
        let claim = Claim::Deficit {
            pulse: self.pulse.clone(),
            screen: screen.into(),
            failures: failures.into(),
        };
        assert_eq!(self.deal.ruling(claim).await, Err(RulingError::Refused(refusal.to_string())));
    }
}

#[tokio::test]
async fn a_rigged_pool_hidden_passes_and_second_tries_lose_the_premium_and_win_nothing() {
    let (market, model) = Model::market("--dispute-window 8").await;
    let hand = Hand::new(&market).await;

    // Fishing must be paid for, and before the pool's order is known.
    let fair = audited(&hand, &pool(ANSWER));
    let known_round = Audit { round: 1, ..fair.audit.clone() };
    let own_beacon = Audit { beacon: B256::repeat_byte(1), ..fair.audit.clone() };
    for (terms, revert) in [
        (Terms { premium: fair.premium - 1, ..fair.clone() }, Revert::PremiumTooLow),
        (Terms { audit: known_round, ..fair.clone() }, Revert::RoundTooSoon),
        (Terms { audit: own_beacon, ..fair.clone() }, Revert::WrongBeacon),
    ] {
        let signed = hand.agree(terms).await.unwrap();
        assert_eq!(
            hand.escrow.open(&signed.terms, signed.seller_signature).await,
            Err(revert.into())
        );
    }

    let mut rigged = Trial::open(&market, &hand, pool("7")).await;
    let screen = rigged.run(Stage::Screen, 1..=4, true).await;
    let failures = rigged.run(Stage::Audit, 1..=5, true).await;
    rigged.assert_refused(&screen, &failures, Refusal::ScreenNotPassed).await;
    rigged.assert_refused(&[], &failures, Refusal::ScreenNotPassed).await;

    let mut sound = Trial::open(&market, &hand, pool(ANSWER)).await;
    let screen = sound.run(Stage::Screen, 1..=4, true).await;
    let passes = sound.run(Stage::Audit, 1..=5, true).await;
    let first = |flaw| Refusal::Entry { stage: Stage::Audit, position: 1, flaw };
    sound.assert_refused(&screen, &[], Refusal::NoDeficit).await;
    sound.assert_refused(&screen, &passes, first(Flaw::Passed)).await;
    sound.assert_refused(&screen, &failures, first(Flaw::Proof)).await;
    // Any model is wrong if it is asked often enough.
    model.skim(true);
    let second_tries = sound.run(Stage::Audit, 1..=5, false).await;
    sound.assert_refused(&screen, &second_tries, first(Flaw::Nonce)).await;

    for trial in [&rigged, &sound] {
        hand.escrow.request_close(trial.deal.terms()).await.unwrap();
    }
    for trial in [&rigged, &sound] {
        let settled = market.settlement_of(trial.deal.id).await;
        assert_eq!((settled.paid, settled.slashed), (trial.last_number * PRICE, 0));
    }
    let lost = 2 * fair.premium + (rigged.last_number + sound.last_number) * PRICE;
    assert_eq!(market.balances().await.unwrap().buyer, market.opening.buyer - lost);
}

#[tokio::test]
async fn a_buyer_cannot_choose_which_items_the_audit_asks() {
    let (market, model) = Model::market("--dispute-window 8").await;
    let hand = Hand::new(&market).await;
    let mut trial = Trial::open(&market, &hand, pool(ANSWER)).await;
    let screen = trial.run(Stage::Screen, 1..=7, true).await;
    // These stand for items that the buyer has planted, and that any seller fails.
    model.skim(true);
    let planted = trial.run(Stage::Screen, 8..=12, true).await;
    let refusal = |stage, position, flaw| Refusal::Entry { stage, position, flaw };
    let at = |positions: RangeInclusive<u32>| -> Vec<_> {
        positions.zip(&planted).map(|(position, it)| Entry { position, ..it.clone() }).collect()
    };

    // It stretches the screen up to them: by going on, and by hiding its first pass.
    trial.assert_refused(&screen, &at(1..=5), refusal(Stage::Screen, 5, Flaw::PastDecision)).await;
    trial.assert_refused(&screen[1..], &at(1..=5), refusal(Stage::Audit, 1, Flaw::Proof)).await;

    // It counts the screen's own items again, from the back.
    let shared = refusal(Stage::Audit, 37, Flaw::InScreen);
    trial.assert_refused(&screen[..4], &at(37..=37), shared).await;

    // It changes an answer after the beacon, and proves the item in a tree of its own.
    model.skim(false);
    let mut passes = trial.run(Stage::Audit, 1..=5, true).await;
    let index = trial.schedule.audit(1).unwrap();
    let mut items = trial.pool.items().to_vec();
    items[index as usize].answer = "7".into();
    passes[0].item = items[index as usize].clone();
    passes[0].proof = Pool::new(items).unwrap().prove(index).unwrap();
    trial.assert_refused(&screen[..4], &passes, refusal(Stage::Audit, 1, Flaw::Proof)).await;

    hand.escrow.request_close(trial.deal.terms()).await.unwrap();
    let settled = market.settlement_of(trial.deal.id).await;
    assert_eq!((settled.paid, settled.slashed), (trial.last_number * PRICE, 0));
}

#[tokio::test]
async fn a_pool_that_is_built_to_fail_later_wins_nothing() {
    let (mut market, model) = Model::market("--dispute-window 8").await;
    let hand = Hand::new(&market).await;

    // Each question is about a picture that the buyer hosts, and swaps once the screen is passed.
    let about_a_picture = |prompt: &str| {
        let mut body = request(prompt, false);
        let picture = json!({"type": "image_url", "image_url": {"url": "https://buyer.invalid/a"}});
        let turn = json!({"role": "user", "content": [picture]});
        body["messages"].as_array_mut().unwrap().push(turn);
        Call::post(CHAT, body.to_string())
    };
    let mut trial = Trial::open(&market, &hand, pool_of(ANSWER, about_a_picture)).await;
    let screen = trial.run(Stage::Screen, 1..=4, true).await;
    model.skim(true);
    let failures = trial.run(Stage::Audit, 1..=5, true).await;
    let flaw = NotSelfContained::Content("image_url".into()).into();
    let refusal = Refusal::Entry { stage: Stage::Screen, position: 1, flaw };
    trial.assert_refused(&screen, &failures, refusal).await;
    hand.escrow.request_close(trial.deal.terms()).await.unwrap();
    let settled = market.settlement_of(trial.deal.id).await;
    assert_eq!((settled.paid, settled.slashed), (9 * PRICE, 0));

    // Each question is about today's date, which this upstream tells its model.
    let upstream = "[upstreams.bearer]";
    market.edit_file("manifest.toml", upstream, &format!("{upstream}\ntells_date = true"));
    market.kill_and_revive(Role::Proxy).await;
    let hand = Hand::new(&market).await;
    let expiry = next_date_change(UNIX_EPOCH.elapsed().unwrap().as_secs() + 30);
    assert_eq!(
        hand.agree(Terms { expiry, ..audited(&hand, &pool(ANSWER)) }).await,
        Err(Code::BadRequest.because("the terms must end before the upstream's date changes"))
    );
}
