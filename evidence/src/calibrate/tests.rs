use earnest_signed::Audit;
use rand::RngExt;
use serde_json::json;

use super::*;
use crate::screen::{Screen, Screening};

/// What decides an imaginary model's chance on a question.
struct Asked {
    with_effort: bool,
    difficulty: u8,
    is_arithmetic: bool,
}

fn template() -> Call {
    let body = json!({"model": "m", "messages": [{"role": "user", "content": "Hi"}]});
    Call::post("/v1/chat/completions", body.to_string())
}

fn held_out(count: usize) -> Vec<Item> {
    generate::items(&template(), &Family::ALL, 0, count, &mut StdRng::seed_from_u64(0)).unwrap()
}

/// Runs a calibration against a model that passes with the given chance, in percent.
fn run(
    mut calibration: Calibration,
    seed: u64,
    model: impl Fn(Asked) -> u32,
) -> (NextBatch, usize) {
    let mut rng = StdRng::seed_from_u64(seed);
    while let NextBatch::Ask(batch) = calibration.next_batch() {
        let difficulty = calibration.progress().difficulty.unwrap_or(0);
        let passes = batch.iter().map(|item| {
            let text = str::from_utf8(&item.call.body).unwrap();
            let with_effort = !text.contains(generate::ANSWER_ONLY);
            let is_arithmetic =
                [". Add", ". Subtract", ". Multiply"].iter().any(|it| text.contains(it));
            rng.random_ratio(model(Asked { with_effort, difficulty, is_arithmetic }), 100)
        });
        calibration.record(&passes.collect::<Vec<_>>()).unwrap();
    }
    (calibration.next_batch(), calibration.progress().calls)
}

fn search(seed: u64, model: impl Fn(Asked) -> u32) -> (NextBatch, usize) {
    run(Calibration::generated(&template(), seed).unwrap(), seed, model)
}

fn strong(it: Asked) -> u32 {
    match it {
        Asked { with_effort: true, .. } => 97,
        Asked { difficulty: ..3, .. } => 90,
        _ => 3,
    }
}

#[test]
fn a_strong_model_is_taken_past_what_it_can_do_in_its_head() {
    for seed in 0..10 {
        let (NextBatch::Done(profile), calls) = search(seed, strong) else { panic!("seed {seed}") };
        assert_eq!(profile.difficulty, Some(3));
        assert!(profile.families.len() >= 6 && profile.p0 >= 600_000, "{profile:?}");
        assert!(calls <= 120, "{calls}");
    }
}

#[test]
fn a_weak_model_is_given_the_one_family_that_it_can_do() {
    let weak = |it: Asked| match it {
        Asked { with_effort: true, difficulty: 0, is_arithmetic: true } => 85,
        Asked { with_effort: true, .. } => 10,
        _ => 2,
    };
    let found = (0..20).filter(|&seed| {
        matches!(search(seed, weak), (NextBatch::Done(it), ..=130) if it.families == [Family::Arithmetic])
    });
    assert!(found.count() >= 18);
}

#[test]
fn a_middling_rate_is_measured_until_its_gap_shows() {
    let middling = |it: Asked| if it.with_effort { 65 } else { 4 };
    let found = (0..12).filter_map(|seed| match search(seed, middling).0 {
        NextBatch::Done(profile) => Some(profile.with_effort.asked as usize),
        _ => None,
    });
    let asked: Vec<_> = found.collect();
    assert!(asked.len() >= 11 && asked.iter().any(|&asked| asked > MAX_ITEMS), "{asked:?}");
}

#[test]
fn a_low_promise_is_enough_where_a_skimmer_passes_almost_nothing() {
    // The first counts are SmolLM2-360M's, at llama.cpp's default temperature.
    let with_effort = Count { passed: 88, asked: 160 };
    let (p0, p1) = rates::choose(with_effort, Count { passed: 0, asked: 98 }).unwrap();
    assert!(p0 < 300_000 && p1 == p0 - 150_000, "{p0} {p1}");
    assert_eq!(rates::choose(with_effort, Count { passed: 15, asked: 98 }), None);
}

#[test]
fn no_gap_is_reported_with_its_reason() {
    let all = |passed, asked| Count { passed, asked };
    assert_eq!(search(1, |_| 100), (NextBatch::NoGap(NoGap::TooEasy(all(7, 7))), 70));
    let too_hard = NoGap::TooHard { with_effort: all(0, 35), without_effort: all(0, 7) };
    assert_eq!(search(1, |_| 0), (NextBatch::NoGap(too_hard), 42));
    for seed in 0..10 {
        assert!(matches!(search(seed, |_| 30).0, NextBatch::NoGap(_)));
    }
}

#[test]
fn held_out_items_are_measured_with_and_without_effort() {
    let of = |count| Calibration::of_items(held_out(count));
    let gap = |it: Asked| if it.with_effort { 100 } else { 0 };
    for (count, expected_calls) in [(MIN_ITEMS, 20), (25, 39), (100, 54)] {
        let (NextBatch::Done(profile), calls) = run(of(count).unwrap(), 1, gap) else { panic!() };
        assert_eq!(
            (profile.difficulty, &profile.families[..], calls),
            (None, &[][..], expected_calls)
        );
    }
    let too_easy = NoGap::TooEasy(Count { passed: 14, asked: 14 });
    assert_eq!(run(of(40).unwrap(), 1, |_| 100).0, NextBatch::NoGap(too_easy));
    assert_eq!(of(9).err(), Some(CalibrationError::TooFewItems(9)));
}

#[test]
fn results_must_match_the_batch() {
    let mut calibration = Calibration::generated(&template(), 1).unwrap();
    let batch = calibration.next_batch();
    assert_eq!(
        calibration.record(&[true]),
        Err(CalibrationError::Results { expected: 7, found: 1 })
    );
    assert_eq!(calibration.next_batch(), batch);
}

#[test]
fn an_honest_seller_screens_in_about_fifty_items_and_rarely_fails() {
    let mut rng = StdRng::seed_from_u64(1);
    for percent in [80, 97] {
        let mut lengths = Vec::new();
        for _ in 0..40 {
            let measured = Count::of((0..MAX_ITEMS).map(|_| rng.random_ratio(percent, 100)));
            let (p0, p1) = rates::choose(measured, Count { passed: 0, asked: 14 }).unwrap();
            let (size, odds) = (1000, 100);
            let audit = Audit {
                poolSize: size,
                p0,
                p1,
                invAlpha: odds,
                invBeta: odds,
                round: 1,
                ..Audit::default()
            };
            for _ in 0..25 {
                let mut screen = Screen::new(&audit).unwrap();
                while screen.record(rng.random_ratio(percent, 100)) == Screening::Undecided {}
                lengths.extend((screen.state() == Screening::Passed).then_some(screen.items()));
            }
        }
        lengths.sort_unstable();
        let median = lengths[lengths.len() / 2];
        assert!(lengths.len() >= 970 && (20..=55).contains(&median), "{} {median}", lengths.len());
    }
}

#[test]
fn a_profile_is_read_back_only_if_a_deal_could_use_it() {
    let (NextBatch::Done(profile), _) = search(1, strong) else { panic!() };
    let read = |field: &str, value| {
        let mut json = serde_json::to_value(&profile).unwrap();
        json[field] = value;
        Profile::from_json(json.to_string().as_bytes())
    };
    assert_eq!(read("model", json!("m")).unwrap(), profile);
    assert!(matches!(read("format", json!("earnest/profile/2")), Err(InvalidProfile::Json(_))));
    assert!(matches!(read("p1", json!(profile.p0)), Err(InvalidProfile::Rates(_))));
    assert!(matches!(read("families", json!([])), Err(InvalidProfile::Questions)));
    assert!(matches!(read("difficulty", json!(10)), Err(InvalidProfile::Questions)));
}
