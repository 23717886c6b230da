//! Heartwood's bet: one fixed stake on a deficit, from the first query on.

/// A bet that the pass rate is below `p0`. Heartwood keeps it in floating point, as a logarithm.
#[derive(Clone, Debug)]
pub struct FixedBet {
    p0: f64,
    lambda: f64,
    threshold: f64,
    log10_wealth: f64,
}

impl FixedBet {
    /// A bet of `lambda` that rejects at a wealth of `1 / alpha`.
    pub fn new(p0: f64, lambda: f64, alpha: f64) -> Self {
        Self { p0, lambda, threshold: threshold(alpha), log10_wealth: 0.0 }
    }

    /// The stake that grows fastest when the rate is `p1`, kept short of risking everything.
    pub fn kelly(p0: f64, p1: f64) -> f64 {
        ((p0 - p1) / (p0 * (1.0 - p0))).min(0.999 / (1.0 - p0)).max(0.0)
    }

    /// Settles one query, and says whether the wealth is at or over the threshold.
    pub fn record(&mut self, passed: bool) -> bool {
        self.log10_wealth += (1.0 + self.lambda * (self.p0 - f64::from(passed))).log10();
        self.log10_wealth >= self.threshold
    }

    /// The base-10 logarithm of the wealth.
    pub(super) fn log10_wealth(&self) -> f64 {
        self.log10_wealth
    }
}

pub(super) fn threshold(alpha: f64) -> f64 {
    (1.0 / alpha).log10()
}
