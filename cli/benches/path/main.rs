//! Times the whole path (agent, buyer, proxy, notary, upstream) beside a direct call and LiteLLM.
//!
//! Run it with `scripts/bench [PART...]`. It prints Markdown. The upstream is simulated.

mod files;
mod gateway;
mod history;
mod litellm;
mod rulings;
mod scale;
mod stock;
mod streams;
mod target;

use std::{path::Path, time::Instant};

use earnest_sandbox::{Options, Role, Sandbox};
use tempfile::TempDir;

const EARNEST: &str = env!("CARGO_BIN_EXE_earnest");

const PARTS: [&str; 11] = [
    "gateway", "events", "crowd", "large", "verify", "harness", "history", "stock", "rulings",
    "pools", "gate",
];

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let mut parts: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if parts.is_empty() {
        parts = PARTS.map(String::from).into();
    }
    for part in parts {
        println!("\n## {part}\n");
        match &*part {
            "gateway" => gateway::compare().await?,
            "events" => streams::events().await?,
            "crowd" => streams::crowd().await?,
            "large" => scale::large_requests().await?,
            "verify" => files::verify().await?,
            "harness" => scale::harness().await?,
            "history" => history::compare().await?,
            "stock" => stock::rails().await?,
            "rulings" => rulings::time().await?,
            "pools" => files::pools().await?,
            "gate" => files::gate()?,
            _ => anyhow::bail!("{part:?} is not one of {PARTS:?}"),
        }
    }
    Ok(())
}

/// A sandbox with default settings besides `options`. Its books are on the disk that holds the build.
async fn sandbox(options: &str) -> anyhow::Result<(Sandbox, TempDir)> {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let options =
        Options::parse(["--budget", "1000"].into_iter().chain(options.split_whitespace()))?;
    Ok((Sandbox::start(Path::new(EARNEST), dir.path(), &options).await?, dir))
}

/// Each process's peak resident memory in MB, as Linux reports it.
fn peak_memory(sandbox: &Sandbox) -> [u64; 3] {
    Role::ALL.map(|role| {
        let status = sandbox
            .process_id(role)
            .and_then(|id| std::fs::read_to_string(format!("/proc/{id}/status")).ok());
        let peak = status.as_ref().and_then(|status| {
            status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
        });
        peak.map_or(0, |kilobytes: u64| kilobytes / 1024)
    })
}

/// The value that `percent` of the samples are below.
fn percentile(samples: &mut [f64], percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() * percent / 100]
}

/// The median of nine runs of `work`, in milliseconds.
async fn median<T>(mut work: impl AsyncFnMut() -> anyhow::Result<T>) -> anyhow::Result<f64> {
    let mut times = Vec::new();
    for _ in 0..9 {
        let started = Instant::now();
        work().await?;
        times.push(milliseconds(started));
    }
    Ok(percentile(&mut times, 50))
}

fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}
