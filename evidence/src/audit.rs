//! The audit's two bets: one that effort has fallen, one that it is there.
//!
//! Each bet starts with a wealth of one and is fair or worse if the seller is what it bets against,
//! so its wealth reaches `k` with a chance of at most `1/k`, however long it runs. Wealth is an
//! integer in units of 2^-64 and every division rounds down, so all parties get the same result.

use earnest_signed::Audit;

/// Rates are in millionths.
pub const MILLION: u32 = 1_000_000;

/// The most items that a pool may hold.
pub const MAX_POOL_SIZE: u32 = 100_000;

/// The largest `invAlpha` or `invBeta`. With it, no product in a bet passes 2^125.
pub const MAX_ODDS: u32 = 1_000_000;

/// A wealth of one.
pub(crate) const ONE: u128 = 1 << 64;

/// The tenths of its wealth that each part of the deficit bet stakes. The bold part catches a full
/// skim soonest, and the timid one a slight dilution.
const STAKES: [u128; 3] = [8, 3, 1];

/// The two bets of one deal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bets {
    p0: u128,
    p1: u128,
    deficit_line: u128,
    release_line: u128,
    t: u32,
    /// Wealth kept back for deficits that start later.
    reserve: u128,
    deficit: [u128; 3],
    effort: u128,
}

/// How a challenge ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// A complete receipt with the right answer.
    Pass,
    /// A complete receipt with a wrong answer.
    Fail,
    /// No complete receipt. It counts against both bets, so hiding an answer helps nobody.
    Missing,
}

/// What the evidence says after a challenge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    /// Neither bet has reached its line.
    Nothing,
    /// Effort is confirmed: what is held may be released.
    Release,
    /// The pass rate has fallen below the promise. This is final.
    Deficit,
}

/// Why an audit's terms cannot be run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidAudit {
    /// The rates are out of order or out of range.
    #[error("rates must satisfy 0 < p1 < p0 < {MILLION} millionths, but p0 is {p0} and p1 is {p1}")]
    Rates {
        /// The promised rate.
        p0: u32,
        /// The degraded rate.
        p1: u32,
    },
    /// `invAlpha` or `invBeta` is out of range.
    #[error("an error rate must be between 1 in 2 and 1 in {MAX_ODDS}, not 1 in {0}")]
    Odds(u32),
    /// The pool is too small to screen and audit, or too large.
    #[error("a pool must hold between 2 and {MAX_POOL_SIZE} items, not {0}")]
    PoolSize(usize),
    /// drand reads round 0 as "the latest".
    #[error("the beacon's round must be at least 1")]
    Round,
}

/// Checks that an audit's terms can be run. An unaudited deal's cannot.
pub fn validate(audit: &Audit) -> Result<(), InvalidAudit> {
    validate_rates(audit.p0, audit.p1)?;
    for odds in [audit.invAlpha, audit.invBeta] {
        if !(2..=MAX_ODDS).contains(&odds) {
            return Err(InvalidAudit::Odds(odds));
        }
    }
    validate_pool_size(audit.poolSize as usize)?;
    if audit.round == 0 {
        return Err(InvalidAudit::Round);
    }
    Ok(())
}

/// Checks that a promised pass rate and a degraded one, in millionths, can be bet on.
pub fn validate_rates(p0: u32, p1: u32) -> Result<(), InvalidAudit> {
    if !(0 < p1 && p1 < p0 && p0 < MILLION) {
        return Err(InvalidAudit::Rates { p0, p1 });
    }
    Ok(())
}

pub(crate) fn validate_pool_size(size: usize) -> Result<(), InvalidAudit> {
    if !(2..=MAX_POOL_SIZE as usize).contains(&size) {
        return Err(InvalidAudit::PoolSize(size));
    }
    Ok(())
}

impl Bets {
    /// The bets before the first challenge.
    pub fn new(audit: &Audit) -> Result<Self, InvalidAudit> {
        validate(audit)?;
        Ok(Self {
            p0: audit.p0.into(),
            p1: audit.p1.into(),
            deficit_line: ONE * u128::from(audit.invAlpha),
            release_line: ONE * u128::from(audit.invBeta),
            t: 0,
            reserve: ONE,
            deficit: [0; 3],
            effort: ONE,
        })
    }

    /// Settles the next challenge. After a deficit, nothing more is recorded.
    pub fn record(&mut self, outcome: Outcome) -> Finding {
        if self.in_deficit() {
            return Finding::Deficit;
        }
        self.t = self.t.saturating_add(1);
        self.settle_deficit_bet(outcome == Outcome::Fail);
        self.settle_effort_bet(outcome == Outcome::Pass);

        let finding = if self.in_deficit() {
            Finding::Deficit
        } else if self.effort >= self.release_line && self.deficit_total() < ONE {
            self.effort = ONE;
            Finding::Release
        } else {
            Finding::Nothing
        };
        self.effort = self.effort.min(self.release_line << 20);
        finding
    }

    /// The number of challenges recorded.
    pub fn t(&self) -> u32 {
        self.t
    }

    /// Whether the deficit bet has reached its line.
    pub fn in_deficit(&self) -> bool {
        self.deficit_total() >= self.deficit_line
    }

    /// How far the evidence is toward a deficit, from 0 to 100, on a log scale. For display.
    pub fn deficit_percent(&self) -> u8 {
        percent(self.deficit_total(), self.deficit_line)
    }

    /// How far the evidence is toward the next release, from 0 to 100, on a log scale. For display.
    /// It can rest at 100 while the deficit bet is ahead.
    pub fn release_percent(&self) -> u8 {
        percent(self.effort, self.release_line)
    }

    /// The wealth of the deficit bet's three parts, boldest first, in units of 2^-64.
    pub fn deficit_wealth(&self) -> [u128; 3] {
        self.deficit
    }

    /// The wealth of the effort bet, in units of 2^-64.
    pub fn effort_wealth(&self) -> u128 {
        self.effort
    }

    fn settle_deficit_bet(&mut self, failed: bool) {
        let reserve = (ONE / 2) * 256 / (u128::from(self.t) + 255);
        let allowance = (self.reserve - reserve) / 3;
        self.reserve = reserve;

        let miss = u128::from(MILLION) - self.p0;
        for (wealth, stake) in self.deficit.iter_mut().zip(STAKES) {
            let (gain, base) =
                if failed { (10 * miss + stake * self.p0, 10 * miss) } else { (10 - stake, 10) };
            *wealth = (*wealth + allowance) * gain / base;
        }
    }

    fn settle_effort_bet(&mut self, passed: bool) {
        let all = u128::from(MILLION);
        let (promised, degraded) =
            if passed { (self.p0, self.p1) } else { (all - self.p0, all - self.p1) };
        self.effort = self.effort * promised / degraded;
    }

    fn deficit_total(&self) -> u128 {
        self.deficit.iter().sum()
    }
}

/// Where `wealth` lies between one and `line`, in hundredths on a log scale.
pub(crate) fn percent(wealth: u128, line: u128) -> u8 {
    if wealth >= line {
        return 100;
    }
    // 256 × log2(x / ONE), with a straight line between powers of two.
    let log = |x: u128| (x.ilog2() - 64) * 256 + u32::from((x >> (x.ilog2() - 8)) as u8);
    (100 * log(wealth.max(ONE)) / log(line)).min(99) as u8
}
