use earnest_evidence::{
    audit::{MAX_ODDS, MILLION},
    screen::{MAX_ITEMS, Screen, Screening},
};
use earnest_signed::Audit;

use crate::audit;

fn decide(terms: &Audit, passed: bool) -> (Screening, u32) {
    let mut screen = Screen::new(terms).unwrap();
    while screen.record(passed) == Screening::Undecided {}
    let decided = screen.clone();
    screen.record(!passed);
    assert_eq!(screen, decided, "a decision is final");
    assert_eq!(screen.passes_needed(), 0);
    (screen.state(), screen.items())
}

#[test]
fn passes_succeed_at_one_over_alpha() {
    // 1.125^39 < 100 < 1.125^40
    assert_eq!(decide(&audit(800_000, 400_000), true), (Screening::Passed, 40));
}

#[test]
fn ten_failures_give_up() {
    assert_eq!(decide(&audit(800_000, 400_000), false), (Screening::Failed, 10));
}

#[test]
fn the_screen_leaves_an_item_for_the_audit() {
    let pool = |size| Audit { poolSize: size, ..audit(800_000, 400_000) };
    assert_eq!(decide(&pool(40), true), (Screening::Failed, 39));
    assert_eq!(decide(&pool(41), true), (Screening::Passed, 40));
}

#[test]
fn extreme_terms_end() {
    let extreme = |p0| Audit { invAlpha: MAX_ODDS, ..audit(p0, 1) };
    assert_eq!(decide(&extreme(MILLION - 1), true), (Screening::Failed, MAX_ITEMS));
    assert_eq!(decide(&extreme(2), true), (Screening::Passed, 2));
}

#[test]
fn the_passes_needed_are_exactly_enough() {
    let mut screen = Screen::new(&audit(800_000, 400_000)).unwrap();
    screen.record(false);
    assert_eq!(screen.passes_needed(), 45);
    for _ in 1..45 {
        assert_eq!(screen.record(true), Screening::Undecided);
        assert!(screen.percent() < 100);
    }
    assert_eq!(screen.record(true), Screening::Passed);
    assert_eq!(screen.percent(), 100);
}
