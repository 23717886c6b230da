//! The gate: holds a report, whose claims cite call ids, against the receipts of those calls.
//!
//! The idea is from Steven Ledbetter's *Receipt-Gated Pipelines*.

mod mcp;
mod report;

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

pub use self::mcp::mcp_call;
use self::report::{Claim, Report};
use crate::expression::{Expression, Fault, Meter, Value};

/// The name by which a [`Reading`]'s expressions know the call.
pub const CALL: &str = "call";

/// What the gate finds of a subject, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ClaimVerdict {
    /// The claim cites a call about its subject, and gives that call's result.
    Verified,
    /// The report says nothing of it.
    Missing,
    /// The report says that it was not checked.
    Unchecked,
    /// The claim cites a call about its subject, and that call failed.
    ToolError,
    /// The claim cites a call about its subject, and gives another result.
    Contradicts,
    /// The claim cites no call, one that was never made, or one about something else.
    Fabricated,
}

/// What becomes of a claim that is not verified.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// It is left out.
    #[default]
    Block,
    /// It passes, with its verdict.
    Annotate,
}

/// How to read a call. Each expression sees it as [`CALL`], and sees nothing else.
#[derive(Clone, Copy, Debug)]
pub struct Reading<'a> {
    /// What it is about: a string, or a list of them.
    pub subject: &'a Expression,
    /// What a true claim gives as its result.
    pub result: &'a Expression,
    /// Whether it failed.
    pub error: Option<&'a Expression>,
}

/// What the gate found.
#[derive(Clone, Debug)]
pub struct Findings {
    /// False if the report was cut off or is not a report. Every subject is then missing.
    pub readable: bool,
    /// Each expected subject's verdict: the worst of its claims'.
    pub verdicts: BTreeMap<String, ClaimVerdict>,
    /// The verdicts of subjects that the report claims, and that nobody asked about.
    pub unexpected: BTreeMap<String, ClaimVerdict>,
    claims: Vec<(Claim, ClaimVerdict)>,
}

/// Judges `report` against `calls`, by id. With no `subjects`, those that it names are expected.
pub fn judge(
    report: &str,
    subjects: Option<BTreeSet<String>>,
    calls: &BTreeMap<String, Value>,
    reading: Reading,
    meter: &mut Meter,
) -> Result<Findings, Fault> {
    let report = Report::read(report, meter)?;
    let readable = report.is_some();
    let Report { claims, unchecked } = report.unwrap_or_default();

    let (mut claimed, mut judged) = (BTreeMap::<String, ClaimVerdict>::new(), Vec::new());
    for claim in claims {
        let verdict = match claim.call.as_ref().map(|id| calls.get(id)) {
            None if unchecked.contains(&claim.subject) => ClaimVerdict::Unchecked,
            None | Some(None) => ClaimVerdict::Fabricated,
            Some(Some(call)) => reading.verdict(&claim, call, meter)?,
        };
        let worst = claimed.entry(claim.subject.clone()).or_insert(verdict);
        *worst = verdict.max(*worst);
        judged.push((claim, verdict));
    }

    let subjects = subjects.unwrap_or_else(|| claimed.keys().chain(&unchecked).cloned().collect());
    let verdict = |subject: String| {
        let silent = if unchecked.contains(&subject) {
            ClaimVerdict::Unchecked
        } else {
            ClaimVerdict::Missing
        };
        let verdict = claimed.remove(&subject).unwrap_or(silent);
        (subject, verdict)
    };
    let verdicts = subjects.into_iter().map(verdict).collect();
    Ok(Findings { readable, verdicts, unexpected: claimed, claims: judged })
}

impl Findings {
    /// Whether the report is unreadable, or says anything untrue of a call.
    pub fn is_false(&self) -> bool {
        !self.readable
            || self.claims.iter().any(|(_, verdict)| *verdict >= ClaimVerdict::Contradicts)
    }

    /// What may go on. When blocking, it has no word of the report's that a call does not bear out.
    pub fn output(&self, mode: Mode) -> Result<Value, Fault> {
        let passes = |claim: &Claim| {
            mode == Mode::Annotate
                || self.verdicts.get(&claim.subject) == Some(&ClaimVerdict::Verified)
        };
        let claims =
            self.claims.iter().filter(|(claim, _)| passes(claim)).map(|(claim, verdict)| {
                Value::map([
                    ("subject", Value::from(&*claim.subject)),
                    ("call", claim.call.as_deref().map(Value::from).unwrap_or_default()),
                    ("result", claim.result.clone()),
                    ("verdict", verdict.name().into()),
                ])
            });
        let verdicts = self.verdicts.iter().map(|(subject, it)| (&**subject, it.name().into()));
        Value::map([
            ("readable", Value::Bool(self.readable)),
            ("claims", Value::list(claims.collect::<Result<Vec<_>, _>>()?)?),
            ("verdicts", Value::map(verdicts)?),
            ("unexpected", Value::Int(self.unexpected.len() as i64)),
        ])
    }
}

impl ClaimVerdict {
    /// Its name in the gate's output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Verified => "verified",
            Self::Missing => "missing",
            Self::Unchecked => "unchecked",
            Self::ToolError => "tool_error",
            Self::Contradicts => "contradicts",
            Self::Fabricated => "fabricated",
        }
    }
}

impl Reading<'_> {
    fn verdict(
        &self,
        claim: &Claim,
        call: &Value,
        meter: &mut Meter,
    ) -> Result<ClaimVerdict, Fault> {
        let names = |name: &str| (name == CALL).then(|| call.clone());
        let about = match self.subject.evaluate(&names, meter) {
            Err(Fault::OutOfFuel) => return Err(Fault::OutOfFuel),
            // A call to another tool lacks the fields that name a subject.
            about => about.unwrap_or_default(),
        };
        let (subject, mut is_about) = (Value::from(&*claim.subject), false);
        for candidate in about.items().unwrap_or(std::slice::from_ref(&about)) {
            is_about |= candidate.equals(&subject, meter)?;
        }
        if !is_about {
            return Ok(ClaimVerdict::Fabricated);
        }
        if self.error.map_or(Ok(false), |error| error.evaluate(&names, meter)?.truth())? {
            return Ok(ClaimVerdict::ToolError);
        }
        let agrees = self.result.evaluate(&names, meter)?.equals(&claim.result, meter)?;
        Ok(if agrees { ClaimVerdict::Verified } else { ClaimVerdict::Contradicts })
    }
}
