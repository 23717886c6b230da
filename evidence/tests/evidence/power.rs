//! The benchmark's experiments, with their conclusions asserted.

#[path = "../../examples/audit_power/simulation.rs"]
mod simulation;

use earnest_evidence::audit::Finding::{Deficit, Release};

use self::simulation::{HONEST, SKIMMED, Simulation};

const ALPHA: f64 = 0.01;
const STANDARD: Simulation = Simulation { p0: 0.9, runs: 1_000 };

#[test]
fn honest_sellers_are_seldom_accused_and_soon_paid() {
    assert!(STANDARD.earnest(Deficit, |_| HONEST).share() < ALPHA);
    assert!(STANDARD.earnest(Deficit, |_| 0.91).share() < ALPHA);
    assert_eq!(STANDARD.earnest(Release, |_| HONEST).median(), Some(6));
    assert_eq!(STANDARD.screen(HONEST).share(), 1.0);
}

#[test]
fn rigged_pools_seldom_win() {
    for planted in [20, 30, 40, 60, 150] {
        assert!(STANDARD.rigged(300, planted).share() < ALPHA, "{planted} planted");
    }
}

#[test]
fn a_late_or_slight_skim_is_caught_sooner_than_by_a_fixed_bet() {
    let late = |t| if t <= 200 { HONEST } else { SKIMMED };
    assert!(STANDARD.earnest(Deficit, late).median().unwrap() < 210);
    assert!(STANDARD.heartwood(late).median().unwrap() > 280);

    let slight = |_| 0.85 * HONEST + 0.15 * SKIMMED;
    assert!(STANDARD.earnest(Deficit, slight).share() > 0.95);
    assert!(STANDARD.heartwood(slight).share() < 0.1);
}
