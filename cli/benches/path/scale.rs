//! Large requests and wide graphs.

use std::{io::Write, time::Instant};

use crate::{
    milliseconds, peak_memory, percentile, sandbox,
    target::{Target, request},
};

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
        times.push(milliseconds(started));
    }
    let (first, median) = (times[0], percentile(&mut times[1..], 50));
    println!(
        "100 legs: {median:.0} ms, {:.1} times one direct call. The first run, which opens the deal: {first:.0} ms.",
        median / slowest
    );
    sandbox.stop().await;
    Ok(())
}
