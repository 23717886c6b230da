//! Turns one row of either format into an item.

use std::collections::BTreeMap;

use earnest_llm::{Api, Call, NotSelfContained, headers::CREDENTIALS};
use earnest_signed::B256;

use crate::grader::{BadAnswer, Grader};
use crate::item::Item;

/// Why a row is not an item.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadRow {
    /// The text is in another encoding.
    #[error("the text is not UTF-8; save the file as UTF-8")]
    Encoding,
    /// The row, or a cell that holds JSON, does not parse.
    #[error("{0}")]
    Syntax(String),
    /// A required field is absent or blank.
    #[error("the row has no {0:?}")]
    Missing(&'static str),
    /// The row has cells beyond the header's, as when a separator in a cell is not quoted.
    #[error("the row has more cells than the header; quote any cell that holds a separator")]
    ExtraCells,
    /// The grader is not built in.
    #[error("the grader {0:?} is not one of number, word, choice, json_field:PATH and tool_call")]
    Grader(String),
    /// The answer does not suit the grader.
    #[error(transparent)]
    Answer(#[from] BadAnswer),
    /// A spreadsheet's number that has two readings.
    #[error("the answer {0:?} may be whole or a decimal; write it as 1234, or as 1.2340")]
    Ambiguous(String),
    /// The row holds an API key.
    #[error("the header {0:?} would show your key to the seller; remove it")]
    Credential(String),
    /// A ruling could not count the request.
    #[error(transparent)]
    Request(#[from] NotSelfContained),
}

pub(super) struct Row {
    pub(super) path: Option<String>,
    pub(super) headers: BTreeMap<String, String>,
    pub(super) request: String,
    pub(super) answer: String,
    pub(super) grader: Grader,
}

impl Row {
    pub(super) fn into_item(self) -> Result<Item, BadRow> {
        let Self { path, headers, request, answer, grader } = self;
        grader.check(&answer)?;

        let mut call = Call::post(path.unwrap_or_else(|| Api::default().path().into()), request);
        for (name, value) in headers {
            let name = name.to_ascii_lowercase();
            // An item's headers are sent to the seller, so none may hold a key.
            if CREDENTIALS.contains(&name.as_str()) {
                return Err(BadRow::Credential(name));
            }
            if name != "content-type" {
                call.headers.insert(name, value);
            }
        }

        let (model, call) = (call.ask()?.1.model, call.reporting_usage()?);
        let item = Item { call, answer, grader, salt: B256::new(rand::random()) };
        item.self_contained(&model)?;
        Ok(item)
    }
}

/// Reads a grader's name, such as `Tool call` or `json_field:order.total`.
pub(super) fn grader(text: &str) -> Result<Grader, BadRow> {
    let (name, path) = text.split_once(':').unwrap_or((text, ""));
    Ok(match (&*plain_name(name), path.trim()) {
        ("number", "") => Grader::Number,
        ("word", "") => Grader::Word,
        ("choice", "") => Grader::Choice,
        ("tool_call", "") => Grader::ToolCall,
        ("json_field", path) if !path.is_empty() => Grader::JsonField(path.to_owned()),
        _ => return Err(BadRow::Grader(text.to_owned())),
    })
}

/// A name as a person typed it, in snake case.
pub(super) fn plain_name(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '-'], "_")
}

/// Drops the parser's position, which counts from the row or cell and not from the file.
pub(super) fn syntax(what: &str, error: &serde_json::Error) -> BadRow {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    BadRow::Syntax(format!("cannot read {what}: {cause}"))
}
