//! Compares JSON as text, so that no number passes through a float.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

/// The deepest field path or expected value. Each level reads its text again.
const MAX_DEPTH: usize = 16;

type Object<'a> = BTreeMap<String, &'a RawValue>;

/// Whether the reply's JSON holds `answer` at the dotted `path`.
pub(super) fn field_is(reply: &str, path: &str, answer: &str) -> bool {
    let found = document(reply).and_then(|root| {
        let steps: Vec<_> = path.split('.').collect();
        (steps.len() <= MAX_DEPTH).then_some(steps)?.into_iter().try_fold(root, child)
    });
    found.is_some_and(|found| match parse::<String>(found.get()) {
        Some(text) => same_text(&text, answer),
        None => same(found.get(), answer.trim(), MAX_DEPTH),
    })
}

/// The tool call that an item expects.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ExpectedCall<'a> {
    name: String,
    #[serde(default, borrow)]
    arguments: Object<'a>,
}

impl<'a> ExpectedCall<'a> {
    pub(super) fn parse(answer: &'a str) -> Option<Self> {
        let name = answer.trim();
        if name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
            return Some(Self { name: name.to_owned(), arguments: Object::new() });
        }
        parse(answer)
    }

    /// Arguments that the item does not name are free.
    pub(super) fn is(&self, name: &str, arguments: &str) -> bool {
        let given = parse(arguments).unwrap_or_default();
        name == self.name && includes(&given, &self.arguments, MAX_DEPTH)
    }
}

/// The whole reply, or its last code block, or all that its outer braces enclose.
fn document(reply: &str) -> Option<&RawValue> {
    let block = || parse(reply.rsplit("```").nth(1)?.trim_start_matches(char::is_alphabetic));
    let braces = || parse(reply.get(reply.find('{')?..=reply.rfind('}')?)?);
    parse(reply).or_else(block).or_else(braces)
}

fn child<'a>(parent: &'a RawValue, step: &str) -> Option<&'a RawValue> {
    match parse::<Object>(parent.get()) {
        Some(object) => object.get(step).copied(),
        None => parse::<Vec<_>>(parent.get())?.get(step.parse::<usize>().ok()?).copied(),
    }
}

fn same(given: &str, expected: &str, depth: usize) -> bool {
    let Some(depth) = depth.checked_sub(1) else { return false };
    if let Some((given, expected)) = both::<Object>(given, expected) {
        given.len() == expected.len() && includes(&given, &expected, depth)
    } else if let Some((given, expected)) = both::<Vec<&RawValue>>(given, expected) {
        given.len() == expected.len()
            && given.iter().zip(expected).all(|(a, b)| same(a.get(), b.get(), depth))
    } else if let Some((given, expected)) = both::<String>(given, expected) {
        same_text(&given, &expected)
    } else if given.starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
        given == expected
            || super::number(given).is_some_and(|n| Some(n) == super::number(expected))
    } else {
        given.eq_ignore_ascii_case(expected)
    }
}

fn includes(given: &Object, expected: &Object, depth: usize) -> bool {
    expected
        .iter()
        .all(|(key, value)| given.get(key).is_some_and(|it| same(it.get(), value.get(), depth)))
}

fn same_text(given: &str, expected: &str) -> bool {
    given.trim().to_lowercase() == expected.trim().to_lowercase()
}

fn both<'a, T: Deserialize<'a>>(a: &'a str, b: &'a str) -> Option<(T, T)> {
    Some((parse(a)?, parse(b)?))
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Option<T> {
    serde_json::from_str(text).ok()
}
