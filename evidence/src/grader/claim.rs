//! Finds the one answer that a reply in prose commits to.
//!
//! The claim is what follows the last marker (`Answer:`, `the answer is`, `\boxed`, `<answer>`).
//! With no marker it is the reply's closing sentence, or the bold part of that.

use super::token::Token::{self, Bold, Boxed, Newline, Number, Symbol, Word};

/// How far past the word "answer" its verb may stand, as in "the answer to your question is".
const MARKER_REACH: usize = 6;

/// A sentence, without bold marks, and the end of it at which the answer is expected.
struct Claim<'a> {
    tokens: Vec<Token<'a>>,
    leads: bool,
}

/// The number that the reply commits to.
pub(super) fn number(reply: &[Token]) -> Option<String> {
    let is_number = |token: &Token| matches!(token, Number(_));
    let last = find(reply, |_| true)?;
    let in_words = spelled(&last.tokens);
    if last.leads && in_words.is_some() {
        return in_words;
    }
    let Some(Claim { tokens, leads }) = find(reply, |span| span.iter().any(is_number)) else {
        return in_words;
    };
    let is_aside = |at: usize| at > 0 && tokens[at - 1].is_any(&["not", "after", "step"]);
    let mut candidates = (0..tokens.len()).filter(|&at| is_number(&tokens[at]) && !is_aside(at));
    let at = match tokens.iter().rposition(|token| *token == Symbol('=')) {
        _ if leads => result_of_working(&tokens, candidates.next()?),
        Some(equals) => candidates.find(|&at| at > equals)?,
        None => candidates.next_back()?,
    };
    match &tokens[at] {
        _ if has_rival(&tokens, at, |at| is_number(&tokens[at])) => None,
        Number(number) if at > 0 && tokens[at - 1].is_any(&["negative"]) => {
            Some(format!("-{number}"))
        }
        Number(number) => Some(number.clone()),
        _ => None,
    }
}

/// The option letter that the reply commits to.
pub(super) fn letter(reply: &[Token]) -> Option<char> {
    let Claim { tokens, leads } = find(reply, |span| letters(span).next().is_some())?;
    let mut candidates = letters(&tokens).filter(|&at| !is_denied(&tokens, at));
    let at = if leads { candidates.next() } else { candidates.last() }?;
    match tokens[at] {
        Word(word) if !has_rival(&tokens, at, |at| is_letter(&tokens, at)) => {
            word.to_uppercase().chars().next()
        }
        _ => None,
    }
}

/// Whether the reply commits to `phrase`.
pub(super) fn is_phrase(reply: &[Token], phrase: &[Token]) -> bool {
    let has_words = |span: &[Token]| span.iter().any(|token| matches!(token, Word(_) | Number(_)));
    let Some(Claim { mut tokens, leads }) = find(reply, has_words) else { return false };
    let is_bracket = |token: &Token| matches!(token, Symbol('<' | '>'));
    tokens.retain(|token| !is_bracket(token));
    let matches = |span: &[Token]| span.iter().zip(phrase).all(|(a, b)| a.reads_as(b));
    let Some(spare) = tokens.len().checked_sub(phrase.len()) else { return false };
    if !leads {
        let listed = spare > 0 && joins(&tokens[spare - 1]);
        let after_opener = spare == 2 && tokens[0].is_any(&["so", "therefore", "thus"]);
        return matches(&tokens[spare..])
            && !is_denied(&tokens, spare)
            && (!listed || after_opener);
    }
    let article = usize::from(spare > 0 && tokens[0].is_any(&["the", "a", "an", "on"]));
    [0, article].into_iter().any(|start| {
        let rest = &tokens[start + phrase.len()..];
        let explains = |word: &Token| {
            word.is_any(&["not", "because", "since", "as", "which", "who", "after", "with", "so"])
        };
        matches(&tokens[start..])
            && match rest {
                [Symbol(',' | ';'), next, ..] => explains(next),
                [Symbol('('), next, ..] => !next.is_any(&["or"]),
                [Word(_), ..] => explains(&rest[0]) || rest[0].is_any(&["is", "has", "holds"]),
                [Symbol('/'), tag, ..] => tag.is_any(&["answer"]),
                [next, _, ..] => !joins(next),
                _ => true,
            }
    })
}

/// The last marked span that `holds` a candidate, or failing that the last such sentence.
fn find<'a>(reply: &[Token<'a>], holds: impl Fn(&[Token]) -> bool) -> Option<Claim<'a>> {
    let claim = |span: &[Token<'a>], leads| {
        let tokens: Vec<_> = span.iter().filter(|t| !matches!(t, Bold | Boxed)).cloned().collect();
        (!tokens.is_empty() && holds(&tokens)).then_some(Claim { tokens, leads })
    };

    // Each span ends where the next marker starts, so no token is read twice.
    let mut end = reply.len();
    for at in (0..reply.len()).rev() {
        let Some(start) = after_marker(&reply[..end], at) else { continue };
        let span = &reply[start..end];
        let blank = span.iter().take_while(|t| matches!(t, Newline | Bold | Symbol(':'))).count();
        let sentence = span[blank..].split(Token::ends_sentence).next()?;
        if let Some(claim) = claim(sentence, true) {
            return Some(claim);
        }
        end = at;
    }

    let is_check = |sentence: &[Token]| {
        let opening = sentence.iter().find(|token| matches!(token, Word(_)));
        opening.is_some_and(|word| word.is_any(&["check", "checking", "verify", "verification"]))
    };
    reply.rsplit(Token::ends_sentence).filter(|sentence| !is_check(sentence)).find_map(|sentence| {
        let bold: Vec<_> = sentence.split(|token| *token == Bold).skip(1).step_by(2).collect();
        match bold[..] {
            // A bold opening before more text is a label, such as "Step 3".
            [only] if sentence[0] != Bold || sentence.len() <= only.len() + 2 => claim(only, false),
            _ => None,
        }
        .or_else(|| claim(sentence, false))
    })
}

/// Where the claim starts, if a marker starts at `at`.
fn after_marker(reply: &[Token], at: usize) -> Option<usize> {
    if reply[at] == Boxed {
        return Some(at + 1);
    }
    if !reply[at].is_any(&["answer"]) {
        return None;
    }
    let opens_line = match &reply[..at] {
        [.., verb, _] if verb.is_any(&["get", "find"]) => return None,
        [.., Symbol('/')] => return None,
        [.., Symbol('<')] => return (at + 2 <= reply.len()).then_some(at + 2),
        [.., last] => matches!(last, Newline | Bold) || last.is_any(&["final"]),
        [] => true,
    };
    for (offset, token) in reply[at + 1..].iter().take(MARKER_REACH).enumerate() {
        match token {
            Symbol(':' | '=') => return Some(at + offset + 2),
            Newline if opens_line && offset <= 1 => return Some(at + offset + 2),
            _ if token.is_any(&["is", "be"]) => return Some(at + offset + 2),
            Word(_) | Bold => {}
            _ => break,
        }
    }
    None
}

/// In `6 × 7 = 42` the claim is 42, and in `42 = 6 × 7` too.
fn result_of_working(tokens: &[Token], first: usize) -> usize {
    let mut result = first;
    for at in first + 1..tokens.len() {
        match (&tokens[at - 1], &tokens[at]) {
            (Number(_), Symbol('(')) | (_, Symbol(',' | ';')) => break,
            (Symbol('='), Number(_)) if !tokens.get(at + 1).is_some_and(is_operator) => result = at,
            (_, word @ Word(_)) if !is_operator(word) => break,
            _ => {}
        }
    }
    result
}

/// Whether another candidate stands beside the one at `at`: in a list, a range, an unfinished sum
/// or an "or".
fn has_rival(tokens: &[Token], at: usize, is_candidate: impl Fn(usize) -> bool) -> bool {
    let is_gap =
        |at: usize| joins(&tokens[at]) || is_operator(&tokens[at]) || tokens[at] == Symbol(')');
    let before = (0..at).rfind(|&at| !is_gap(at) && tokens[at] != Symbol('('));
    let after = (at + 1..tokens.len()).find(|&at| !is_gap(at));
    let alternatives = (at..tokens.len()).skip_while(|&at| !tokens[at].is_any(&["or"]));
    let mut others = before.into_iter().chain(after).chain(alternatives);
    others.any(|other| is_candidate(other) && tokens[other] != tokens[at])
}

/// As in "not B" and "not (B)".
fn is_denied(tokens: &[Token], at: usize) -> bool {
    matches!(&tokens[..at], [.., word, Symbol('(')] | [.., word] if word.is_any(&["not"]))
}

fn joins(token: &Token) -> bool {
    matches!(token, Symbol(',' | ';' | '/' | '|' | '&')) || token.is_any(&["or", "and"])
}

fn is_operator(token: &Token) -> bool {
    matches!(token, Symbol('+' | '-' | '−' | '–' | '×' | '/' | '÷' | '^')) || token.is_any(&["x"])
}

fn letters(span: &[Token]) -> impl Iterator<Item = usize> {
    (0..span.len()).filter(|&at| is_letter(span, at))
}

/// "A" and "I" before a word are English, not options, as is a lowercase letter or "i.e."
fn is_letter(span: &[Token], at: usize) -> bool {
    let Word(word) = span[at] else { return false };
    match (word.as_bytes(), span.get(at + 1)) {
        (b"A" | b"I", Some(next @ Word(_))) => {
            next.is_any(&["is", "because", "since", "as", "which", "or", "and"])
        }
        ([b'a'..=b'j'], _) if span[..at].last() == Some(&Symbol('.')) => false,
        ([b'A'..=b'J'], _) | ([b'a'..=b'j'], None | Some(Symbol(')'))) => true,
        _ => false,
    }
}

/// A claim that is only a number below a hundred, in words.
fn spelled(claim: &[Token]) -> Option<String> {
    const SMALL: &str = "zero one two three four five six seven eight nine ten eleven twelve \
                         thirteen fourteen fifteen sixteen seventeen eighteen nineteen";
    const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
    let place = |list: &str, word: &Token| list.split(' ').position(|name| word.is_any(&[name]));
    let tens = |word| place(TENS, word).map(|place| 20 + 10 * place);
    let value = match claim {
        [word] => place(SMALL, word).or_else(|| tens(word))?,
        [first, unit] | [first, Symbol('-'), unit] => {
            tens(first)? + place(SMALL, unit).filter(|unit| (1..10).contains(unit))?
        }
        _ => return None,
    };
    Some(value.to_string())
}
