//! What was found in one file, for people and for scripts.

use std::{fmt, path::Path};

use earnest_harness::{Blame, Failure};
use serde::Serialize;
use serde_json::{Value, json};

/// The exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Valid = 0,
    Invalid = 1,
    Unreadable = 2,
}

pub struct Report {
    pub verdict: Verdict,
    /// The checks that are known to have passed.
    pub passed: Vec<&'static str>,
    pub failure: Option<Failure>,
    summary: String,
    /// What a valid file shows, as an object.
    facts: Value,
}

impl Report {
    pub fn valid(
        passed: impl IntoIterator<Item = &'static str>,
        summary: String,
        facts: Value,
    ) -> Self {
        Self {
            verdict: Verdict::Valid,
            passed: Vec::from_iter(passed),
            failure: None,
            summary,
            facts,
        }
    }

    pub fn invalid(passed: impl IntoIterator<Item = &'static str>, failure: Failure) -> Self {
        let blame = match failure.blame {
            Blame::Seller => "The seller signed for this, and is to blame.",
            Blame::Presenter => "This proves nothing against the seller.",
        };
        let (passed, summary) = (Vec::from_iter(passed), format!("{failure}. {blame}"));
        Self {
            verdict: Verdict::Invalid,
            passed,
            failure: Some(failure),
            summary,
            facts: Value::Null,
        }
    }

    pub fn unreadable(summary: String) -> Self {
        Self {
            verdict: Verdict::Unreadable,
            passed: Vec::new(),
            failure: None,
            summary,
            facts: Value::Null,
        }
    }

    /// One line, with nothing in it that a terminal would act on.
    pub fn conclusion(&self) -> String {
        let summary = self.summary.replace(char::is_control, " ");
        format!("{}: {summary}", format!("{:?}", self.verdict).to_lowercase())
    }

    pub fn to_json(&self, file: &Path) -> serde_json::Result<String> {
        let checks: Vec<_> =
            self.checks().map(|(name, passed)| json!({"name": name, "passed": passed})).collect();
        let mut object = json!({
            "file": file.to_string_lossy(), "valid": self.verdict == Verdict::Valid, "result": self.verdict,
            "summary": self.summary, "checks": checks, "failure": self.failure,
        });
        for (name, fact) in self.facts.as_object().into_iter().flatten() {
            object[name] = fact.clone();
        }
        serde_json::to_string(&object)
    }

    fn checks(&self) -> impl Iterator<Item = (&'static str, bool)> {
        self.passed
            .iter()
            .map(|&name| (name, true))
            .chain(self.failure.iter().map(|failure| (failure.check, false)))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, passed) in self.checks() {
            writeln!(f, "  {} {name}", if passed { "ok  " } else { "FAIL" })?;
        }
        writeln!(f, "{}", self.conclusion())
    }
}
