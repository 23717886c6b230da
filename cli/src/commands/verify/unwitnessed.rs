//! Audits that no notary witnessed: Heartwood's receipts, and the bundles of `earnest audit`.

use anyhow::ensure;
use earnest_direct::Drand;
use earnest_evidence::{
    beacon::{Chain, Pulse},
    direct::{self, Record},
    heartwood::{self, Refusal},
    trust::Trust,
};
use earnest_service::unix_time;
use serde_json::json;
use url::Url;

use super::Report;

/// Checks the bundle of a direct audit, under the trust file's beacon or else drand's quicknet.
pub fn audit(record: &Record, trust: Option<&Trust>) -> Report {
    let chain = trust.map_or_else(Chain::quicknet, |trust| trust.beacon.clone());
    let result = match record.check(&chain) {
        Ok(result) => result,
        Err(refusal) => return Report::refused(refusal.check(), refusal),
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
    Report::valid(direct::CHECKS, summary, facts).with_caveats(caveats)
}

/// Checks one of Heartwood's receipts. Given a drand endpoint, it confirms the randomness there.
pub async fn heartwood(receipt: &str, pool: &str, drand: Option<&Url>) -> Report {
    let mut checked = heartwood::verify(receipt, pool);
    if let (Ok(report), Some(drand)) = (&mut checked, drand) {
        match pulse(drand, report.beacon.round).await.map(|pulse| report.confirm_beacon(&pulse)) {
            Ok(Ok(())) => {}
            Ok(Err(refusal)) => checked = Err(refusal),
            Err(error) => return Report::unreadable(format!("cannot confirm the round: {error}")),
        }
    }
    match checked {
        Ok(report) => accepted(&report),
        Err(refusal @ (Refusal::TooLong | Refusal::Malformed(_) | Refusal::PoolFile { .. })) => {
            Report::unreadable(refusal.to_string())
        }
        Err(refusal) => Report::refused(refusal.check(), refusal),
    }
}

async fn pulse(drand: &Url, round: u64) -> anyhow::Result<Pulse> {
    let chain = Chain::default_chain();
    ensure!(chain.round_time(round) <= unix_time(), "round {round} is not due yet");
    Ok(Drand::new(drand, chain)?.pulse(round).await?)
}

fn accepted(report: &heartwood::Report) -> Report {
    let heartwood::Report { verdict, successes, scored, .. } = report;
    let at = report.rejected_at.map(|at| format!(" at query {at}")).unwrap_or_default();
    let summary = format!("{verdict}{at}: {successes} of {scored} scored queries passed");
    let mut facts = json!(report);
    // The report lists the checks in its own form.
    facts.as_object_mut().and_then(|facts| facts.shift_remove("checks"));
    Report::valid(report.checks.iter().copied(), summary, facts).with_caveats(&report.unchecked)
}
