use earnest_evidence::calibrate::{Calibration, NextBatch};
use earnest_evidence::generate::{self, Family};
use earnest_evidence::grader::Grader;
use earnest_evidence::item::Item;
use rand::SeedableRng;
use rand::rngs::StdRng;

use super::*;

/// How many of `items` pass, and the output tokens that they took.
async fn score(upstream: &Upstream, items: &[Item]) -> (usize, u64) {
    let (mut passes, mut tokens) = (0, 0);
    for item in items {
        let reply = upstream.complete(&item.call).await;
        passes += usize::from(item.passes(&reply));
        tokens += reply.usage.unwrap().output;
    }
    (passes, tokens)
}

#[tokio::test]
async fn only_full_effort_solves_puzzles() {
    let mut rng = StdRng::seed_from_u64(1);
    let items: Vec<_> = forms()
        .zip(0..)
        .flat_map(|((api, stream), difficulty)| {
            let template = ask(api, "Hi", json!({"stream": stream}));
            generate::items(&template, &Family::ALL, difficulty, 14, &mut rng).unwrap()
        })
        .collect();
    let score = async |effort| {
        score(&Upstream::start(Model::simulated(&[], 1), effort).await, &items).await
    };

    let (honest, skimmed, padded) =
        (score(Effort::Full).await, score(Effort::Skim).await, score(Effort::SkimPadded).await);
    assert!(honest.0 >= 78 && skimmed.0 == 0 && padded.0 == 0, "{honest:?} {skimmed:?} {padded:?}");
    assert!(skimmed.1 < honest.1 / 5 && padded.1.abs_diff(honest.1) < honest.1 / 50);
}

/// One item for each grader in each API.
fn pool() -> Vec<Item> {
    let graders = [
        (Grader::Number, "-1.5"),
        (Grader::Word, "New York"),
        (Grader::Choice, "B"),
        (Grader::JsonField("a.0.b".into()), "blue"),
        (Grader::ToolCall, r#"{"name": "book", "arguments": {"seat": 4}}"#),
    ];
    let items = forms().flat_map(|(api, stream)| {
        graders.clone().map(|(grader, answer)| Item {
            call: ask(api, &format!("A question for {grader:?}"), json!({"stream": stream})),
            answer: answer.into(),
            grader,
            salt: Default::default(),
        })
    });
    items.collect()
}

#[tokio::test]
async fn it_knows_the_answers_of_a_supplied_pool() {
    let pool = pool();
    for (known, effort, passes) in [
        (&pool[..], Effort::Full, 28..=30),
        (&pool, Effort::Skim, 0..=0),
        (&pool, Effort::SkimPadded, 0..=0),
        (&[], Effort::Full, 0..=0),
    ] {
        let upstream = Upstream::start(Model::simulated(known, 1), effort).await;
        let passed = score(&upstream, &pool).await.0;
        assert!(passes.contains(&passed), "{effort:?}: {passed}");
    }
}

#[tokio::test]
async fn calibration_finds_the_simulated_models_gap() {
    let pool = pool();
    let upstream = Upstream::start(Model::simulated(&pool, 1), Effort::Full).await;
    let thinking = json!({"stream": true, "max_tokens": 9, "thinking": {"type": "adaptive"}});
    let generated = Calibration::generated(&ask(Api::Messages, "Hi", thinking), 1);
    for mut calibration in [generated.unwrap(), Calibration::of_items(pool).unwrap()] {
        while let NextBatch::Ask(batch) = calibration.next_batch() {
            let mut passed = Vec::new();
            for item in batch {
                passed.push(item.passes(&upstream.complete(&item.call).await));
            }
            calibration.record(&passed).unwrap();
        }
        let outcome = calibration.next_batch();
        assert!(
            matches!(&outcome, NextBatch::Done(profile) if profile.p0 >= 600_000),
            "{outcome:?}"
        );
    }
}
