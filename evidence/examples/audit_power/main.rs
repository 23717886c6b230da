//! Prints the tables of `docs/audit.md`: how fast the audit decides, and how often it errs.
//!
//! `cargo run -p earnest-evidence --example audit_power`. Answers are simulated, and seeded.

mod simulation;

use earnest_evidence::audit::Finding::{Deficit, Release};

use self::simulation::{HONEST, HORIZON, SKIMMED, Simulation, Stops};

const STANDARD: Simulation = Simulation { p0: 0.9, runs: 2_000 };

fn main() {
    println!("{} runs of at most {HORIZON} challenges each.", STANDARD.runs);
    deficits();
    releases();
    screens();
    rigged_pools();
}

fn deficits() {
    header(&["Seller", "Earnest: caught", "median", "Heartwood: caught", "median"]);
    let compare = |seller: &str, honest_for: u32, then: f64| {
        let rate = |t| if t <= honest_for { HONEST } else { then };
        let (ours, theirs) = (STANDARD.earnest(Deficit, rate), STANDARD.heartwood(rate));
        println!("| {seller} | {} | {} |", cells(&ours, honest_for), cells(&theirs, honest_for));
    };
    for percent in [100, 60, 50, 30, 15] {
        let share = f64::from(percent) / 100.0;
        compare(&format!("Skims {percent}% of requests"), 0, HONEST + share * (SKIMMED - HONEST));
    }
    for start in [20, 200] {
        compare(&format!("Skims all after {start} challenges"), start, SKIMMED);
    }
    compare("Honest", 0, HONEST);
    compare("Passes at exactly p0", 0, STANDARD.p0);
}

fn releases() {
    header(&["Pass rate", "First release", "median"]);
    for rate in [HONEST, STANDARD.p0, 0.4, SKIMMED] {
        println!("| {rate} | {} |", cells(&STANDARD.earnest(Release, |_| rate), 0));
    }
}

fn screens() {
    header(&["p0", "Pass rate", "Screen succeeds", "median"]);
    for (p0, rate) in [(0.7, HONEST), (0.8, HONEST), (0.9, HONEST), (0.8, 0.8), (0.9, 0.9)] {
        println!("| {p0} | {rate} | {} |", cells(&Simulation { p0, ..STANDARD }.screen(rate), 0));
    }
}

fn rigged_pools() {
    header(&["p0", "Pool size", "Worst number planted", "False deficits in 5000 runs"]);
    for (p0, size) in [(0.6, 100), (0.8, 300), (0.9, 300), (0.9, 2_000)] {
        let simulation = Simulation { p0, runs: 5_000 };
        let at_promise = (1.0 - p0) * f64::from(size);
        let tried = [0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.3].map(|factor| {
            let planted = (factor * at_promise).round() as u32;
            (planted, simulation.rigged(size, planted).share())
        });
        let (planted, share) = tried.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
        println!("| {p0} | {size} | {planted} | {:.2}% |", 100.0 * share);
    }
}

fn header(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

/// The share that stopped, and the median counted from `start`.
fn cells(stops: &Stops, start: u32) -> String {
    let median = stops.median().map_or("none".into(), |t| t.saturating_sub(start).to_string());
    format!("{:.2}% | {median}", 100.0 * stops.share())
}
