//! Runs the product's screen and bets, and Heartwood's bet, on simulated answers.

use earnest_evidence::{
    audit::{Bets, Finding, MAX_POOL_SIZE, MILLION, Outcome},
    heartwood::FixedBet,
    screen::{Screen, Screening},
};
use earnest_signed::Audit;
use rand::{Rng, SeedableRng, rngs::Xoshiro256PlusPlus};

/// A run that has shown nothing after this many challenges ends.
pub const HORIZON: u32 = 1_000;

/// The pass rate with effort.
pub const HONEST: f64 = 0.97;

/// The pass rate without.
pub const SKIMMED: f64 = 0.05;

const P1: f64 = 0.4;
const ODDS: u32 = 100;

/// Seeded runs of one experiment.
pub struct Simulation {
    /// The promised rate.
    pub p0: f64,
    /// How many runs.
    pub runs: u32,
}

/// When each run reached its line, for those that did.
pub struct Stops {
    times: Vec<u32>,
    runs: u32,
}

impl Simulation {
    /// When the bets first reach `finding`, if challenge `t` passes at `rate(t)`.
    pub fn earnest(&self, finding: Finding, rate: impl Fn(u32) -> f64) -> Stops {
        self.run(|coin| {
            let mut bets = Bets::new(&self.audit(MAX_POOL_SIZE)).unwrap();
            (1..=HORIZON).find(|&t| bets.record(outcome(coin.toss(rate(t)))) == finding)
        })
    }

    /// When Heartwood's bet rejects, on the same answers.
    pub fn heartwood(&self, rate: impl Fn(u32) -> f64) -> Stops {
        self.run(|coin| {
            let stake = FixedBet::kelly(self.p0, P1);
            let mut bet = FixedBet::new(self.p0, stake, 1.0 / f64::from(ODDS));
            (1..=HORIZON).find(|&t| bet.record(coin.toss(rate(t))))
        })
    }

    /// When the screen succeeds, if items pass at `rate`.
    pub fn screen(&self, rate: f64) -> Stops {
        self.run(|coin| self.screened(MAX_POOL_SIZE, || coin.toss(rate)))
    }

    /// When a buyer wins a deficit with a pool of which it knows that an honest seller will fail
    /// exactly `planted` items. The audit runs until it meets the screen.
    ///
    /// Items are drawn without replacement, as from the two ends of a shuffle.
    pub fn rigged(&self, size: u32, planted: u32) -> Stops {
        self.run(|coin| {
            let (mut left, mut good) = (size, size - planted);
            let mut draw = || {
                let passed = coin.toss(f64::from(good) / f64::from(left));
                (left, good) = (left - 1, good - u32::from(passed));
                passed
            };
            let screened = self.screened(size, &mut draw)?;
            let mut bets = Bets::new(&self.audit(size)).unwrap();
            (1..=size - screened).find(|_| bets.record(outcome(draw())) == Finding::Deficit)
        })
    }

    fn screened(&self, size: u32, mut passes: impl FnMut() -> bool) -> Option<u32> {
        let mut screen = Screen::new(&self.audit(size)).unwrap();
        while screen.record(passes()) == Screening::Undecided {}
        (screen.state() == Screening::Passed).then_some(screen.items())
    }

    fn run(&self, once: impl Fn(&mut Coin) -> Option<u32>) -> Stops {
        let coins = (0..self.runs).map(|run| Coin(SeedableRng::seed_from_u64(run.into())));
        let mut times: Vec<_> = coins.filter_map(|mut coin| once(&mut coin)).collect();
        times.sort_unstable();
        Stops { times, runs: self.runs }
    }

    fn audit(&self, size: u32) -> Audit {
        let [p0, p1] = [self.p0, P1].map(|rate| (rate * f64::from(MILLION)).round() as u32);
        Audit {
            poolSize: size,
            p0,
            p1,
            invAlpha: ODDS,
            invBeta: ODDS,
            round: 1,
            ..Audit::default()
        }
    }
}

impl Stops {
    /// The share of runs that reached the line.
    pub fn share(&self) -> f64 {
        self.times.len() as f64 / f64::from(self.runs)
    }

    /// The median over all runs, unless most never reached the line.
    pub fn median(&self) -> Option<u32> {
        self.times.get(self.runs as usize / 2).copied()
    }
}

struct Coin(Xoshiro256PlusPlus);

impl Coin {
    fn toss(&mut self, chance: f64) -> bool {
        f64::from(self.0.next_u32()) < chance * (1u64 << 32) as f64
    }
}

fn outcome(passed: bool) -> Outcome {
    if passed { Outcome::Pass } else { Outcome::Fail }
}
