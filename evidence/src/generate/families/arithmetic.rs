use rand::{Rng, RngExt};

use super::{Level, Puzzle, pick};

const SETTINGS: [(&str, &str); 4] = [
    ("Start with", "What is the result?"),
    ("Take the number", "What number do you end with?"),
    ("A counter begins at", "What is its final value?"),
    ("A spreadsheet cell begins at", "What does the cell hold now?"),
];

/// One operation on a running value.
#[derive(Clone, Copy)]
pub(super) struct Operation {
    pub(super) operator: char,
    pub(super) operand: u64,
    before: u64,
    pub(super) after: u64,
}

impl Operation {
    /// A chain of steps from `start`.
    pub(super) fn chain(start: u64, level: Level, rng: &mut impl Rng) -> Vec<Self> {
        let mut steps: Vec<Self> = Vec::new();
        while steps.len() < level.steps() {
            let step = Self::random(steps.last().map_or(start, |last| last.after), level, rng);
            // A small model tends to copy its example's operators, so at first they never vary.
            if !level.is_easiest() || step.operator == ['+', '-'][steps.len() % 2] {
                steps.push(step);
            }
        }
        steps
    }

    /// A step that keeps `before` from going negative, and small enough to work with by hand.
    fn random(before: u64, level: Level, rng: &mut impl Rng) -> Self {
        let (amount, factor, modulus) = (level.amount(rng), level.factor(rng), level.modulus(rng));
        let may_multiply =
            if level.is_elementary() { before * factor < 100 } else { before < modulus };
        let (operator, operand, after) = match rng.random_range(0..3) {
            _ if !level.is_elementary() && before > 2 * modulus => ('%', modulus, before % modulus),
            0 if may_multiply && before > 1 => ('*', factor, before * factor),
            0 | 1 if before > amount => ('-', amount, before - amount),
            _ => ('+', amount, before + amount),
        };
        Self { operator, operand, before, after }
    }

    pub(super) fn working(self) -> String {
        format!("{} {} {} = {}", self.before, self.operator, self.operand, self.after)
    }
}

pub(super) fn puzzle(level: Level, rng: &mut impl Rng) -> Puzzle {
    let (opening, question) =
        if level.is_elementary() { &SETTINGS[0] } else { pick(&SETTINGS, rng) };
    let mut value = 10 + level.amount(rng);
    let mut text = format!("{opening} {value}.");
    let mut working = Vec::new();
    for step in Operation::chain(value, level, rng) {
        let verbs = match step.operator {
            '+' => ["Add", "Increase it by"],
            '-' => ["Subtract", "Take away"],
            '*' => ["Multiply by", "Multiply that by"],
            _ => ["Keep the remainder after dividing by", "Reduce it modulo"],
        };
        let verb = if level.is_elementary() { verbs[0] } else { pick(&verbs, rng) };
        text += &format!(" {verb} {}.", step.operand);
        working.push(step.working());
        value = step.after;
    }
    Puzzle { text: format!("{text} {question}"), working, answer: value.to_string() }
}
