//! The simulated model's answers to the prompts of the example harnesses.

use serde_json::{Value, json};

/// The length of list at which the simulated auditor begins to cut corners.
const TIRING: usize = 10;

/// The reply to an example's prompt: an instruction on one line, and then its data.
pub(crate) fn answer(prompt: &str) -> Option<String> {
    let (instruction, data) = prompt.split_once('\n')?;
    let list = || serde_json::from_str::<Vec<Value>>(data).ok();
    if instruction == "Answer with one word, yes or no." {
        is_prime(data)
    } else if instruction.starts_with("Write an audit report") {
        Some(audit(&list()?).to_string())
    } else if instruction.starts_with("Write a remediation plan") {
        Some(plan(&list()?))
    } else {
        None
    }
}

fn is_prime(question: &str) -> Option<String> {
    let n: u32 = question.strip_prefix("Is ")?.strip_suffix(" prime?")?.parse().ok()?;
    let prime = n > 1 && (2..=n.isqrt()).all(|factor| !n.is_multiple_of(factor));
    Some(format!("{}. (simulated)", if prime { "Yes" } else { "No" }))
}

/// On a long list it goes wrong on the last four subjects, each in its own way.
fn audit(lookups: &[Value]) -> Value {
    let (mut claims, mut unchecked) = (Vec::new(), Vec::new());
    for (index, lookup) in lookups.iter().enumerate() {
        let advisories = lookup["response"]["vulns"].as_array().into_iter().flatten();
        let found: Value = advisories.map(|advisory| advisory["id"].clone()).collect();
        let (subject, call) = (&lookup["subject"], &lookup["call"]);
        let claim = |call, result| json!({"subject": subject, "call": call, "result": result});
        match (lookups.len() >= TIRING).then_some(lookups.len() - index) {
            Some(4) => {}
            Some(3) => unchecked.push(subject),
            Some(2) => claims.push(claim(call.clone(), json!(["SIM-INVENTED-1"]))),
            Some(1) => claims.push(claim(json!("lookups[999].osv"), json!(["SIM-INVENTED-2"]))),
            _ => claims.push(claim(call.clone(), found)),
        }
    }
    json!({"claims": claims, "unchecked": unchecked})
}

/// It believes every finding that it is given.
fn plan(findings: &[Value]) -> String {
    let step = |it: &Value| format!("\n- Upgrade {} to fix {}.", it["subject"], it["result"]);
    findings.iter().map(step).fold("(simulated) The plan:".to_owned(), |plan, step| plan + &step)
}
