//! The kinds of puzzle. In each, every step needs the result of an earlier one.

mod arithmetic;
mod handover;
mod program;
mod queue;
mod route;
mod schedule;
mod table;

use std::ops::RangeInclusive;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

use crate::grader::Grader;

/// The hardest difficulty. The easiest is 0.
pub const MAX_DIFFICULTY: u8 = 9;

const STEPS: [usize; MAX_DIFFICULTY as usize + 1] = [3, 4, 6, 9, 13, 18, 25, 34, 46, 60];

/// A kind of generated question.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    /// Carry a number through a chain of operations.
    Arithmetic,
    /// Say what a short Python or JavaScript program prints.
    Program,
    /// Filter a table and total a column.
    Table,
    /// Find when the last of some dependent tasks ends.
    Schedule,
    /// Find the cheapest path through a network.
    Route,
    /// Follow an object through a series of swaps.
    Handover,
    /// Reorder a list, and choose what ends up in one position.
    Queue,
}

impl Family {
    /// Every family.
    pub const ALL: [Self; 7] = [
        Self::Arithmetic,
        Self::Program,
        Self::Table,
        Self::Schedule,
        Self::Route,
        Self::Handover,
        Self::Queue,
    ];

    pub(super) fn puzzle(self, level: Level, rng: &mut impl Rng) -> Puzzle {
        match self {
            Self::Arithmetic => arithmetic::puzzle(level, rng),
            Self::Program => program::puzzle(level, rng),
            Self::Table => table::puzzle(level, rng),
            Self::Schedule => schedule::puzzle(level, rng),
            Self::Route => route::puzzle(level, rng),
            Self::Handover => handover::puzzle(level, rng),
            Self::Queue => queue::puzzle(level, rng),
        }
    }

    pub(super) fn grader(self) -> Grader {
        match self {
            Self::Handover => Grader::Word,
            Self::Queue => Grader::Choice,
            _ => Grader::Number,
        }
    }
}

pub(super) struct Puzzle {
    pub(super) text: String,
    /// The solution, a step to a line, for use as a worked example.
    pub(super) working: Vec<String>,
    pub(super) answer: String,
}

/// What a difficulty means for a puzzle's size.
#[derive(Clone, Copy)]
pub(super) struct Level(u8);

impl Level {
    pub(super) fn new(difficulty: u8) -> Self {
        Self(difficulty.min(MAX_DIFFICULTY))
    }

    /// Whether the puzzle is for the smallest models: plainly worded, and in order.
    pub(super) fn is_elementary(self) -> bool {
        self.0 <= 1
    }

    /// Output tokens enough for the working.
    pub(super) fn room(self) -> u64 {
        64 * (self.steps() as u64 + 1)
    }

    fn is_easiest(self) -> bool {
        self.0 == 0
    }

    fn steps(self) -> usize {
        STEPS[usize::from(self.0)]
    }

    /// A number to add, or a size, duration or cost.
    fn amount(self, rng: &mut impl Rng) -> u64 {
        rng.random_range(self.by_tier([3..=29, 11..=99, 101..=999]))
    }

    fn factor(self, rng: &mut impl Rng) -> u64 {
        rng.random_range(self.by_tier([2..=3, 3..=9, 11..=39]))
    }

    fn modulus(self, rng: &mut impl Rng) -> u64 {
        rng.random_range(self.by_tier([101..=199, 101..=499, 1001..=9999]))
    }

    fn by_tier(self, [low, middle, high]: [RangeInclusive<u64>; 3]) -> RangeInclusive<u64> {
        match self.0 {
            0..=1 => low,
            2..=5 => middle,
            _ => high,
        }
    }
}

pub(super) fn pick<'a, T>(options: &'a [T], rng: &mut impl Rng) -> &'a T {
    options.choose(rng).expect("there are options")
}

/// `count` different words of a space-separated list, in random order. If the list is too short,
/// every word gets a number.
fn names(list: &str, count: usize, rng: &mut impl Rng) -> Vec<String> {
    let words: Vec<_> = list.split(' ').collect();
    let rounds = count.div_ceil(words.len());
    let name = |index: usize| match (words[index % words.len()], index / words.len() + 1) {
        (word, _) if rounds == 1 => word.to_owned(),
        (word, round) => format!("{word}-{round}"),
    };
    rand::seq::index::sample(rng, words.len() * rounds, count).into_iter().map(name).collect()
}

/// Any index below `len` but `taken`.
fn other_than(taken: usize, len: usize, rng: &mut impl Rng) -> usize {
    (taken + rng.random_range(1..len)) % len
}
