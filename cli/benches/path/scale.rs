//! Large requests, many receipts, wide graphs and long histories.

use std::{
    fs,
    io::Write,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::ensure;
use earnest_sandbox::Role;

use crate::{
    EARNEST, peak_memory, percentile, sandbox,
    target::{Target, request},
};

const RECEIPTS: usize = 500;
const HISTORY: u64 = 100_000;

/// Each size has processes of its own, so that its peak is its own.
pub async fn large_requests() -> anyhow::Result<()> {
    println!(
        "| Request | Direct | Earnest | Peak MB: notary | proxy | buyer |\n|---|---|---|---|---|---|"
    );
    for megabytes in [0, 2, 8, 32] {
        let (sandbox, _dir) = sandbox("--no-audit").await?;
        let (direct, buyer) = (Target::direct(&sandbox)?, Target::buyer(&sandbox)?);
        buyer.time(&request(0, "bytes=1", false)).await?;
        let body = request(megabytes << 20, "bytes=2048", false);
        let (base, ours) = (direct.time(&body).await?, buyer.time(&body).await?);
        let [notary, proxy, buyer] = peak_memory(&sandbox);
        println!("| {megabytes} MB | {base:.0} ms | {ours:.0} ms | {notary} | {proxy} | {buyer} |");
        sandbox.stop().await;
    }
    Ok(())
}

pub async fn verify() -> anyhow::Result<()> {
    let (sandbox, dir) = sandbox("--no-audit").await?;
    let (buyer, folder) = (Target::buyer(&sandbox)?, dir.path().join("receipts"));
    fs::create_dir(&folder)?;
    for n in 0..RECEIPTS {
        let response = buyer.send(&request(1 << 10, "bytes=2048", false)).await?;
        let path = format!("/earnest/receipts/{}", response.headers()["earnest-receipt"].to_str()?);
        fs::write(
            folder.join(format!("{n}.json")),
            sandbox.client().get(&path).send().await?.bytes().await?,
        )?;
    }
    let trust = sandbox.endpoints().trust.clone();
    sandbox.stop().await;

    let time = |what: &std::path::Path, threads: &str| {
        let (mut verify, started) = (Command::new(EARNEST), Instant::now());
        verify.arg("verify").arg(what).arg("--trust").arg(&trust).env("RAYON_NUM_THREADS", threads);
        ensure!(verify.stdout(Stdio::null()).status()?.success(), "a receipt is not valid");
        Ok(started.elapsed().as_secs_f64() * 1e3)
    };
    let mut single = (0..9)
        .map(|n| time(&folder.join(format!("{n}.json")), "1"))
        .collect::<Result<Vec<_>, _>>()?;
    let (serial, parallel) = (time(&folder, "1")?, time(&folder, "0")?);
    println!("One small receipt, with the process's start: {:.1} ms.", percentile(&mut single, 50));
    println!(
        "A folder of {RECEIPTS}: {:.2} ms each on one core, and {:.1} times as fast on all.",
        serial / RECEIPTS as f64,
        serial / parallel
    );
    Ok(())
}

/// One audited deal, at the default rate of challenges.
pub async fn history() -> anyhow::Result<()> {
    let (mut sandbox, _dir) = sandbox("").await?;
    let (buyer, body) = (Target::buyer(&sandbox)?, request(1 << 10, "bytes=2048", false));
    buyer.times(&body, 100).await?;
    let early = percentile(&mut buyer.times(&body, 300).await?, 50);
    while sandbox.client().status().await?.requests < HISTORY {
        buyer.throughput(&body, 32, Duration::from_secs(2)).await?;
    }
    // The connections that were warmed for the crowd are let go first.
    tokio::time::sleep(Duration::from_secs(8)).await;
    let late = percentile(&mut buyer.times(&body, 300).await?, 50);
    let deals = sandbox.client().status().await?.deals.iter().filter(|deal| deal.audited).count();
    println!(
        "Median after 100 requests: {early:.2} ms. After {HISTORY}, in {deals} deal: {late:.2} ms."
    );

    for role in [Role::Proxy, Role::Buyer] {
        sandbox.kill(role).await;
        let started = Instant::now();
        sandbox.revive(role).await?;
        Target::buyer(&sandbox)?.time(&body).await?;
        println!(
            "From a restart of the {role} after SIGKILL to the next answer: {:.0?}.",
            started.elapsed()
        );
    }
    sandbox.stop().await;
    Ok(())
}

/// A hundred model calls side by side, each of which takes 200 ms upstream.
pub async fn harness() -> anyhow::Result<()> {
    const ROUTE: &str = r#"
        [[routes]]
        path = "/fan"
        price = "0.01"
        output = "all"
        [routes.nodes.map.all]
        over = "request"
        as = "it"
        output = "text"
        nodes.transform.text.value = "ask.text"
        [routes.nodes.map.all.nodes.leg.ask]
        upstream = "bearer"
        path = "/v1/chat/completions"
        body = '{"model": "simulated-1", "messages": [{"role": "user", "content": it}]}'
    "#;
    let mut extra = tempfile::NamedTempFile::new()?;
    extra.write_all(ROUTE.as_bytes())?;
    let (sandbox, _dir) =
        sandbox(&format!("--no-audit --manifest-extra {}", extra.path().display())).await?;
    let (buyer, script) = (Target::buyer(&sandbox)?, "bytes=2048 delay_ms=200");
    let slowest = Target::direct(&sandbox)?
        .times(&request(0, script, false), 3)
        .await?
        .into_iter()
        .fold(0.0, f64::max);

    let body = serde_json::to_vec(&vec![format!("simulate {script}"); 100])?.into();
    let mut times = Vec::new();
    for _ in 0..6 {
        let started = Instant::now();
        buyer.post("/fan", &body).await?.bytes().await?;
        times.push(started.elapsed().as_secs_f64() * 1e3);
    }
    let (first, median) = (times[0], percentile(&mut times[1..], 50));
    println!(
        "100 legs: {median:.0} ms, {:.1} times one direct call. The first run, which opens the deal: {first:.0} ms.",
        median / slowest
    );
    sandbox.stop().await;
    Ok(())
}
