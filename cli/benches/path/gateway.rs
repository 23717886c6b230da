//! Added latency and throughput, against a gateway that proves nothing.

use std::time::Duration;

use crate::{
    litellm::LiteLlm,
    percentile, sandbox,
    target::{Target, request},
};

/// Request and response, in KB.
pub const SIZES: [(usize, usize); 3] = [(1, 2), (16, 8), (128, 32)];

/// The three take turns, so that a slow spell of the machine falls on all of them.
const ROUNDS: usize = 5;
const CALLS_A_ROUND: usize = 60;

const CALLERS: usize = 32;
const BURST: Duration = Duration::from_secs(2);

pub async fn compare() -> anyhow::Result<()> {
    let (sandbox, _dir) = sandbox("").await?;
    let (direct, earnest, litellm) =
        (Target::direct(&sandbox)?, Target::buyer(&sandbox)?, LiteLlm::start(&sandbox).await?);
    let targets = [&direct, &litellm.target, &earnest];
    let small = request(1 << 10, "bytes=2048", false);
    // This calibrates and screens, and lets LiteLLM's second worker come up.
    for target in [&earnest, &direct, &litellm.target] {
        target.time(&small).await?;
        target.throughput(&small, CALLERS, BURST).await?;
    }

    println!(
        "| Request / response | Direct | LiteLLM adds | Earnest adds | Ratio | p95: LiteLLM | p95: Earnest |\n|---|---|---|---|---|---|---|"
    );
    for (up, down) in SIZES {
        let body = request(up << 10, &format!("bytes={}", down << 10), false);
        let mut times = [(); 3].map(|()| Vec::new());
        for _ in 0..ROUNDS {
            for (target, times) in targets.iter().zip(&mut times) {
                times.extend(target.times(&body, CALLS_A_ROUND).await?);
            }
        }
        let [base, theirs, ours] = times.each_mut().map(|times| percentile(times, 50));
        let [_, their_tail, our_tail] = times.each_mut().map(|times| percentile(times, 95));
        let (theirs, ours) = (theirs - base, ours - base);
        println!(
            "| {up} KB / {down} KB | {base:.2} ms | {theirs:.2} ms | {ours:.2} ms | {:.2} | {their_tail:.1} ms | {our_tail:.1} ms |",
            ours / theirs,
        );
    }

    let mut rates = [(); 3].map(|()| Vec::new());
    for _ in 0..3 {
        for (target, rates) in targets.iter().zip(&mut rates) {
            rates.push(target.throughput(&small, CALLERS, BURST).await?);
        }
    }
    let [base, theirs, ours] = rates.each_mut().map(|rates| percentile(rates, 50));
    println!(
        "\nSmall requests a second, {CALLERS} callers: direct {base:.0}, LiteLLM {theirs:.0}, Earnest {ours:.0}: {:.1} times LiteLLM.",
        ours / theirs
    );
    let status = sandbox.client().status().await?;
    println!(
        "Earnest answered {} requests, and {} challenges besides.",
        status.requests, status.challenges
    );
    sandbox.stop().await;
    Ok(())
}
