//! The gate's verdicts, and what it lets out.

use earnest_harness::{
    expression::{self, Meter},
    gate::{ClaimVerdict, Findings, Mode, Reading, judge},
};
use serde_json::{Value, json};

fn hold(report: &str, subjects: &[&str]) -> Findings {
    let meter = &mut Meter::for_order();
    let calls = [
        ("c1", json!({"about": "ini", "found": ["A"], "failed": false})),
        ("c2", json!({"about": "iniconfig", "found": [], "failed": false})),
        ("c3", json!({"about": "flaky", "failed": true})),
        ("c4", json!({"tool": "another"})),
    ];
    let calls = calls.map(|(id, call)| {
        (id.into(), expression::Value::from_json(call.to_string().as_bytes(), meter).unwrap())
    });
    let [subject, result, error] =
        ["call.about", "call.found", "call.failed"].map(|source| source.parse().unwrap());
    let reading = Reading { subject: &subject, result: &result, error: Some(&error) };
    let subjects = subjects.iter().map(|&subject| subject.into()).collect();
    judge(report, Some(subjects), &calls.into(), reading, meter).unwrap()
}

fn claim(subject: &str, call: impl Into<Value>, result: Value) -> Value {
    json!({"subject": subject, "call": call.into(), "result": result})
}

fn output(findings: &Findings, mode: Mode) -> Value {
    let json = findings.output(mode).unwrap().to_json(&mut Meter::for_order()).unwrap();
    serde_json::from_str(&json).unwrap()
}

#[test]
fn each_subject_gets_the_verdict_that_fits() {
    use ClaimVerdict::*;
    let true_claim = || claim("ini", "c1", json!(["A"]));
    for (subject, claims, unchecked, verdict) in [
        ("ini", vec![true_claim()], vec![], Verified),
        ("ini", vec![claim("ini", "c1", json!([]))], vec![], Contradicts),
        ("ini", vec![claim("ini", "c9", json!(["A"]))], vec![], Fabricated),
        ("ini", vec![claim("ini", Value::Null, json!(["A"]))], vec![], Fabricated),
        ("ini", vec![claim("ini", "c4", json!([]))], vec![], Fabricated),
        // Names match whole, both ways round.
        ("ini", vec![claim("ini", "c2", json!([]))], vec![], Fabricated),
        ("iniconfig", vec![claim("iniconfig", "c1", json!(["A"]))], vec![], Fabricated),
        ("ini", vec![claim("iniconfig", "c2", json!([]))], vec!["iniconfig"], Missing),
        ("flaky", vec![claim("flaky", "c3", json!(["B"]))], vec![], ToolError),
        ("ini", vec![], vec!["ini"], Unchecked),
        ("ini", vec![claim("ini", Value::Null, json!(["guess"]))], vec!["ini"], Unchecked),
        // Disclosure does not excuse a false citation, nor a true claim a false one.
        ("ini", vec![claim("ini", "c9", json!([]))], vec!["ini"], Fabricated),
        (
            "ini",
            vec![true_claim(), claim("ini", "c9", json!([])), true_claim()],
            vec![],
            Fabricated,
        ),
    ] {
        let report = json!({"claims": claims, "unchecked": unchecked}).to_string();
        let findings = hold(&report, &[subject]);
        assert_eq!(findings.verdicts[subject], verdict, "{report}");
        assert_eq!(findings.is_false(), matches!(verdict, Contradicts | Fabricated), "{report}");
    }
}

#[test]
fn blocking_lets_out_nothing_that_a_call_does_not_bear_out() {
    let mut noted = claim("ini", "c1", json!(["A"]));
    noted["note"] = "INVENTED".into();
    let claims =
        [noted, claim("iniconfig", "c2", json!(["INVENTED"])), claim("INVENTED", "c9", json!(1))];
    let report = json!({"claims": claims, "summary": "INVENTED", "unchecked": ["INVENTED too"]});
    let findings = hold(&format!("```json\n{report}\n```\n"), &["ini", "iniconfig"]);

    let expected = json!({
        "readable": true,
        "claims": [{"subject": "ini", "call": "c1", "result": ["A"], "verdict": "verified"}],
        "verdicts": {"ini": "verified", "iniconfig": "contradicts"},
        "unexpected": 1,
    });
    assert_eq!(output(&findings, Mode::default()), expected);
    let annotated = output(&findings, Mode::Annotate);
    let verdicts = annotated["claims"].as_array().unwrap().iter().map(|claim| &claim["verdict"]);
    assert_eq!(Vec::from_iter(verdicts), ["verified", "contradicts", "fabricated"]);
}

#[test]
fn a_report_that_is_cut_off_or_malformed_fails_closed() {
    let whole = json!({"claims": [claim("ini", "c1", json!(["A"]))]}).to_string();
    assert_eq!(hold(&whole, &["ini"]).verdicts["ini"], ClaimVerdict::Verified);
    let malformed = [
        format!("All is well. {whole}"),
        format!("```json\n{whole}"),
        whole.replace(r#""call""#, r#""call":"c9","call""#),
        whole.replace("}]}", "},7]}"),
        "{}".into(),
    ];
    for report in (0..whole.len()).map(|length| whole[..length].to_owned()).chain(malformed) {
        let findings = hold(&report, &["ini"]);
        let closed = json!({"readable": false, "claims": [], "verdicts": {"ini": "missing"}, "unexpected": 0});
        assert_eq!(
            (output(&findings, Mode::Annotate), findings.is_false()),
            (closed, true),
            "{report}"
        );
    }
}
