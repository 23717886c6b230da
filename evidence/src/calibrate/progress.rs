//! What a calibration has done so far.

use std::fmt;

use super::Count;

/// How far a calibration has come. It displays as one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// What the next batch is for.
    pub stage: Stage,
    /// The difficulty being tried, if the questions are generated.
    pub difficulty: Option<u8>,
    /// The calls recorded so far.
    pub calls: usize,
    /// The measurement with effort.
    pub with_effort: Count,
    /// The measurement without.
    pub without_effort: Count,
}

/// The stages, in order. The last two use fresh items, so the choices before them bias neither.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Raises the difficulty until the model mostly fails without effort.
    Climb,
    /// Drops the families that the model fails even with effort. Holds the round, from 0.
    Trial(usize),
    /// Measures the rate without effort.
    WithoutEffort,
    /// Measures the rate with effort.
    WithEffort,
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} calls, ", self.calls)?;
        if let Some(difficulty) = self.difficulty {
            write!(f, "difficulty {difficulty}, ")?;
        }
        match self.stage {
            Stage::Climb => f.write_str("looking for questions that need effort"),
            Stage::Trial(_) => f.write_str("trying each family"),
            Stage::WithoutEffort => f.write_str("measuring without effort"),
            Stage::WithEffort => {
                write!(
                    f,
                    "passed {} without effort, {} with",
                    self.without_effort, self.with_effort
                )
            }
        }
    }
}
