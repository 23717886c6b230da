//! Finds questions that a model passes with effort and fails without, and the rates to bet on.
//!
//! A [`Calibration`] does no I/O. Its caller buys each batch of items, and reports which passed.

mod profile;
mod progress;
mod rates;
#[cfg(test)]
mod tests;

use earnest_llm::{Api, Ask, Call, NotSelfContained};
use rand::SeedableRng;
use rand::rngs::StdRng;

pub use self::profile::{InvalidProfile, MeasuredAt, Profile, ProfileFormat};
pub use self::progress::{Progress, Stage};
pub use self::rates::Count;
use crate::generate::{self, Family, Generator, MAX_DIFFICULTY};
use crate::item::Item;

/// The fewest held-out items that can show a gap.
pub const MIN_ITEMS: usize = 10;

/// The most held-out items that a calibration uses, and the calls that measure a rate with effort.
pub const MAX_ITEMS: usize = 40;

/// How far generated questions go on measuring a rate that is in doubt.
const MOST_WITH_EFFORT: usize = 160;

/// The calls that measure a rate without effort.
const GUESSES: usize = 14;

/// Each family's calls in each round of the trial.
const TRIAL_ROUNDS: [usize; 3] = [2, 3, 3];

/// A search for a model's effort gap.
pub struct Calibration {
    source: Source,
    api: Api,
    ask: Ask,
    /// The families that are still in the running, each with its score with effort.
    families: Vec<(Family, Count)>,
    progress: Progress,
    next: NextBatch,
}

enum Source {
    Generated(Box<(Generator, StdRng)>),
    HeldOut { with_effort: Vec<Item>, without_effort: Vec<Item> },
}

/// What a calibration needs next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NextBatch {
    /// Buy these, and [record](Calibration::record) which passed.
    Ask(Vec<Item>),
    /// There is a gap.
    Done(Profile),
    /// There is none, so an audit would show nothing.
    NoGap(NoGap),
}

/// Why effort cannot be audited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoGap {
    /// The questions need no effort.
    #[error("the model passes without effort ({0}), so it needs harder questions")]
    TooEasy(Count),
    /// Effort does not help enough.
    #[error(
        "the model passes too few with effort ({with_effort}, against {without_effort} without)"
    )]
    TooHard {
        /// The passes with effort.
        with_effort: Count,
        /// The passes without.
        without_effort: Count,
    },
}

/// A mistake by the caller.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CalibrationError {
    /// The template or an item could not be used in a deal.
    #[error(transparent)]
    Request(#[from] NotSelfContained),
    /// There are too few held-out items.
    #[error("calibration needs at least {MIN_ITEMS} held-out items, and has {0}")]
    TooFewItems(usize),
    /// The results are not those of the last batch.
    #[error("{found} results were given for a batch of {expected}")]
    Results {
        /// The size of the batch.
        expected: usize,
        /// The number of results.
        found: usize,
    },
}

impl Calibration {
    /// Searches the generated families and difficulties, with items in the shape of `template`.
    pub fn generated(template: &Call, seed: u64) -> Result<Self, CalibrationError> {
        let source = Box::new((Generator::new(template)?, StdRng::seed_from_u64(seed)));
        let mut calibration = Self::new(Source::Generated(source), template)?;
        calibration.families = Family::ALL.map(|family| (family, Count::default())).into();
        calibration.progress.difficulty = Some(0);
        calibration.next = calibration.begin(Stage::Climb);
        Ok(calibration)
    }

    /// Measures the first [`MAX_ITEMS`] of `items`, which should be a random sample of the pool.
    /// The seller sees them, so they must then stay out of it.
    pub fn of_items(mut items: Vec<Item>) -> Result<Self, CalibrationError> {
        if items.len() < MIN_ITEMS {
            return Err(CalibrationError::TooFewItems(items.len()));
        }
        items.truncate(MAX_ITEMS);
        let without_effort = items.iter().take(GUESSES).map(generate::without_effort);
        let without_effort = without_effort.collect::<Result<_, _>>()?;
        let source = Source::HeldOut { with_effort: items.clone(), without_effort };
        let mut calibration = Self::new(source, &items[0].call)?;
        items.iter().try_for_each(|item| item.self_contained(&calibration.ask.model))?;
        calibration.next = calibration.begin(Stage::WithoutEffort);
        Ok(calibration)
    }

    /// The batch to buy, or the outcome. It stays the same until [`record`](Self::record).
    pub fn next_batch(&self) -> NextBatch {
        self.next.clone()
    }

    /// Takes the batch's results, in its order. A call that ended in an error says nothing about
    /// the model: repeat it or give up, but do not report it as a failure.
    pub fn record(&mut self, passed: &[bool]) -> Result<(), CalibrationError> {
        let expected = if let NextBatch::Ask(batch) = &self.next { batch.len() } else { 0 };
        if passed.len() != expected || expected == 0 {
            return Err(CalibrationError::Results { expected, found: passed.len() });
        }
        self.progress.calls += passed.len();
        let count = Count::of(passed.iter().copied());
        self.next = match self.progress.stage {
            Stage::Climb if count.is_above(1, 3) => self.harder(count),
            Stage::Climb => {
                self.progress.without_effort = count;
                self.begin(Stage::Trial(0))
            }
            Stage::Trial(round) => self.after_trial(round, passed),
            Stage::WithoutEffort if self.progress.with_effort.asked == 0 => {
                self.after_guesses(count)
            }
            Stage::WithoutEffort => {
                self.progress.without_effort = self.progress.without_effort + count;
                self.conclude()
            }
            Stage::WithEffort => {
                self.score(passed);
                self.progress.with_effort = self.progress.with_effort + count;
                self.conclude()
            }
        };
        Ok(())
    }

    /// How far the calibration has come.
    pub fn progress(&self) -> Progress {
        self.progress
    }

    fn new(source: Source, call: &Call) -> Result<Self, NotSelfContained> {
        let (api, ask) = call.ask()?;
        let (with_effort, without_effort) = Default::default();
        let progress = Progress {
            stage: Stage::Climb,
            difficulty: None,
            calls: 0,
            with_effort,
            without_effort,
        };
        Ok(Self {
            source,
            api,
            ask,
            families: Vec::new(),
            progress,
            next: NextBatch::Ask(Vec::new()),
        })
    }

    /// Repeats the stage one difficulty higher.
    fn harder(&mut self, guessed: Count) -> NextBatch {
        match &mut self.progress.difficulty {
            Some(difficulty) if *difficulty < MAX_DIFFICULTY => *difficulty += 1,
            _ => return NextBatch::NoGap(NoGap::TooEasy(guessed)),
        }
        self.begin(self.progress.stage)
    }

    /// Adds a batch, which takes the families in turn, to their scores.
    fn score(&mut self, passed: &[bool]) {
        let stride = self.families.len();
        for (place, (_, score)) in self.families.iter_mut().enumerate() {
            *score = *score + Count::of(passed.iter().copied().skip(place).step_by(stride));
        }
    }

    fn after_trial(&mut self, round: usize, passed: &[bool]) -> NextBatch {
        self.score(passed);
        let best = self.families.iter().map(|(_, score)| score.passed).max().unwrap_or(0);
        let at_best = self.families.iter().filter(|(_, score)| score.passed == best).count();
        // A weak model's one good family can fail its first two calls while another passes by luck.
        if round == 0 && at_best < 3 {
            return self.begin(Stage::Trial(1));
        }
        self.families.retain(|(_, score)| score.passed + 1 >= best);

        let pooled = self.families.iter().fold(Count::default(), |sum, (_, score)| sum + *score);
        let is_settled = self.families.len() == 1 || pooled.is_above(9, 10);
        if is_settled || round + 1 == TRIAL_ROUNDS.len() {
            self.begin(Stage::WithoutEffort)
        } else if round > 0 && best == 0 {
            NextBatch::NoGap(NoGap::TooHard {
                with_effort: pooled,
                without_effort: self.progress.without_effort,
            })
        } else {
            self.begin(Stage::Trial(round + 1))
        }
    }

    fn after_guesses(&mut self, guessed: Count) -> NextBatch {
        self.progress.without_effort = guessed;
        // Held-out items cannot be made harder, and may still leave a gap.
        let can_climb = self.progress.difficulty.is_some_and(|it| it < MAX_DIFFICULTY);
        if guessed.is_above(1, if can_climb { 4 } else { 2 }) {
            self.harder(guessed)
        } else {
            self.begin(Stage::WithEffort)
        }
    }

    /// Gives the outcome, unless more calls could change it.
    fn conclude(&mut self) -> NextBatch {
        let Progress { difficulty, with_effort, without_effort, .. } = self.progress;
        let (rates, asked) =
            (rates::choose(with_effort, without_effort), with_effort.asked as usize);
        let is_measured = asked >= MAX_ITEMS || !with_effort.is_above(1, 4);
        if is_measured && rates.is_none() && self.families.len() > 1 {
            // A family may have come through the trial by luck, and be holding down the best one.
            self.families =
                Vec::from_iter(self.families.iter().copied().max_by_key(|(_, score)| score.passed));
            self.progress.with_effort = Count::default();
            return self.begin(Stage::WithoutEffort);
        }
        // With a middling rate, it may be only the error in the two rates that leaves no gap.
        let in_doubt = rates.is_none() && with_effort.is_above(2, 5);
        let more = if !is_measured {
            Some(Stage::WithEffort)
        } else if in_doubt && (without_effort.asked as usize) < asked / 2 + GUESSES {
            Some(Stage::WithoutEffort)
        } else {
            (in_doubt && asked < MOST_WITH_EFFORT).then_some(Stage::WithEffort)
        };
        if let Some(NextBatch::Ask(batch)) = more.map(|stage| self.begin(stage))
            && !batch.is_empty()
        {
            return NextBatch::Ask(batch);
        }
        let Some((p0, p1)) = rates else {
            return NextBatch::NoGap(NoGap::TooHard { with_effort, without_effort });
        };
        NextBatch::Done(Profile {
            format: ProfileFormat::V1,
            model: self.ask.model.clone(),
            effort: self.ask.effort.clone(),
            api: self.api,
            families: self.families(),
            difficulty,
            p0,
            p1,
            with_effort,
            without_effort,
            measured_at: None,
        })
    }

    fn begin(&mut self, stage: Stage) -> NextBatch {
        self.progress.stage = stage;
        let (families, difficulty) = (self.families(), self.progress.difficulty.unwrap_or(0));

        let count = match stage {
            Stage::Climb => families.len(),
            Stage::Trial(round) => families.len() * TRIAL_ROUNDS[round],
            Stage::WithoutEffort => GUESSES,
            // The items are asked in two batches, so that a hopeless case stops after the first.
            Stage::WithEffort => MAX_ITEMS / 2,
        };
        let spends_effort = matches!(stage, Stage::Trial(_) | Stage::WithEffort);
        NextBatch::Ask(match &mut self.source {
            Source::Generated(source) => {
                let (generator, rng) = &mut **source;
                let items =
                    if spends_effort { Generator::items } else { Generator::items_without_effort };
                items(generator, &families, difficulty, count, rng)
            }
            Source::HeldOut { with_effort, without_effort } => {
                let items = if spends_effort { with_effort } else { without_effort };
                items.drain(..count.min(items.len())).collect()
            }
        })
    }

    fn families(&self) -> Vec<Family> {
        self.families.iter().map(|&(family, _)| family).collect()
    }
}
