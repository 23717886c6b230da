//! Reports and the buyer's state in a browser: `earnest verify --html`, and the dashboard.
//!
//! Both draw a report with `web/report.js`, from the same JSON.

mod page;
mod purchase;
mod routes;

use std::path::Path;

use earnest_evidence::examine::FileReport;
use serde_json::{Value, json};

use self::page::Page;
pub use self::routes::{PATH, router};

/// `report` as one HTML page. `text` is what `file`, which it is about, holds.
pub fn report_page(report: &FileReport, file: &Path, text: &str) -> String {
    // The page goes to others, who need not learn where the file was kept.
    let name = file.file_name().map_or(file, Path::new);
    // With no `<`, nothing in the data can end its element.
    let data = describe(report, Some(name), text).to_string().replace('<', "\\u003c");
    let body = format!(include_str!("web/file.html"), data = data);
    Page::new("Earnest report", &body, include_str!("web/file.js"), "'none'").html
}

/// What `web/report.js` draws.
fn describe(report: &FileReport, file: Option<&Path>, text: &str) -> Value {
    json!({"report": report.to_json(file), "purchase": purchase::describe(text)})
}
