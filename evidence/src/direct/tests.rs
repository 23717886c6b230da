use blst::min_sig::SecretKey;
use earnest_llm::Call;
use serde_json::json;

use super::*;
use crate::{grader::Grader, item::Item, pool::Pool};

const ROUND: u64 = 7;

fn beacon() -> (Chain, Pulse) {
    let key = SecretKey::key_gen(&[1; 32], &[]).unwrap();
    let mut chain = Chain { public_key: key.sk_to_pk().compress().into(), ..Chain::quicknet() };
    chain.hash = chain.computed_hash();
    let signature = key.sign(&chain.scheme.message(ROUND, &[]), chain.scheme.domain_tag(), &[]);
    (chain, Pulse::new(ROUND, signature.compress().into(), Vec::new()))
}

fn reply(item: &Item, grade: u8) -> RecordedReply {
    let text = format!("Answer: {}", if grade == b'1' { &item.answer } else { "-1" });
    let reason = if grade == b'r' { "content_filter" } else { "stop" };
    let body = json!({"choices": [{"message": {"content": text}, "finish_reason": reason}]});
    RecordedReply { streamed: false, body: body.to_string() }
}

/// An audit in which the endpoint, and any reference, pass at each `1`, fail at each `0`, and are
/// refused by a filter at each `r`.
fn audit(grades: &str, reference: Option<&str>) -> Record {
    let item = |n: u8| Item {
        call: Call::post("/v1/chat/completions", format!("{n}")),
        answer: n.to_string(),
        grader: Grader::Number,
        salt: B256::repeat_byte(n),
    };
    let (pool, (chain, pulse)) = (Pool::new((0..64).map(item).collect()).unwrap(), beacon());
    let endpoint = |url: &str| Endpoint { url: url.into(), model: "m".into() };
    let (p0, p1) = if reference.is_some() { EVEN_RATES } else { (900_000, 400_000) };
    let plan = Plan {
        endpoint: endpoint("a"),
        reference: reference.map(|_| endpoint("b")),
        pool_root: pool.root(),
        pool_size: pool.len(),
        items: grades.len() as u32,
        p0,
        p1,
        odds: 100,
        beacon: chain.hash,
        round: ROUND,
    };
    let mut run = Run::new(plan.clone(), &chain, &pulse).unwrap();
    let mut transcript = Vec::new();
    for (at, index) in run.indexes().into_iter().enumerate() {
        let item = pool.item(index).unwrap();
        let entry = Entry {
            item: item.clone(),
            proof: pool.prove(index).unwrap(),
            reply: reply(item, grades.as_bytes()[at]),
            reference_reply: reference.map(|grades| reply(item, grades.as_bytes()[at])),
        };
        if !run.is_over() {
            run.record(&entry).unwrap();
            transcript.push(entry);
        }
    }
    Record { format: RecordFormat::V2, plan, pulse, transcript, result: run.summary() }
}

fn finding(record: &Record) -> (AuditVerdict, Option<u32>) {
    let summary = record.check(&beacon().0).unwrap();
    (summary.verdict, summary.rejected_at)
}

#[test]
fn an_endpoint_alone_is_held_to_the_plans_rates() {
    assert_eq!(finding(&audit("111111", None)), (AuditVerdict::EffortConfirmed, None));
    assert_eq!(finding(&audit("11111", None)), (AuditVerdict::NoEvidenceOfDeficit, None));
    assert_eq!(finding(&audit("000000", None)), (AuditVerdict::EffortDeficit, Some(3)));
    assert_eq!(finding(&audit("11111100000000", None)).0, AuditVerdict::EffortDeficit);
}

#[test]
fn a_filters_refusal_is_evidence_of_nothing() {
    let nothing = (AuditVerdict::NoEvidenceOfDeficit, None);
    assert_eq!(finding(&audit(&"r".repeat(20), None)), nothing);
    assert_eq!(finding(&audit(&"r1".repeat(10), None)), nothing);
    assert_eq!(finding(&audit(&"r".repeat(20), Some(&"1".repeat(20)))), nothing);
}

#[test]
fn a_comparison_bets_only_on_disagreements() {
    let [passes, failures] = ["1", "0"].map(|grade| grade.repeat(20));
    for (grades, reference) in [(&failures, &failures), (&passes, &passes), (&passes, &failures)] {
        assert_eq!(
            finding(&audit(grades, Some(reference))),
            (AuditVerdict::NoEvidenceOfDeficit, None)
        );
    }
    assert_eq!(finding(&audit(&failures, Some(&passes))), (AuditVerdict::EffortDeficit, Some(11)));
    let half = "01".repeat(12);
    assert_eq!(
        finding(&audit(&"0".repeat(24), Some(&half))),
        (AuditVerdict::EffortDeficit, Some(22))
    );
}

#[test]
fn each_edit_of_a_record_is_refused() {
    type Edit = fn(&mut Record);
    let edits: [(Edit, Refusal); 13] = [
        (|it| it.plan.beacon = B256::ZERO, Refusal::OtherBeacon(B256::ZERO)),
        (|it| it.pulse.signature[9] ^= 1, BeaconError::Signature.into()),
        (|it| it.plan.items = 65, Refusal::Length),
        (|it| it.plan.reference = Some(it.plan.endpoint.clone()), Refusal::UnevenRates),
        (|it| it.plan.p0 = 990_000, Refusal::Order(1)),
        (|it| it.plan.endpoint.url = "b".into(), Refusal::Order(1)),
        (|it| it.transcript.swap(1, 2), Refusal::Order(2)),
        (|it| it.transcript[1].item.answer = "-1".into(), Refusal::Order(2)),
        (|it| it.transcript.push(it.transcript[0].clone()), Refusal::Order(5)),
        (|it| it.transcript[2].reply.body.clear(), Refusal::Reply(3)),
        (
            |it| it.transcript[0].reference_reply = Some(it.transcript[0].reply.clone()),
            Refusal::Reply(1),
        ),
        (|it| it.transcript.truncate(3), Refusal::Unfinished),
        (|it| it.result.verdict = AuditVerdict::EffortDeficit, Refusal::Result),
    ];
    let (honest, (chain, _)) = (audit("1011", None), beacon());
    for (edit, refusal) in edits {
        let mut record = honest.clone();
        edit(&mut record);
        assert_eq!(record.check(&chain), Err(refusal));
    }
}
