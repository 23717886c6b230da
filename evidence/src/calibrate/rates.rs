//! Chooses the promised and the degraded rate from what was measured.
//!
//! This is the buyer's own choice, made before any deal, so it may use floats.

use std::fmt;
use std::ops::Add;

use earnest_signed::Audit;
use serde::{Deserialize, Serialize};

use crate::audit::{MAX_POOL_SIZE, MILLION};
use crate::screen::{Screen, Screening};

const PERCENT: u32 = MILLION / 100;

/// An honest seller must pass the screen within this many items, with at least this chance.
const GOALS: [(u32, f64); 2] = [(50, 0.5), (300, 0.98)];

/// With less between p0 and p1, in percent, a release would take hundreds of challenges.
const LEAST_GAP: u32 = 15;

/// Passes among calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Count {
    /// The calls that passed.
    pub passed: u32,
    /// All calls.
    pub asked: u32,
}

/// p0 and p1 in millionths, or nothing if the counts leave too little between them.
pub(super) fn choose(with_effort: Count, without_effort: Count) -> Option<(u32, u32)> {
    let percents: Vec<u32> = (2..100).collect();
    let meets_goals = |&p0: &u32| {
        GOALS
            .iter()
            .all(|&(items, chance)| screen_chance(p0 * PERCENT, with_effort, items) >= chance)
    };
    let p0 = *percents[..percents.partition_point(meets_goals)].last()?;
    // A release is evidence only against rates up to p1, so p1 must cover a skimmer's rate.
    let usual = (p0 / 2).min(p0.saturating_sub(LEAST_GAP));
    let p1 = usual.max((100.0 * without_effort.upper_estimate()).ceil() as u32);
    (p1 + LEAST_GAP <= p0).then_some((p0 * PERCENT, p1 * PERCENT))
}

/// The chance that a screen at α = 0.01 succeeds within `items`, over all the true rates that
/// could have given `measured`.
fn screen_chance(p0: u32, measured: Count, items: u32) -> f64 {
    let audit = Audit {
        poolSize: MAX_POOL_SIZE,
        p0,
        p1: 1,
        invAlpha: 100,
        invBeta: 2,
        round: 1,
        ..Audit::default()
    };
    let Ok(screen) = Screen::new(&audit) else { return 0.0 };

    // The undecided screens, by their number of passes, each with the chance of being there.
    let mut open = vec![Some((screen, 1.0))];
    let mut success = 0.0;
    for asked in 0..items {
        let mut next = vec![None; open.len() + 1];
        for (passed, cell) in open.into_iter().enumerate() {
            let Some((screen, reach)) = cell else { continue };
            let rate = (measured + Count { passed: passed as u32, asked }).estimate();
            for (passes, chance) in [(true, reach * rate), (false, reach * (1.0 - rate))] {
                let mut screen = screen.clone();
                match screen.record(passes) {
                    Screening::Passed => success += chance,
                    Screening::Failed => {}
                    Screening::Undecided => {
                        next[passed + usize::from(passes)].get_or_insert((screen, 0.0)).1 += chance;
                    }
                }
            }
        }
        open = next;
    }
    success
}

impl Count {
    pub(super) fn of(results: impl Iterator<Item = bool>) -> Self {
        results.fold(Self::default(), |sum, passed| sum + Self { passed: passed.into(), asked: 1 })
    }

    /// Whether more than `passed` in `asked` passed.
    pub(super) fn is_above(self, passed: u32, asked: u32) -> bool {
        self.passed * asked > passed * self.asked
    }

    /// The chance that the next call passes, by Laplace's rule.
    fn estimate(self) -> f64 {
        f64::from(self.passed + 1) / f64::from(self.asked + 2)
    }

    /// The estimate plus one and a half of its standard deviations.
    fn upper_estimate(self) -> f64 {
        let rate = self.estimate();
        rate + 1.5 * (rate * (1.0 - rate) / f64::from(self.asked + 3)).sqrt()
    }
}

impl Add for Count {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { passed: self.passed + other.passed, asked: self.asked + other.asked }
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.passed, self.asked)
    }
}
