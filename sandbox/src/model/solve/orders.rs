//! Puzzles that move things around.

use super::{Solution, between, numbers, sentences};

pub(super) fn handover(puzzle: &str) -> Option<Solution> {
    let (mut holder, _) = sentences(puzzle).find_map(|it| it.split_once(" starts with the "))?;
    let mut steps = Vec::new();
    for sentence in sentences(puzzle) {
        let words: Vec<_> = sentence.trim_start_matches("Then ").split(' ').collect();
        if let [a, "swaps" | "trades", "with", b] | [a, "and", b, "trade"] = words[..] {
            if holder == a {
                holder = b;
            } else if holder == b {
                holder = a;
            }
            steps.push(format!("After {a} and {b} swap, {holder} has it"));
        }
    }
    Solution::new(steps, holder)
}

/// Follows the position that is asked for backward, to the entry that started there.
pub(super) fn queue(puzzle: &str) -> Option<Solution> {
    let entries: Vec<_> = between(puzzle, " is in this order: ", ".")?.split(", ").collect();
    let last = i64::try_from(entries.len()).ok()?;
    let (moves, question) = puzzle.split_once("what is now in position")?;
    let mut at = *numbers(question).first()?;

    let mut steps = Vec::new();
    for line in moves.lines().rev() {
        at = match (line.split(' ').next()?, &numbers(line)[..], line.ends_with("front.")) {
            ("Reverse", [], _) => last + 1 - at,
            ("Exchange", &[a, b], _) if at == a => b,
            ("Exchange", &[a, b], _) if at == b => a,
            ("Move", &[from], true) if at == 1 => from,
            ("Move", &[from], true) if at <= from => at - 1,
            ("Move", &[from], false) if at == last => from,
            ("Move", &[from], false) if at >= from => at.checked_add(1)?,
            ("Exchange" | "Move", ..) => at,
            _ => continue,
        };
        if !(1..=last).contains(&at) {
            return None;
        }
        steps.push(format!("One move earlier, it was in position {at}"));
    }

    let entry = entries.get(usize::try_from(at - 1).ok()?)?;
    let mut options = question.lines().filter_map(|line| line.split_once(") "));
    Solution::new(steps, options.find(|(_, option)| option == entry)?.0)
}
