use rand::seq::SliceRandom;
use rand::{Rng, RngExt};

use super::{Level, Puzzle, names, pick};

/// How the links are introduced, their unit, what is asked for, and the places.
const NETWORKS: [(&str, &str, &str, &str); 3] = [
    (
        "These are the latencies between our servers",
        "ms",
        "lowest total latency",
        "edge core cache vault relay proxy store batch gate mirror",
    ),
    (
        "These are the roads between our sites",
        "km",
        "shortest distance",
        "depot mill quarry harbor farm plant yard market airfield mine",
    ),
    (
        "These are the ferry fares between the islands",
        "euros",
        "cheapest total fare",
        "Arva Brenn Corsa Dunna Eskel Fyra Gorm Hesta Ilve Jorn",
    ),
];

pub(super) fn puzzle(level: Level, rng: &mut impl Rng) -> Puzzle {
    let (opening, unit, goal, places) = pick(&NETWORKS, rng);
    let last = level.steps().div_ceil(2) + 1;
    let places = names(places, last + 1, rng);

    // Each place links to the one before it, and may have a dearer link that skips that one.
    let mut links = Vec::new();
    for to in 1..=last {
        links.push((to - 1, to, level.amount(rng)));
        if to >= 2 && (to == 2 || !level.is_elementary()) {
            links.push((to - 2, to, level.amount(rng) + level.amount(rng)));
        }
    }

    let mut best = vec![u64::MAX; places.len()];
    best[0] = 0;
    let mut unsettled: Vec<_> = (0..places.len()).collect();
    let mut working = Vec::new();
    while let Some(nearest) = (0..unsettled.len()).min_by_key(|&at| best[unsettled[at]]) {
        let here = unsettled.swap_remove(nearest);
        for (from, to, cost) in links.iter().flat_map(|&(a, b, cost)| [(a, b, cost), (b, a, cost)])
        {
            if from == here && best[here] + cost < best[to] {
                best[to] = best[here] + cost;
                working.push(format!("{}: {} + {cost} = {}", places[to], best[here], best[to]));
            }
        }
    }

    if !level.is_elementary() {
        links.shuffle(rng);
    }
    let joint = if rng.random() { "<->" } else { "to" };
    let line = |&(a, b, cost): &(usize, usize, u64)| {
        format!("{} {joint} {}: {cost} {unit}", places[a], places[b])
    };
    let text = format!(
        "{opening}, the same in both directions.\n{}\nWhat is the {goal} from {} to {}?",
        links.iter().map(line).collect::<Vec<_>>().join("\n"),
        places[0],
        places[last],
    );
    Puzzle { text, working, answer: best[last].to_string() }
}
