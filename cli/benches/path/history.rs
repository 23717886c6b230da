//! A deal with a long history, beside a new one.

use std::time::{Duration, Instant};

use earnest_sandbox::{Role, Sandbox};

use crate::{
    median, percentile, sandbox,
    target::{Target, request},
};

const HISTORY: u64 = 100_000;
const ROUNDS: usize = 5;
const CALLS_A_ROUND: usize = 60;

/// Both are audited, at the default rate of challenges.
pub async fn compare() -> anyhow::Result<()> {
    let body = request(1 << 10, "bytes=2048", false);
    let (mut old, _dir) = sandbox("").await?;
    let busy = Target::buyer(&old)?;
    while old.client().status().await?.requests < HISTORY {
        busy.throughput(&body, 32, Duration::from_secs(2)).await?;
    }
    let (new, _dir) = sandbox("").await?;
    let fresh = Target::buyer(&new)?;
    fresh.times(&body, 100).await?;

    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for (target, times) in [&fresh, &busy].into_iter().zip(&mut times) {
            times.extend(target.times(&body, CALLS_A_ROUND).await?);
        }
    }
    let [early, late] = times.each_mut().map(|times| percentile(times, 50));
    let deals = old.client().status().await?.deals.iter().filter(|deal| deal.audited).count();
    println!("| | After 100 requests | After {HISTORY}, in {deals} deal |\n|---|---|---|");
    println!("| A call | {early:.2} ms | {late:.2} ms |");
    for ((name, early), (_, late)) in dashboard(&new).await?.into_iter().zip(dashboard(&old).await?)
    {
        println!("| {name} | {early:.2} ms | {late:.2} ms |");
    }
    new.stop().await;

    println!();
    for role in [Role::Proxy, Role::Buyer] {
        old.kill(role).await;
        let started = Instant::now();
        old.revive(role).await?;
        Target::buyer(&old)?.time(&body).await?;
        println!(
            "From a restart of the {role} after SIGKILL to the next answer: {:.0?}.",
            started.elapsed()
        );
    }
    old.stop().await;
    Ok(())
}

/// The time of each thing that the dashboard asks for.
async fn dashboard(sandbox: &Sandbox) -> anyhow::Result<Vec<(&'static str, f64)>> {
    let (buyer, deal) = (Target::buyer(sandbox)?, sandbox.client().status().await?.deals[0].id);
    let mut times = Vec::new();
    for (name, path) in [
        ("The status", "/earnest/status".into()),
        ("A page of receipts", "/earnest/receipts".into()),
        ("A receipt's report", format!("/earnest/receipts/{deal:x}-100/report")),
        ("The plot", format!("/earnest/deals/{deal}/trail")),
        ("The report on all the evidence", format!("/earnest/deals/{deal}/report")),
    ] {
        times.push((name, median(async || buyer.get(&path).await).await?));
    }
    Ok(times)
}
