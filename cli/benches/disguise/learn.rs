//! The seller's two classifiers, logistic regression and boosted trees, and their score.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
};

/// A number becomes a flag for each of this many quantiles that it is above.
const QUANTILES: usize = 16;

const EPOCHS: usize = 12;
const LEARNING_RATE: f64 = 0.02;

const TREES: usize = 30;
const DEPTH: usize = 3;
const SHRINKAGE: f64 = 0.5;

/// Added to a leaf's size, so that a few odd orders do not move it.
const LEAF_PRIOR: f64 = 10.0;

/// What is known of one order.
#[derive(Default)]
pub struct Features {
    flags: BTreeSet<String>,
    numbers: Vec<(String, f64)>,
}

/// The flags that an order has, by number and in order.
type Row = Vec<usize>;

/// Gives each row a score, having learnt from the first rows' labels only.
type Learner = fn(rows: &[Row], labels: &[bool], width: usize) -> Vec<f64>;

impl Features {
    pub fn flag(&mut self, name: &str, value: impl Debug) {
        self.flags.insert(format!("{name} = {value:?}"));
    }

    pub fn number(&mut self, name: impl Into<String>, value: f64) {
        self.numbers.push((name.into(), value));
    }
}

/// The better classifier's AUC. Each is trained on one half of the run and scored on the other,
/// both ways round. It is told the training half's true labels, which no seller is.
pub fn best_auc(orders: &[Features], labels: &[bool]) -> f64 {
    let (rows, width) = encode(orders);
    let middle = rows.len() / 2;
    let held_out = |learn: Learner, first: usize, taught: usize| {
        let rows = [&rows[first..], &rows[..first]].concat();
        let labels = [&labels[first..], &labels[..first]].concat();
        auc(&learn(&rows, &labels[..taught], width)[taught..], &labels[taught..])
    };
    let both_ways = |learn: Learner| {
        (held_out(learn, 0, middle) + held_out(learn, middle, rows.len() - middle)) / 2.0
    };
    both_ways(logistic_regression).max(both_ways(boosted_trees))
}

/// The rows, and how many flags there are.
fn encode(orders: &[Features]) -> (Vec<Row>, usize) {
    let mut columns = BTreeMap::<&str, Vec<f64>>::new();
    for (name, value) in orders.iter().flat_map(|order| &order.numbers) {
        columns.entry(name).or_default().push(*value);
    }
    for values in columns.values_mut() {
        values.sort_by(f64::total_cmp);
        *values = (0..QUANTILES).map(|at| values[at * values.len() / QUANTILES]).collect();
        values.dedup();
    }
    let mut ids = BTreeMap::new();
    let row = |order: &Features| {
        let above = order.numbers.iter().flat_map(|(name, value)| {
            let cuts = columns[name.as_str()].iter().filter(move |cut| value > cut);
            cuts.map(move |cut| format!("{name} > {cut}"))
        });
        let id = |flag| {
            let next = ids.len();
            *ids.entry(flag).or_insert(next)
        };
        let mut row: Row = order.flags.iter().cloned().chain(above).map(id).collect();
        row.sort_unstable();
        row
    };
    let rows = orders.iter().map(row).collect();
    (rows, ids.len())
}

fn logistic_regression(rows: &[Row], labels: &[bool], width: usize) -> Vec<f64> {
    let mut weights = vec![0.0; width];
    let score = |weights: &[f64], row: &Row| row.iter().map(|&flag| weights[flag]).sum::<f64>();
    for epoch in 1..=EPOCHS {
        for (row, &label) in rows.iter().zip(labels) {
            let step = LEARNING_RATE / epoch as f64 * residual(score(&weights, row), label);
            row.iter().for_each(|&flag| weights[flag] += step);
        }
    }
    rows.iter().map(|row| score(&weights, row)).collect()
}

fn boosted_trees(rows: &[Row], labels: &[bool], width: usize) -> Vec<f64> {
    let mut scores = vec![0.0; rows.len()];
    for _ in 0..TREES {
        let residuals: Vec<_> =
            scores.iter().zip(labels).map(|(&score, &label)| residual(score, label)).collect();
        let mut leaves = vec![Vec::from_iter(0..rows.len())];
        for _ in 0..DEPTH {
            leaves = leaves.iter().flat_map(|leaf| split(leaf, rows, &residuals, width)).collect();
        }
        for leaf in leaves {
            let taught: Vec<f64> =
                leaf.iter().filter_map(|&at| residuals.get(at).copied()).collect();
            let step = SHRINKAGE * taught.iter().sum::<f64>() / (taught.len() as f64 + LEAF_PRIOR);
            leaf.into_iter().for_each(|at| scores[at] += step);
        }
    }
    scores
}

/// Parts a leaf by the flag that best explains the residuals of the rows that have one.
fn split(leaf: &[usize], rows: &[Row], residuals: &[f64], width: usize) -> [Vec<usize>; 2] {
    let (mut all, mut with) = ((0.0, 0.0), vec![(0.0, 0.0); width]);
    for (row, residual) in leaf.iter().filter_map(|&at| Some((&rows[at], residuals.get(at)?))) {
        all = (all.0 + residual, all.1 + 1.0);
        for &flag in row {
            with[flag] = (with[flag].0 + residual, with[flag].1 + 1.0);
        }
    }
    let fit = |sum: f64, size: f64| sum * sum / (size + LEAF_PRIOR);
    let gains = with.into_iter().map(|(sum, size)| fit(sum, size) + fit(all.0 - sum, all.1 - size));
    let best = gains.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(flag, _)| flag);
    leaf.iter().partition::<Vec<usize>, _>(|&&at| rows[at].binary_search(&best).is_ok()).into()
}

fn residual(score: f64, label: bool) -> f64 {
    f64::from(label) - 1.0 / (1.0 + (-score).exp())
}

/// The chance that a challenge scores above a real request, with a tie as a half.
fn auc(scores: &[f64], labels: &[bool]) -> f64 {
    let of = |wanted: bool| -> Vec<f64> {
        let scored = scores.iter().zip(labels);
        scored.filter_map(|(&score, &label)| (label == wanted).then_some(score)).collect()
    };
    let (challenges, real) = (of(true), of(false));
    let wins = |challenge: &f64| -> f64 {
        real.iter().map(|real| (f64::from(challenge.total_cmp(real) as i8) + 1.0) / 2.0).sum()
    };
    challenges.iter().map(wins).sum::<f64>() / (challenges.len() * real.len()) as f64
}
