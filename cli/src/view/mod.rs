//! Reports and the buyer's state in a browser: `earnest verify --html`, and the dashboard.
//!
//! Both draw a report with `web/report.js`, from the same JSON.

pub mod dashboard;
mod page;
mod purchase;

use std::path::Path;

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use self::page::Page;
use crate::{commands::Report, files};

/// Writes `report`, which is of `file`, as one HTML file at `page`.
pub fn write_report(report: &Report, file: &Path, page: &Path) -> anyhow::Result<()> {
    let is_input =
        page.canonicalize().is_ok_and(|page| file.canonicalize().is_ok_and(|it| it == page));
    ensure!(!is_input, "--html would replace the file that is being verified");
    // If it cannot be read, the report says so.
    let text = files::text(file).unwrap_or_default();
    // The page goes to others, who need not learn where the file was kept.
    let name = file.file_name().map_or(file, Path::new);
    // With no `<`, nothing in the data can end its element.
    let data = describe(report, Some(name), &text).to_string().replace('<', "\\u003c");
    let body = format!(include_str!("web/file.html"), data = data);
    let Page { html, .. } =
        Page::new("Earnest report", &body, include_str!("web/file.js"), "'none'");
    std::fs::write(page, html).with_context(|| format!("cannot write {}", page.display()))
}

/// What `web/report.js` draws.
fn describe(report: &Report, file: Option<&Path>, text: &str) -> Value {
    json!({"report": report.to_json(file), "purchase": purchase::describe(text)})
}
