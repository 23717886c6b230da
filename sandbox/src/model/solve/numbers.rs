//! Puzzles that keep a running number.

use std::collections::HashMap;

use super::{Solution, between, numbers, sentences};

type Variables<'a> = HashMap<&'a str, i64>;

pub(super) fn arithmetic(puzzle: &str) -> Option<Solution> {
    let mut facts = sentences(puzzle).filter_map(|it| Some((it, *numbers(it).first()?)));
    let (_, mut value) = facts.next()?;
    let mut steps = Vec::new();
    for (sentence, operand) in facts {
        let operator = match sentence.split(' ').next()? {
            "Add" | "Increase" => "+",
            "Subtract" | "Take" => "-",
            "Multiply" => "*",
            "Keep" | "Reduce" => "%",
            _ => return None,
        };
        let result = apply(value, operator, operand)?;
        steps.push(format!("{value} {operator} {operand} = {result}"));
        value = result;
    }
    Solution::new(steps, value)
}

/// Interprets the program, in either language.
pub(super) fn program(puzzle: &str) -> Option<Solution> {
    let code = between(puzzle, "```", "```")?.replace(['(', ')', ';', ':'], " ");
    let (mut variables, mut steps) = (Variables::new(), Vec::new());
    for line in code.lines().skip(1) {
        let words: Vec<_> = line.split_whitespace().collect();
        let statement = match &words[..] {
            ["print" | "console.log", sum @ ..] => {
                return Solution::new(steps, evaluate(sum, &variables)?);
            }
            ["if", a, operator, b, "==", expected, statement @ ..] => {
                if evaluate(&[a, operator, b], &variables)? != expected.parse::<i64>().ok()? {
                    continue;
                }
                statement
            }
            ["let", statement @ ..] | statement => statement,
        };
        let [target, assign, expression @ ..] = statement else { return None };
        let mut value = evaluate(expression, &variables)?;
        if *assign != "=" {
            value = apply(*variables.get(target)?, assign.strip_suffix('=')?, value)?;
        }
        variables.insert(target, value);
        steps.push(format!("{target} is now {value}"));
    }
    None
}

pub(super) fn table(puzzle: &str) -> Option<Solution> {
    let (table, question) = puzzle.split_once(" over the rows where ")?;
    let (table, measure) = table.rsplit_once(' ')?;
    let filters = question.split_once('?')?.0.split(" and ").map(|it| it.split_once(" is "));
    let filters: Vec<_> = filters.collect::<Option<_>>()?;

    let cells = |line| str::split(line, [',', '|']).map(str::trim).collect::<Vec<_>>();
    let mut rows = table.lines().map(cells).skip_while(|row| !row.contains(&measure));
    let header = rows.next()?;
    let (mut total, mut steps) = (0, Vec::new());
    for row in rows {
        let row: HashMap<_, _> = header.iter().copied().zip(row).collect();
        if filters.iter().all(|(column, value)| row.get(column) == Some(value)) {
            total = apply(total, "+", row.get(measure)?.parse().ok()?)?;
            steps.push(format!("Adding {} makes {total}", row[measure]));
        }
    }
    Solution::new(steps, total)
}

/// Evaluates from left to right, which is the order in which the puzzles' brackets put things.
fn evaluate(words: &[&str], variables: &Variables) -> Option<i64> {
    let value = |word: &str| word.parse().ok().or_else(|| variables.get(word).copied());
    let (first, rest) = words.split_first()?;
    rest.chunks(2).try_fold(value(first)?, |left, pair| apply(left, pair[0], value(pair.get(1)?)?))
}

fn apply(left: i64, operator: &str, right: i64) -> Option<i64> {
    match operator {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        "%" => left.checked_rem(right),
        _ => None,
    }
}
