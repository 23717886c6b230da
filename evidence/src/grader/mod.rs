//! Graders decide whether a reply gives an item's answer.
//!
//! Rulings rest on them, so they are deterministic, run in linear time and use no floats. Each
//! finds the one answer that a reply commits to, and only then compares it with the truth: a reply
//! that offers several candidates commits to none.

mod claim;
mod json;
#[cfg(test)]
mod tests;
mod token;

use earnest_llm::Completion;
use serde::{Deserialize, Serialize};

use self::token::Token;

/// The longest expected answer, and the longest field path, in bytes.
pub const MAX_ANSWER: usize = 4096;

/// How a reply is compared with the expected answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grader {
    /// A decimal number, compared exactly.
    Number,
    /// A word or short phrase, in any case.
    Word,
    /// One of the letters A to J.
    Choice,
    /// The value at this dotted path, such as `order.lines.0.sku`, in the reply's JSON.
    JsonField(String),
    /// One tool call. The answer is the tool's name, or `{"name": …, "arguments": {…}}`.
    ToolCall,
}

/// An expected answer that no reply could match.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadAnswer {
    /// The answer is blank.
    #[error("the answer is empty")]
    Empty,
    /// The answer or the field path is longer than [`MAX_ANSWER`].
    #[error("the answer or its field path is longer than {MAX_ANSWER} bytes")]
    TooLong,
    /// The answer is not of the grader's kind.
    #[error("the answer {answer:?} is not {expected}")]
    WrongKind {
        /// The answer as given.
        answer: String,
        /// What the grader compares.
        expected: &'static str,
    },
}

impl Grader {
    /// Whether `reply` gives `answer`. Hidden reasoning is never read.
    pub fn passes(&self, answer: &str, reply: &Completion) -> bool {
        if self.check(answer).is_err() {
            return false;
        }
        let text = after_thinking(&reply.text);
        match self {
            Self::Number => claim::number(&token::split(text)) == number(answer),
            Self::Word => claim::is_phrase(&token::split(text), &phrase(answer)),
            Self::Choice => claim::letter(&token::split(text)) == letter(answer),
            Self::JsonField(path) => json::field_is(text, path, answer),
            Self::ToolCall => match (&reply.tool_calls[..], json::ExpectedCall::parse(answer)) {
                ([call], Some(expected)) => expected.is(&call.name, &call.arguments),
                _ => false,
            },
        }
    }

    /// Checks that `answer` is something this grader can find in a reply.
    pub fn check(&self, answer: &str) -> Result<(), BadAnswer> {
        if answer.len() > MAX_ANSWER || matches!(self, Self::JsonField(p) if p.len() > MAX_ANSWER) {
            return Err(BadAnswer::TooLong);
        }
        if answer.trim().is_empty() {
            return Err(BadAnswer::Empty);
        }
        let expected = match self {
            Self::Number if number(answer).is_none() => "a number such as 42 or -1234.5",
            Self::Word if !claim::is_phrase(&token::split(answer), &phrase(answer)) => {
                "a word or a phrase on one line"
            }
            Self::Choice if letter(answer).is_none() => "a letter from A to J",
            Self::ToolCall if json::ExpectedCall::parse(answer).is_none() => {
                "a tool's name, or an object with its name and arguments"
            }
            _ => return Ok(()),
        };
        Err(BadAnswer::WrongKind { answer: answer.to_owned(), expected })
    }
}

/// Open models write their reasoning into the text, between `think` tags.
fn after_thinking(text: &str) -> &str {
    let rest = text.rsplit_once("</think>").map_or(text, |(_, rest)| rest);
    rest.split_once("<think>").map_or(rest, |(before, _)| before)
}

fn number(text: &str) -> Option<String> {
    match &token::split(text.trim())[..] {
        [Token::Number(number)] | [Token::Number(number), Token::Symbol('%')] => {
            Some(number.clone())
        }
        _ => None,
    }
}

fn letter(text: &str) -> Option<char> {
    match text.trim().trim_matches(['(', ')']).to_ascii_uppercase().as_bytes() {
        [letter @ b'A'..=b'J'] => Some(char::from(*letter)),
        _ => None,
    }
}

fn phrase(text: &str) -> Vec<Token<'_>> {
    let mut tokens = token::split(text.trim());
    tokens.pop_if(|last| *last == Token::Stop);
    tokens
}
