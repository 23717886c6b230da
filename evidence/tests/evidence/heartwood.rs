use alloy_primitives::hex;
use earnest_evidence::{
    beacon::BeaconError,
    heartwood::{HeartwoodVerdict, Refusal, Report, Unchecked, grade, verify},
    shuffle,
};
use earnest_signed::digest::sha256;
use serde_json::{Value, json};

use crate::{
    beacon::{chained_pulse, quicknet_pulse},
    outside_data,
};

const SIZE: u32 = 20;

fn published(name: &str) -> Option<String> {
    outside_data(&format!("heartwood/{name}"))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn hash(text: &str) -> String {
    hex::encode(sha256(text))
}

#[test]
fn the_published_receipts_give_heartwoods_own_results() {
    let Some(file) = published("expected.json") else { return };
    let receipts: Vec<Value> = serde_json::from_str(&file).unwrap();
    assert_eq!(receipts.len(), 12);
    for expected in receipts {
        let [receipt, pool] = ["file", "pool_file"].map(|f| published(text(&expected[f])).unwrap());
        let report = json!(verify(&receipt, &pool).unwrap());
        for field in ["version", "verdict", "rejected_at"] {
            assert_eq!(report[field], expected[field], "{}", expected["file"]);
        }
        let [peak, wanted] = [&report, &expected].map(|r| r["peak_log10_wealth"].as_f64().unwrap());
        assert!((peak - wanted).abs() < 1e-9);
    }
}

#[test]
fn the_shuffle_matches_heartwoods_vectors() {
    let Some(file) = published("test_vectors.json") else { return };
    let vectors: Value = serde_json::from_str(&file).unwrap();
    let vectors = vectors["selection"].as_array().unwrap();
    assert_eq!(vectors.len(), 3);
    for vector in vectors {
        let randomness = vector["beacon_randomness"].as_str().unwrap_or("None");
        let key = shuffle::key(text(&vector["pool_commitment"]), randomness);
        assert_eq!(hex::encode(key), vector["seed_sha256"]);
        assert_eq!(
            json!(shuffle::order(&key, vector["n"].as_u64().unwrap() as u32)),
            vector["order"]
        );
    }
}

#[test]
fn the_grader_agrees_with_heartwoods_labels() {
    let Some(file) = published("grading.jsonl") else { return };
    assert!(file.lines().count() > 100);
    for line in file.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        assert_eq!(
            grade(text(&case["response"]), text(&case["answer"])),
            case["graded"] == 1,
            "{line}"
        );
    }
}

/// Item `n` asks for twice `n`.
fn pool() -> String {
    let line =
        |n: u32| json!({"id": n, "question": format!("Twice {n}?"), "answer": (2 * n).to_string()});
    (0..SIZE).map(|n| format!("{}\n", line(n))).collect()
}

/// A receipt over [`pool`] with a stake of 1 at p0 0.5: a failure wins 1.5 and a pass 0.5. Each
/// endpoint comes with the suffix of its fields and its grades.
fn receipt(endpoints: &[(&str, &str)], result: Value) -> Value {
    let committed: String =
        (0..SIZE).map(|n| format!("{n}\x1fTwice {n}?\x1f{}\x1e", 2 * n)).collect();
    let (commitment, randomness) = (hash(&committed), hex::encode(chained_pulse().randomness));
    let order = shuffle::order(&shuffle::key(&commitment, &randomness), SIZE);
    let entry = |(at, id): (usize, u32)| {
        let mut entry = json!({"item_id": id, "question_sha256": hash(&format!("Twice {id}?"))});
        for (suffix, grades) in endpoints {
            let graded = u32::from(grades.as_bytes()[at] - b'0');
            let response = format!("Answer: {}", 2 * id + 1 - graded);
            entry[format!("response{suffix}_sha256")] = hash(&response).into();
            entry[format!("response{suffix}")] = response.into();
            entry[format!("graded{suffix}")] = graded.into();
        }
        entry
    };
    json!({
        "version": "heartwood/0.3",
        "pool": {"seed": 1, "difficulty": 0, "commitment": commitment, "size": SIZE, "families": null},
        "beacon": {"chain": "drand-mainnet-default", "round": 1, "randomness": randomness},
        "plan": {"p0": 0.5, "p1": 0.25, "alpha": 0.25, "lambda": 1.0},
        "transcript": Vec::from_iter((0..endpoints[0].1.len()).zip(order).map(entry)),
        "result": result,
    })
}

fn deficit() -> Value {
    let peak = 1.5f64.powi(4).log10();
    let result = json!({"verdict": "EFFORT_DEFICIT", "rejected_at": 4, "peak_log10_wealth": peak, "successes": 1});
    receipt(&[("", "00001")], result)
}

fn check(receipt: &Value) -> Result<Report, Refusal> {
    verify(&receipt.to_string(), &pool())
}

#[test]
fn a_report_says_what_it_cannot_check() {
    let report = json!(check(&deficit()).unwrap());
    assert_eq!((&report["verdict"], &report["rejected_at"]), (&json!("EFFORT_DEFICIT"), &json!(4)));
    assert_eq!(report["unchecked"], json!(["pool_origin", "beacon", "plan", "responses"]));
}

#[test]
fn a_differential_receipt_counts_only_disagreements() {
    let peak = 1.5f64.powi(4).log10();
    let result = json!({"verdict": "B_UNDERPERFORMS_A", "rejected_at": 4, "peak_log10_wealth": peak, "a_wins": 4, "b_wins": 1});
    let mut receipt = receipt(&[("_a", "1101110"), ("_b", "1000001")], result);
    receipt["kind"] = "differential".into();
    assert_eq!(check(&receipt).unwrap_err().check(), "format");

    receipt["endpoints"] = json!({"a": "first", "b": "second"});
    receipt["plan"]["p0"] = 0.9.into();
    let report = check(&receipt).unwrap();
    assert_eq!(report.verdict.to_string(), "B_UNDERPERFORMS_A");
    assert_eq!((report.queries, report.scored, report.rejected_at), (7, 5, Some(4)));

    receipt["transcript"][2]["graded_a"] = 1.into();
    assert_eq!(check(&receipt), Err(Refusal::Grade { position: 3 }));
}

#[test]
fn an_empty_transcript_shows_nothing() {
    let result =
        json!({"verdict": "NO_EVIDENCE_OF_DEFICIT", "rejected_at": null, "peak_log10_wealth": 0});
    assert_eq!(
        check(&receipt(&[("", "")], result)).unwrap().verdict,
        HeartwoodVerdict::NoEvidenceOfDeficit
    );
}

#[test]
fn every_edit_is_refused() {
    let edits = [
        ("/version", json!("heartwood/0.4"), Refusal::UnknownVersion("heartwood/0.4".into())),
        ("/version", json!("heartwood/0.1"), Refusal::Order { position: 1 }),
        ("/result/verdict", json!("NO_EVIDENCE_OF_DEFICIT"), Refusal::Result("verdict")),
        ("/result/rejected_at", json!(3), Refusal::Result("rejected_at")),
        ("/result/peak_log10_wealth", json!(9), Refusal::Result("peak_log10_wealth")),
        ("/result/successes", json!(0), Refusal::Result("successes")),
        ("/plan/p1", json!(0.6), Refusal::Rates),
        ("/plan/alpha", json!(0), Refusal::Rates),
        ("/plan/lambda", json!(1.5), Refusal::Stake),
        ("/pool/size", json!(SIZE - 1), Refusal::OtherPool),
        ("/pool/commitment", json!(hash("")), Refusal::OtherPool),
        ("/beacon/randomness", json!(null), Refusal::NoBeacon),
        ("/beacon/randomness", json!(hash("")), Refusal::Order { position: 1 }),
        ("/transcript/1/item_id", json!(SIZE), Refusal::Order { position: 2 }),
        ("/transcript/1/response", json!("Answer: -1"), Refusal::Hash { position: 2 }),
        ("/transcript/1/question_sha256", json!(hash("")), Refusal::Hash { position: 2 }),
        ("/transcript/4/graded", json!(0), Refusal::Grade { position: 5 }),
    ];
    for (pointer, value, refusal) in edits {
        let mut receipt = deficit();
        *receipt.pointer_mut(pointer).unwrap() = value;
        assert_eq!(check(&receipt), Err(refusal), "{pointer}");
    }
}

#[test]
fn malformed_files_are_refused() {
    let edits = [
        ("/version", json!(null)),
        ("/pool/size", json!(5_000_000)),
        ("/pool/seed", json!("1")),
        ("/pool/difficulty", json!(6)),
        ("/pool/families", json!([])),
        ("/pool/families", json!(["riddles"])),
        ("/transcript/0/response_sha256", json!(null)),
    ];
    for (pointer, value) in edits {
        let mut receipt = deficit();
        *receipt.pointer_mut(pointer).unwrap() = value;
        assert!(matches!(check(&receipt), Err(Refusal::Malformed(_))), "{pointer}");
    }
    let receipt = deficit().to_string();
    for (from, to) in [(r#""id":2,"#, r#""id":9,"#), ("Twice 2?", r"\u001f"), ("Twice 2?", "\"")] {
        let refusal = verify(&receipt, &pool().replace(from, to));
        assert!(matches!(refusal, Err(Refusal::PoolFile { line: 3, .. })), "{refusal:?}");
    }
    assert_eq!(verify(&receipt, &pool().replace("Twice 2?", "Once 4?")), Err(Refusal::OtherPool));
}

#[test]
fn only_drands_own_pulse_confirms_the_beacon() {
    let mut report = check(&deficit()).unwrap();
    let wrong_round = BeaconError::Round { expected: 1, got: 1000 };
    assert_eq!(report.confirm_beacon(&quicknet_pulse()), Err(wrong_round.into()));

    let mut invented = report.clone();
    invented.beacon.randomness = Some(hash(""));
    assert_eq!(invented.confirm_beacon(&chained_pulse()), Err(Refusal::OtherRandomness));

    assert!(report.unchecked.contains(&Unchecked::Beacon));
    report.confirm_beacon(&chained_pulse()).unwrap();
    assert_eq!(report.unchecked, [Unchecked::PoolOrigin, Unchecked::Plan, Unchecked::Responses]);
}
