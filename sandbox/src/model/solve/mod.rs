//! Solves generated puzzles from their text alone.
//!
//! The solvers share no code with the generators, and where there is a choice they use another
//! method, so their agreement checks both.

mod graphs;
mod numbers;
mod orders;
#[cfg(test)]
mod tests;

/// No generated puzzle comes near this length. Longer prompts are left unread.
const MAX_PROMPT_BYTES: usize = 16 << 10;

pub(super) struct Solution {
    pub(super) steps: Vec<String>,
    pub(super) answer: String,
}

pub(super) fn solve(prompt: &str) -> Option<Solution> {
    if prompt.len() > MAX_PROMPT_BYTES {
        return None;
    }
    // A worked example may come first.
    let puzzle = prompt.rsplit("\nQ: ").next()?;
    let solvers = [
        numbers::program,
        numbers::table,
        graphs::schedule,
        graphs::route,
        orders::handover,
        orders::queue,
        numbers::arithmetic,
    ];
    solvers.iter().find_map(|solver| solver(puzzle))
}

impl Solution {
    fn new(steps: Vec<String>, answer: impl ToString) -> Option<Self> {
        (!steps.is_empty()).then(|| Self { steps, answer: answer.to_string() })
    }
}

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    text.split(['.', '?', '\n']).map(str::trim)
}

fn numbers(text: &str) -> Vec<i64> {
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

/// What lies between the first `start` and the next `end`.
fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}
