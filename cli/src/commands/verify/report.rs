//! What was found in one file, for people and for scripts.

use std::{fmt, path::Path};

use earnest_harness::{Blame, Failure};
use serde::Serialize;
use serde_json::{Value, json};

use crate::commands::terminal::one_line;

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
    /// What a valid file cannot show.
    caveats: Vec<String>,
}

impl Report {
    pub fn valid(
        passed: impl IntoIterator<Item = &'static str>,
        summary: String,
        facts: Value,
    ) -> Self {
        Self { passed: Vec::from_iter(passed), facts, ..Self::new(Verdict::Valid, summary) }
    }

    pub fn invalid(passed: impl IntoIterator<Item = &'static str>, failure: Failure) -> Self {
        let blame = match failure.blame {
            Blame::Seller => "The seller signed for this, and is to blame.",
            Blame::Presenter => "This proves nothing against the seller.",
        };
        let report = Self::new(Verdict::Invalid, format!("{failure}. {blame}"));
        Self { passed: Vec::from_iter(passed), failure: Some(failure), ..report }
    }

    /// An invalid file in which there is no seller to blame.
    pub fn refused(check: &'static str, detail: impl fmt::Display) -> Self {
        let failure = Failure { blame: Blame::Presenter, ..Failure::new(check, detail) };
        let report = Self::new(Verdict::Invalid, failure.to_string());
        Self { failure: Some(failure), ..report }
    }

    pub fn unreadable(summary: String) -> Self {
        Self::new(Verdict::Unreadable, summary)
    }

    pub fn with_caveats(self, caveats: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { caveats: caveats.into_iter().map(|caveat| caveat.to_string()).collect(), ..self }
    }

    /// One line, with nothing in it that a terminal would act on.
    pub fn conclusion(&self) -> String {
        let summary = one_line(&self.summary);
        format!("{}: {summary}", format!("{:?}", self.verdict).to_lowercase())
    }

    /// What a valid receipt bought: a model's visible text, or else the response's body.
    pub fn answer(&self) -> Option<&str> {
        self.facts["text"].as_str()
    }

    /// An object, which names the `file` if there is one.
    pub fn to_json(&self, file: Option<&Path>) -> Value {
        let checks: Vec<_> =
            self.checks().map(|(name, passed)| json!({"name": name, "passed": passed})).collect();
        let named = file.map(|file| json!({"file": file.to_string_lossy()}));
        let found = json!({
            "valid": self.verdict == Verdict::Valid, "result": self.verdict,
            "summary": self.summary, "checks": checks, "failure": self.failure, "caveats": self.caveats,
        });
        let parts = named.iter().chain([&found, &self.facts]).filter_map(Value::as_object);
        parts.flat_map(Clone::clone).collect()
    }

    fn new(verdict: Verdict, summary: String) -> Self {
        let (passed, failure, facts, caveats) = Default::default();
        Self { verdict, passed, failure, summary, facts, caveats }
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
        self.caveats.iter().try_for_each(|caveat| writeln!(f, "  ?    {caveat}"))?;
        writeln!(f, "{}", self.conclusion())
    }
}
