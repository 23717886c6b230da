use earnest_evidence::audit::{
    Bets, Finding, InvalidAudit, MAX_ODDS, MAX_POOL_SIZE, MILLION,
    Outcome::{self, Fail, Missing, Pass},
};
use earnest_signed::Audit;
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng, seq::IndexedRandom};
use serde_json::{Value, json};

use crate::{audit, outside_data};

fn bets() -> Bets {
    Bets::new(&audit(900_000, 400_000)).unwrap()
}

/// The first finding that a run of one outcome brings, and the challenges that it takes.
fn run(bets: &mut Bets, outcome: Outcome) -> Option<(u32, Finding)> {
    (1..=1000).map(|n| (n, bets.record(outcome))).find(|(_, found)| *found != Finding::Nothing)
}

#[test]
fn bets_match_the_reference_vectors() {
    let Some(file) = outside_data("audit-vectors.json") else { return };
    let vectors: Vec<Value> = serde_json::from_str(&file).unwrap();
    assert!(!vectors.is_empty());
    for vector in vectors {
        let number = |name: &str| vector[name].as_u64().unwrap() as u32;
        let mut terms = audit(number("p0_ppm"), number("p1_ppm"));
        (terms.invAlpha, terms.invBeta) = (number("inv_alpha"), number("inv_beta"));
        let mut bets = Bets::new(&terms).unwrap();
        let mut events = Vec::new();
        for outcome in vector["outcomes"].as_str().unwrap().chars() {
            match bets.record(if outcome == '1' { Pass } else { Fail }) {
                Finding::Nothing => {}
                Finding::Release => events.push(json!([bets.t(), "release"])),
                Finding::Deficit => events.push(json!([bets.t(), "alarm"])),
            }
        }
        assert_eq!(json!(events), vector["events"]);
        assert_eq!(json!(bets.deficit_wealth().map(|s| s.to_string())), vector["final_S"]);
        assert_eq!(bets.effort_wealth().to_string(), vector["final_R"]);
    }
}

#[test]
fn passes_release_again_and_again() {
    let mut bets = bets();
    assert_eq!(run(&mut bets, Pass), Some((6, Finding::Release)));
    assert_eq!(run(&mut bets, Pass), Some((6, Finding::Release)));
}

#[test]
fn a_deficit_is_final() {
    let mut bets = bets();
    assert_eq!(run(&mut bets, Fail), Some((3, Finding::Deficit)));
    let at_deficit = bets.clone();
    assert_eq!(bets.record(Pass), Finding::Deficit);
    assert_eq!(bets, at_deficit);
}

#[test]
fn hiding_answers_brings_neither_a_deficit_nor_a_release() {
    assert_eq!(run(&mut bets(), Missing), None);

    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..200 {
        let (mut shown, mut hidden) = (bets(), bets());
        while !shown.in_deficit() {
            let outcome = if rng.random_ratio(1, 2) { Pass } else { Fail };
            shown.record(outcome);
            hidden.record(if rng.random_ratio(1, 4) { Missing } else { outcome });
            let mut parts = hidden.deficit_wealth().into_iter().zip(shown.deficit_wealth());
            assert!(parts.all(|(hidden, shown)| hidden <= shown));
        }
    }
}

#[test]
fn extreme_terms_do_not_overflow() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    for (p0, p1) in [(2, 1), (MILLION - 1, 1), (MILLION - 1, MILLION - 2), (MILLION / 2, 1)] {
        let terms = Audit { invAlpha: MAX_ODDS, invBeta: MAX_ODDS, ..audit(p0, p1) };
        for _ in 0..50 {
            let mut bets = Bets::new(&terms).unwrap();
            for _ in 0..40 {
                let outcome = *[Pass, Fail, Missing].choose(&mut rng).unwrap();
                for _ in 0..rng.random_range(1..12) {
                    bets.record(outcome);
                    assert!(bets.effort_wealth() <= u128::from(MAX_ODDS) << 84);
                    assert!(bets.release_percent() <= 100);
                    assert_eq!(bets.deficit_percent() == 100, bets.in_deficit());
                }
            }
        }
    }
}

#[test]
fn read_outs_climb_evenly_to_the_line() {
    let mut bets = bets();
    let climb = [(); 6].map(|()| {
        bets.record(Pass);
        bets.release_percent()
    });
    assert_eq!(climb, [17, 34, 52, 70, 88, 0]);
    assert_eq!(bets.deficit_percent(), 0);
}

#[test]
fn terms_that_cannot_be_run_are_refused() {
    let refusal = |terms: Audit| Bets::new(&terms).unwrap_err();
    let good = || audit(900_000, 400_000);
    for (p0, p1) in [(0, 0), (500_000, 0), (400_000, 400_000), (1, 2), (MILLION, 1)] {
        assert_eq!(refusal(audit(p0, p1)), InvalidAudit::Rates { p0, p1 });
    }
    for odds in [0, 1, MAX_ODDS + 1] {
        assert_eq!(refusal(Audit { invAlpha: odds, ..good() }), InvalidAudit::Odds(odds));
        assert_eq!(refusal(Audit { invBeta: odds, ..good() }), InvalidAudit::Odds(odds));
    }
    for size in [0, 1, MAX_POOL_SIZE + 1] {
        let expected = InvalidAudit::PoolSize(size as usize);
        assert_eq!(refusal(Audit { poolSize: size, ..good() }), expected);
    }
    assert_eq!(refusal(Audit { round: 0, ..good() }), InvalidAudit::Round);
}
