use rand::{Rng, RngExt};

use super::arithmetic::Operation;
use super::{Level, Puzzle, names, other_than, pick};

const VARIABLES: &str = "total offset count score width index size level";

struct Language {
    name: &'static str,
    declare: &'static str,
    end: &'static str,
    print: &'static str,
    /// What goes before and after the condition of an `if`.
    condition: (&'static str, &'static str),
}

const LANGUAGES: [Language; 2] = [
    Language { name: "Python", declare: "", end: "", print: "print", condition: ("", ":") },
    Language {
        name: "JavaScript",
        declare: "let ",
        end: ";",
        print: "console.log",
        condition: ("(", ")"),
    },
];

pub(super) fn puzzle(level: Level, rng: &mut impl Rng) -> Puzzle {
    let Language { name: language, declare, end, print, condition: (open, close) } =
        pick(&LANGUAGES, rng);
    let names = names(VARIABLES, if level.is_elementary() { 1 } else { 3 }, rng);
    let mut values: Vec<_> = names.iter().map(|_| 10 + level.amount(rng)).collect();
    let declaration = |(name, value)| format!("{declare}{name} = {value}");
    let mut lines: Vec<_> = names.iter().zip(&values).map(declaration).collect();
    let mut working = Vec::new();

    if level.is_elementary() {
        for step in Operation::chain(values[0], level, rng) {
            lines.push(format!("{} {}= {}", names[0], step.operator, step.operand));
            working.push(step.working());
            values[0] = step.after;
        }
    } else {
        let mut last = 0;
        for _ in 0..level.steps() {
            let next = other_than(last, names.len(), rng);
            let (target, source, read) = (&names[next], &names[last], values[last]);
            let (amount, factor, modulus) =
                (level.amount(rng), level.factor(rng), level.modulus(rng));
            let (line, value) = match rng.random_range(0..4) {
                0 => (format!("{target} = {source} + {amount}"), read + amount),
                1 => (
                    format!("if {open}{source} % 2 == 0{close} {target} += {amount}"),
                    values[next] + if read.is_multiple_of(2) { amount } else { 0 },
                ),
                _ => (
                    format!("{target} = ({source} * {factor} + {target}) % {modulus}"),
                    (read * factor + values[next]) % modulus,
                ),
            };
            lines.push(line);
            (values[next], last) = (value, next);
        }
    }
    lines.push(format!("{print}({})", names.join(" + ")));

    let question = match rng.random_range(0..3) {
        0 => format!("What does this {language} program print?"),
        1 => format!("What is the output of this {language} snippet?"),
        _ => format!("Which number will this {language} code print?"),
    };
    let code = lines.join(&format!("{end}\n"));
    let text = format!("{question}\n```{}\n{code}{end}\n```", language.to_lowercase());
    Puzzle { text, working, answer: values.iter().sum::<u64>().to_string() }
}
