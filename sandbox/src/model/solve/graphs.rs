//! Puzzles about paths. Both are solved by relaxing every edge until nothing changes.

use std::collections::HashMap;

use super::{Solution, between};

pub(super) fn schedule(puzzle: &str) -> Option<Solution> {
    let goal = between(puzzle, " from the start until ", " ")?;
    let task = |line| {
        let line = str::strip_prefix(line, "- ")?;
        let (own, earlier) = line.split_once(", after ").unwrap_or((line, ""));
        let [name, _, duration, _] = own.split(' ').collect::<Vec<_>>()[..] else { return None };
        Some((name, u64::from(duration.parse::<u32>().ok()?), earlier))
    };
    let tasks: Vec<_> = puzzle.lines().filter_map(task).collect();

    let (mut ends, mut steps) = (HashMap::new(), Vec::new());
    loop {
        let known = ends.len();
        for &(name, duration, earlier) in &tasks {
            let mut earlier = earlier.split_terminator(" and ");
            let start = earlier.try_fold(0, |start: u64, name| Some(start.max(*ends.get(name)?)));
            if let Some(start) = start.filter(|_| !ends.contains_key(name)) {
                ends.insert(name, start + duration);
                steps.push(format!("{name} runs from {start} to {}", start + duration));
            }
        }
        if ends.len() == known {
            return Solution::new(steps, ends.get(goal)?);
        }
    }
}

pub(super) fn route(puzzle: &str) -> Option<Solution> {
    let (_, network) = puzzle.split_once("in both directions.")?;
    let (start, goal) = between(network, " from ", "?")?.split_once(" to ")?;
    let link = |line| match str::split(line, ' ').collect::<Vec<_>>()[..] {
        [a, _, b, cost, _] => Some((a, b.strip_suffix(':')?, u64::from(cost.parse::<u32>().ok()?))),
        _ => None,
    };
    let links: Vec<_> = network.lines().filter_map(link).collect();

    let mut best = HashMap::from([(start, 0)]);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (from, to, cost) in links.iter().flat_map(|&(a, b, cost)| [(a, b, cost), (b, a, cost)])
        {
            let Some(total) = best.get(from).map(|so_far| so_far + cost) else { continue };
            if best.get(to).is_none_or(|&old| total < old) {
                best.insert(to, total);
                changed = true;
            }
        }
    }
    let step = |(a, b, _): &(&str, &str, u64)| {
        Some(format!("{a} is {} away and {b} is {}", best.get(a)?, best.get(b)?))
    };
    Solution::new(links.iter().filter_map(step).collect(), best.get(goal)?)
}
