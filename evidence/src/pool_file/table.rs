//! Rows of a table, as spreadsheets save it.

use std::collections::HashMap;

use csv::{ReaderBuilder, StringRecord, Trim};
use earnest_llm::{Api, Prompt};

use super::Located;
use super::row::{self, BadRow, Row};
use crate::grader::Grader;
use crate::item::Item;

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];

/// How many rows of titles and notes may stand above the header.
const TITLE_ROWS: usize = 20;

struct Header {
    /// The first column of each name.
    columns: HashMap<String, usize>,
    width: usize,
    separator: u8,
}

/// The rows below the header, or nothing if no separator yields a header.
pub(super) fn rows(text: &str) -> Option<impl Iterator<Item = Located>> {
    let (header, records) = SEPARATORS.into_iter().find_map(|separator| {
        let mut reader = ReaderBuilder::new();
        reader.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
        // A flexible reader of valid text in memory has no way to fail.
        let mut records = reader.from_reader(text.as_bytes()).into_records().flatten();
        let header =
            records.by_ref().take(TITLE_ROWS + 1).find_map(|it| Header::new(&it, separator));
        Some((header?, records))
    })?;
    Some(records.filter(|record| record.iter().any(|cell| !cell.is_empty())).map(move |record| {
        (record.position().map_or(0, |position| position.byte() as usize), header.item(&record))
    }))
}

impl Header {
    fn new(record: &StringRecord, separator: u8) -> Option<Self> {
        let mut columns = HashMap::new();
        for (at, name) in record.iter().enumerate() {
            columns.entry(row::plain_name(name)).or_insert(at);
        }
        let has = |name: &str| columns.contains_key(name);
        (has("answer") && has("grader") && (has("request") || has("prompt"))).then_some(Self {
            columns,
            width: record.len(),
            separator,
        })
    }

    fn item(&self, record: &StringRecord) -> Result<Item, BadRow> {
        if record.iter().skip(self.width).any(|cell| !cell.is_empty()) {
            return Err(BadRow::ExtraCells);
        }
        let cell = |name: &'static str| {
            let cell = self.columns.get(name).and_then(|&at| record.get(at));
            cell.filter(|cell| !cell.is_empty()).ok_or(BadRow::Missing(name))
        };

        let path = cell("path").ok();
        let request = match (cell("request"), cell("prompt")) {
            (Err(_), Ok(text)) => {
                let (model, system) = (cell("model")?, cell("system").ok());
                let api = path.and_then(Api::of_path).unwrap_or_default();
                Prompt { model, system, text, limit: None }.body(api).to_string()
            }
            (Err(_), missing) if !self.columns.contains_key("request") => missing?.into(),
            (request, _) => request?.to_owned(),
        };
        let headers = serde_json::from_str(cell("headers").unwrap_or("{}"))
            .map_err(|error| row::syntax("the headers", &error))?;
        let (answer, grader) = (cell("answer")?.to_owned(), row::grader(cell("grader")?)?);
        if grader == Grader::Number && self.is_ambiguous(&answer) {
            return Err(BadRow::Ambiguous(answer));
        }
        Row { path: path.map(str::to_owned), headers, request, answer, grader }.into_item()
    }

    /// Much of the world writes 1,234 for a decimal. Where it does, spreadsheets separate cells
    /// with something other than a comma, and 1.234 may be a whole number.
    fn is_ambiguous(&self, number: &str) -> bool {
        let marks: &[char] = if self.separator == b',' { &[','] } else { &[',', '.'] };
        let number = number.trim_matches(|c: char| !c.is_ascii_digit());
        let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
        number.split_once(marks).is_some_and(|(head, tail)| {
            let is_below_one = head == "0" && number.contains('.');
            head.len() <= 3
                && tail.len() == 3
                && is_digits(head)
                && is_digits(tail)
                && !is_below_one
        })
    }
}
