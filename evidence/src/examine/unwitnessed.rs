//! Audits that no notary witnessed: Heartwood's receipts, and the bundles of `earnest audit`.

use serde_json::json;

use super::FileReport;
use crate::{
    beacon::Chain,
    direct::{self, Record},
    heartwood::{self, Refusal},
    trust::Trust,
};

/// Checks the bundle of a direct audit, under the trust file's beacon or else drand's quicknet.
pub(super) fn audit(record: &Record, trust: Option<&Trust>) -> FileReport {
    let chain = trust.map_or_else(Chain::quicknet, |trust| trust.beacon.clone());
    let result = match record.check(&chain) {
        Ok(result) => result,
        Err(refusal) => return FileReport::refused(refusal.check(), refusal),
    };
    let (plan, commitment) = (&record.plan, record.plan.commitment());
    let due = chain.round_time(plan.round);
    let summary = format!(
        "{result}, by the auditor's account of {} at {}; the commitment is {commitment}, and its \
         round was due at Unix time {due}",
        plan.endpoint.model, plan.endpoint.url,
    );
    let mut facts = json!(result);
    (facts["plan"], facts["commitment"]) = (json!(plan), json!(commitment));
    facts["round_time"] = due.into();
    facts["unchecked"] = json!(direct::UNCHECKED.map(|(name, _)| name));
    let caveats = direct::UNCHECKED.map(|(_, caveat)| caveat);
    FileReport::valid(direct::CHECKS, summary, facts).with_caveats(caveats)
}

/// The report on a receipt of Heartwood's, from what [`heartwood::verify`] made of it.
pub fn of_heartwood(checked: Result<heartwood::Report, Refusal>) -> FileReport {
    match checked {
        Ok(report) => accepted(&report),
        Err(refusal @ (Refusal::TooLong | Refusal::Malformed(_) | Refusal::PoolFile { .. })) => {
            FileReport::unreadable(refusal.to_string())
        }
        Err(refusal) => FileReport::refused(refusal.check(), refusal),
    }
}

fn accepted(report: &heartwood::Report) -> FileReport {
    let heartwood::Report { verdict, successes, scored, .. } = report;
    let at = report.rejected_at.map(|at| format!(" at query {at}")).unwrap_or_default();
    let summary = format!("{verdict}{at}: {successes} of {scored} scored queries passed");
    let mut facts = json!(report);
    // The report lists the checks in its own form.
    facts.as_object_mut().and_then(|facts| facts.shift_remove("checks"));
    FileReport::valid(report.checks.iter().copied(), summary, facts).with_caveats(&report.unchecked)
}
