use rand::{Rng, RngExt};

use super::{Level, Puzzle, names, other_than, pick};

const PEOPLE: &str = "Amara Bruno Chen Dalia Emeka Freya Goran Hana Ines Jonas Kavya Luis Mei Nils \
                      Omar Priya Rosa Sven Tariq Yuki";

/// What each person has one of, and the one to follow.
const THINGS: [(&str, &str); 4] = [
    ("shift", "the night shift"),
    ("desk", "the window desk"),
    ("laptop", "the spare laptop"),
    ("ticket", "the outage ticket"),
];

pub(super) fn puzzle(level: Level, rng: &mut impl Rng) -> Puzzle {
    let (kind, thing) = pick(&THINGS, rng);
    let people = names(PEOPLE, (4 + level.steps()).min(16), rng);
    let mut holder = 0;
    let mut text =
        format!("Everyone on the team has one {kind}. {} starts with {thing}.", people[0]);
    let mut working = Vec::new();
    for _ in 0..level.steps() {
        // Most swaps move the thing, so that no stretch of them can be skipped.
        let one = if rng.random_ratio(2, 3) { holder } else { rng.random_range(0..people.len()) };
        let mut pair = [one, other_than(one, people.len(), rng)];
        if let Some(side) = pair.iter().position(|&person| person == holder) {
            holder = pair[1 - side];
        }
        pair.rotate_left(rng.random_range(0..2));
        let [a, b] = pair.map(|person| &people[person]);
        text += &match rng.random_range(0..3) {
            0 => format!(" {a} swaps with {b}."),
            1 => format!(" {a} and {b} trade."),
            _ => format!(" Then {a} trades with {b}."),
        };
        working.push(format!("{a} and {b}: {} has it", people[holder]));
    }
    text += &format!(" Who has {thing} {}?", pick(&["now", "at the end", "after all that"], rng));
    Puzzle { text, working, answer: people[holder].clone() }
}
