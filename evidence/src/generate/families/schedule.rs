use rand::seq::SliceRandom;
use rand::{Rng, RngExt};

use super::{Level, Puzzle, names, pick};

/// What is planned, its unit of time, and its tasks.
const PLANS: [(&str, &str, &str); 3] = [
    (
        "our build pipeline",
        "seconds",
        "fetch compile lint bundle test sign upload scan index deploy",
    ),
    (
        "the renovation",
        "hours",
        "wiring plumbing plaster tiling paint roofing glazing floors survey",
    ),
    (
        "the nightly data job",
        "minutes",
        "extract clean join dedupe score export archive audit load",
    ),
];

pub(super) fn puzzle(level: Level, rng: &mut impl Rng) -> Puzzle {
    let (plan, unit, tasks) = pick(&PLANS, rng);
    let tasks = names(tasks, level.steps() + 1, rng);
    let (mut ends, mut lines, mut working) = (Vec::<u64>::new(), Vec::new(), Vec::new());
    for (index, task) in tasks.iter().enumerate() {
        let duration = level.amount(rng);
        let waits_for: Vec<_> = match index {
            0 => Vec::new(),
            _ if level.is_elementary() => vec![index - 1],
            _ => {
                let (recent, count) = (index.min(3), rng.random_range(1..=2).min(index));
                let back = rand::seq::index::sample(rng, recent, count);
                back.into_iter().map(|back| index - 1 - back).collect()
            }
        };
        let start = waits_for.iter().map(|&earlier| ends[earlier]).max().unwrap_or(0);
        ends.push(start + duration);

        let mut line = format!("- {task} {} {duration} {unit}", pick(&["takes", "needs"], rng));
        if !waits_for.is_empty() {
            let earlier: Vec<_> = waits_for.iter().map(|&earlier| &*tasks[earlier]).collect();
            line += &format!(", after {}", earlier.join(" and "));
            working.push(format!("{start} + {duration} = {}", start + duration));
        }
        lines.push(line);
    }
    if !level.is_elementary() {
        lines.shuffle(rng);
    }

    let text = format!(
        "These are the tasks of {plan}. Each starts as soon as it can, and any number may run at \
         once.\n{}\nHow many {unit} from the start until {} is {}?",
        lines.join("\n"),
        tasks[level.steps()],
        pick(&["done", "finished", "complete"], rng),
    );
    Puzzle { text, working, answer: ends[level.steps()].to_string() }
}
