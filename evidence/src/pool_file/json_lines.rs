//! Rows that are JSON objects.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::Located;
use super::row::{self, BadRow, Row};
use crate::item::Item;

/// Other fields, such as an id or a note, are the buyer's own.
#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    request: Option<&'a RawValue>,
    answer: Option<&'a RawValue>,
    grader: Option<&'a RawValue>,
    path: Option<String>,
    headers: Option<BTreeMap<String, String>>,
}

pub(super) fn rows(text: &str) -> impl Iterator<Item = Located> {
    let mut lines = serde_json::Deserializer::from_str(text).into_iter::<Line>();
    std::iter::from_fn(move || {
        let offset = lines.byte_offset();
        let line = lines.next()?.map_err(|error| row::syntax("the row", &error));
        Some((offset, line.and_then(item)))
    })
}

fn item(line: Line) -> Result<Item, BadRow> {
    let request = line.request.ok_or(BadRow::Missing("request"))?.get().to_owned();
    // A number keeps its digits, and an object its text.
    let answer = line.answer.ok_or(BadRow::Missing("answer"))?.get();
    let answer = serde_json::from_str(answer).unwrap_or_else(|_| answer.to_owned());
    let grader = line.grader.ok_or(BadRow::Missing("grader"))?.get();
    let grader = match serde_json::from_str::<String>(grader) {
        Ok(name) => row::grader(&name)?,
        Err(_) => serde_json::from_str(grader).map_err(|_| BadRow::Grader(grader.to_owned()))?,
    };
    let headers = line.headers.unwrap_or_default();
    Row { path: line.path, headers, request, answer, grader }.into_item()
}
