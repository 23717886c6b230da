use rand::seq::SliceRandom;
use rand::{Rng, RngExt};

use super::{Level, Puzzle, other_than, pick};

struct Subject {
    rows: &'static str,
    /// Columns to filter on, with their values.
    keys: [(&'static str, [&'static str; 3]); 2],
    measure: &'static str,
}

const SUBJECTS: [Subject; 4] = [
    Subject {
        rows: "last week's orders",
        keys: [("region", ["north", "south", "west"]), ("status", ["paid", "open", "void"])],
        measure: "amount",
    },
    Subject {
        rows: "some requests from the access log",
        keys: [("service", ["auth", "search", "billing"]), ("cache", ["hit", "miss", "stale"])],
        measure: "bytes",
    },
    Subject {
        rows: "the timesheet entries",
        keys: [("team", ["design", "legal", "support"]), ("site", ["office", "home", "client"])],
        measure: "minutes",
    },
    Subject {
        rows: "today's deliveries",
        keys: [("carrier", ["road", "rail", "air"]), ("goods", ["grain", "timber", "glass"])],
        measure: "weight",
    },
];

pub(super) fn puzzle(level: Level, rng: &mut impl Rng) -> Puzzle {
    let subject = pick(&SUBJECTS, rng);
    let keys = &subject.keys[..if level.is_elementary() { 1 } else { 2 }];
    let wanted: Vec<usize> = keys.iter().map(|_| rng.random_range(0..3)).collect();
    let mut matches: Vec<_> = (0..2 * level.steps()).map(|row| row < level.steps()).collect();
    matches.shuffle(rng);

    let header = keys.iter().map(|(column, _)| *column).chain([subject.measure]);
    let mut rows: Vec<Vec<String>> = vec![header.map(str::to_owned).collect()];
    let (mut total, mut working) = (0, Vec::new());
    for is_match in matches {
        let (mut cells, amount) = (wanted.clone(), level.amount(rng));
        if is_match {
            working.push(format!("{total} + {amount} = {}", total + amount));
            total += amount;
        } else {
            let key = rng.random_range(0..keys.len());
            cells[key] = other_than(cells[key], 3, rng);
        }
        let cells = keys.iter().zip(cells).map(|((_, values), cell)| values[cell].to_owned());
        rows.push(cells.chain([amount.to_string()]).collect());
    }

    let lines: Vec<_> = if rng.random() {
        rows.iter().map(|row| row.join(",")).collect()
    } else {
        rows.insert(1, vec!["---".to_owned(); keys.len() + 1]);
        rows.iter().map(|row| format!("| {} |", row.join(" | "))).collect()
    };
    let filters =
        keys.iter().zip(wanted).map(|((key, values), it)| format!("{key} is {}", values[it]));
    let text = format!(
        "Here are {}.\n{}\n{} {} over the rows where {}?",
        subject.rows,
        lines.join("\n"),
        pick(&["What is the total of", "What is the sum of", "What do I get by adding up"], rng),
        subject.measure,
        filters.collect::<Vec<_>>().join(" and "),
    );
    Puzzle { text, working, answer: total.to_string() }
}
