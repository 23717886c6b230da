//! Splits a reply into numbers, words and punctuation, dropping Markdown and LaTeX decoration.

/// A piece of a reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// A decimal in its shortest form: no grouping, and no zeros that say nothing.
    Number(String),
    Word(&'a str),
    Symbol(char),
    /// Markdown's `**`.
    Bold,
    /// LaTeX's `\boxed`.
    Boxed,
    /// The end of a sentence.
    Stop,
    Newline,
}

impl Token<'_> {
    /// Whether this is one of `words`, which are lowercase ASCII.
    pub(super) fn is_any(&self, words: &[&str]) -> bool {
        matches!(self, Self::Word(word) if words.iter().any(|w| word.eq_ignore_ascii_case(w)))
    }

    pub(super) fn ends_sentence(&self) -> bool {
        matches!(self, Self::Stop | Self::Newline)
    }

    /// Equality that ignores case.
    pub(super) fn reads_as(&self, other: &Token) -> bool {
        match (self, other) {
            (Self::Word(a), Token::Word(b)) => {
                a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
            }
            _ => self == other,
        }
    }
}

const DECORATION: &str = "_`\"'“”‘’$€£{}[]#~";
/// Models also write a minus as an en dash or a non-breaking hyphen.
const MINUS: [char; 4] = ['-', '−', '–', '\u{2011}'];
const GROUP_SEPARATORS: [&str; 8] = [",", "{,}", "\\,", "_", " ", "\u{a0}", "\u{2009}", "\u{202f}"];

pub(super) fn split(text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let before = text[..text.len() - rest.len()].chars().next_back();
        let attached = before.is_some_and(|c| c.is_alphanumeric() || c == ')');
        let after = &rest[first.len_utf8()..];
        let spaced = after.starts_with(' ');
        let token;
        (token, rest) = if let Some((number, rest)) = number(rest, attached) {
            (Some(Token::Number(number)), rest)
        } else {
            match first {
                '\n' => (Some(Token::Newline), after),
                '*' if after.starts_with('*') => (Some(Token::Bold), &after[1..]),
                '*' if (attached && starts_with_digit(after))
                    || (before == Some(' ') && spaced) =>
                {
                    (Some(Token::Symbol('×')), after)
                }
                '*' => (None, after),
                '\\' => command(after),
                '.' | '!' | '?' | '。' if !after.starts_with(char::is_alphanumeric) => {
                    (Some(Token::Stop), after)
                }
                '：' => (Some(Token::Symbol(':')), after),
                c if c.is_alphabetic() => {
                    let (word, rest) = take(rest, char::is_alphanumeric);
                    (Some(Token::Word(word)), rest)
                }
                c if c.is_whitespace() || c.is_control() || DECORATION.contains(c) => (None, after),
                c => (Some(Token::Symbol(c)), after),
            }
        };
        tokens.extend(token);
    }
    tokens
}

/// Reads the LaTeX command whose backslash came just before `text`.
fn command(text: &str) -> (Option<Token<'_>>, &str) {
    match take(text, |c| c.is_ascii_alphabetic()) {
        ("boxed", rest) => (Some(Token::Boxed), rest),
        ("times" | "cdot", rest) => (Some(Token::Symbol('×')), rest),
        ("div", rest) => (Some(Token::Symbol('/')), rest),
        ("", rest) => (None, rest.strip_prefix(['(', ')', ',', '!']).unwrap_or(rest)),
        (_, rest) => (None, rest),
    }
}

/// Reads a leading number. A dash or point that is `attached` to what precedes it starts none.
fn number(text: &str, attached: bool) -> Option<(String, &str)> {
    let signed = text.strip_prefix(MINUS).filter(|_| !attached);
    let unsigned = signed.map_or(text, |rest| rest.strip_prefix(['$', '€', '£']).unwrap_or(rest));
    let (head, mut rest) = digits(unsigned);
    let mut whole = head.to_owned();
    // In `0,125` and `1 234,567` the comma is a decimal point, and not a separator.
    if (1..=3).contains(&head.len())
        && !head.starts_with('0')
        && let Some(separator) = GROUP_SEPARATORS.into_iter().find(|it| rest.starts_with(*it))
    {
        while let Some((group, after)) = group(rest, separator) {
            whole.push_str(group);
            rest = after;
        }
    }
    let (fraction, rest) = match rest.strip_prefix('.') {
        Some(after) if starts_with_digit(after) && !(head.is_empty() && attached) => digits(after),
        _ if head.is_empty() => return None,
        _ => ("", rest),
    };

    let sign = if signed.is_some() { "-" } else { "" };
    let shortest = match (whole.trim_start_matches('0'), fraction.trim_end_matches('0')) {
        ("", "") => "0".to_owned(),
        (whole, "") => format!("{sign}{whole}"),
        (whole, fraction) => format!("{sign}{whole}.{fraction}"),
    };
    Some((shortest, rest))
}

fn group<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    Some(digits(text.strip_prefix(separator)?)).filter(|(group, _)| group.len() == 3)
}

fn digits(text: &str) -> (&str, &str) {
    take(text, |c| c.is_ascii_digit())
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

fn take(text: &str, wanted: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !wanted(c)).unwrap_or(text.len()))
}
