use rand::{Rng, RngExt};

use super::{Level, Puzzle, names, other_than, pick};

const LENGTH: usize = 8;

const LISTS: [(&str, &str); 3] = [
    ("The job queue", "backup billing cleanup digest export import metrics reindex resize sync"),
    ("The agenda", "budget hiring roadmap pricing security travel training launch audit survey"),
    ("The playlist", "blues disco folk funk gospel jazz opera polka reggae salsa"),
];

pub(super) fn puzzle(level: Level, rng: &mut impl Rng) -> Puzzle {
    let (list, entries) = pick(&LISTS, rng);
    let options = names(entries, LENGTH, rng);
    let mut order = names(&options.join(" "), LENGTH, rng);
    let mut lines = vec![format!("{list} is in this order: {}.", order.join(", "))];
    let mut working = Vec::new();
    for _ in 0..level.steps() {
        let at = rng.random_range(1..LENGTH);
        lines.push(match rng.random_range(0..6) {
            0 => {
                order.reverse();
                "Reverse the order.".to_owned()
            }
            1 | 2 => {
                order[..=at].rotate_right(1);
                format!("Move the entry in position {} to the front.", at + 1)
            }
            3 => {
                order[at - 1..].rotate_left(1);
                format!("Move the entry in position {at} to the end.")
            }
            _ => {
                let other = other_than(at, LENGTH, rng);
                order.swap(at, other);
                format!("Exchange positions {} and {}.", at + 1, other + 1)
            }
        });
        working.push(order.join(", "));
    }

    let asked = rng.random_range(0..LENGTH);
    lines.push(format!("Counting from 1, what is now in position {}? Give its letter.", asked + 1));
    let mut answer = String::new();
    for (letter, option) in ('A'..).zip(&options) {
        lines.push(format!("{letter}) {option}"));
        if *option == order[asked] {
            answer.push(letter);
        }
    }
    Puzzle { text: lines.join("\n"), working, answer }
}
