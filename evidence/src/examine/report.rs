//! What was found in one file, for people and for scripts.

use std::{fmt, path::Path};

use earnest_harness::{Blame, Failure};
use serde::Serialize;
use serde_json::{Value, json};

use crate::dispute::Refusal;

/// The verdict on a file. Its number is the exit status of `earnest verify`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Validity {
    /// Every check passed.
    Valid = 0,
    /// A check failed.
    Invalid = 1,
    /// It could not be checked.
    Unreadable = 2,
}

/// A failed check of any kind of file. Only one of a purchase's can blame the seller.
#[derive(Clone, Debug, Serialize)]
pub struct FailedCheck {
    /// The check's name.
    pub check: &'static str,
    /// The node of a graph at which it failed.
    pub node: Option<String>,
    /// Whose fault it is.
    pub blame: Blame,
    /// What was wrong.
    pub detail: String,
}

/// What was found in one file. It displays as a line for each check, and the conclusion.
pub struct FileReport {
    /// The verdict.
    pub verdict: Validity,
    /// The checks that are known to have passed.
    pub passed: Vec<&'static str>,
    /// The check that failed.
    pub failure: Option<FailedCheck>,
    summary: String,
    /// What a valid file shows, as an object.
    facts: Value,
    /// What a valid file cannot show.
    caveats: Vec<String>,
}

impl FileReport {
    pub(super) fn valid(
        passed: impl IntoIterator<Item = &'static str>,
        summary: String,
        facts: Value,
    ) -> Self {
        Self { passed: Vec::from_iter(passed), facts, ..Self::new(Validity::Valid, summary) }
    }

    pub(super) fn invalid(
        passed: impl IntoIterator<Item = &'static str>,
        failure: Failure,
    ) -> Self {
        let blame = failure.blame();
        let report = Self::new(Validity::Invalid, format!("{failure}. {}", meaning(blame)));
        let Failure { check, node, detail } = failure;
        let failure = Some(FailedCheck { check: check.name(), node, blame, detail });
        Self { passed: Vec::from_iter(passed), failure, ..report }
    }

    /// An invalid file in which there is no seller to blame.
    pub(super) fn refused(check: &'static str, detail: impl fmt::Display) -> Self {
        let report = Self::new(Validity::Invalid, format!("the {check} check failed: {detail}"));
        let (blame, detail) = (Blame::Presenter, detail.to_string());
        Self { failure: Some(FailedCheck { check, node: None, blame, detail }), ..report }
    }

    /// A bundle that does not show what it claims, and so says nothing against its seller.
    pub(super) fn unproven(refusal: &Refusal) -> Self {
        let report = Self::refused(refusal.check(), refusal);
        Self { summary: format!("{}. {}", report.summary, meaning(Blame::Presenter)), ..report }
    }

    /// A file that could not be checked, and why.
    pub fn unreadable(summary: String) -> Self {
        Self::new(Validity::Unreadable, summary)
    }

    pub(super) fn with_caveats(self, caveats: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { caveats: caveats.into_iter().map(|caveat| caveat.to_string()).collect(), ..self }
    }

    /// One line, with nothing in it that a terminal would act on.
    pub fn conclusion(&self) -> String {
        let summary = self.summary.replace(char::is_control, " ");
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
            "valid": self.verdict == Validity::Valid, "result": self.verdict,
            "summary": self.summary, "checks": checks, "failure": self.failure, "caveats": self.caveats,
        });
        let parts = named.iter().chain([&found, &self.facts]).filter_map(Value::as_object);
        parts.flat_map(Clone::clone).collect()
    }

    fn new(verdict: Validity, summary: String) -> Self {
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

impl fmt::Display for FileReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, passed) in self.checks() {
            writeln!(f, "  {} {name}", if passed { "ok  " } else { "FAIL" })?;
        }
        self.caveats.iter().try_for_each(|caveat| writeln!(f, "  ?    {caveat}"))?;
        writeln!(f, "{}", self.conclusion())
    }
}

fn meaning(blame: Blame) -> &'static str {
    match blame {
        Blame::Seller => "The seller signed for this, and is to blame.",
        Blame::Presenter => "This proves nothing against the seller.",
    }
}
