//! The official SDKs, changed in nothing but their base URL.

use std::path::Path;

use tokio::process::Command;

use crate::{
    relay::{Link, Relay},
    support::{Market, PRICE},
};

/// The streams that each program has the upstream cut, and the frauds that it meets.
const CUTS: u64 = 3;
const FRAUDS: u64 = 6;

#[derive(Clone, Copy)]
enum Language {
    Python,
    TypeScript,
}

#[tokio::test]
async fn the_python_sdks_converse_retry_and_raise_on_a_cut_stream() {
    converse(Language::Python).await;
}

#[tokio::test]
async fn the_typescript_sdks_converse_retry_and_raise_on_a_cut_stream() {
    converse(Language::TypeScript).await;
}

#[tokio::test]
async fn every_sdk_raises_on_a_false_receipt_and_does_not_retry() {
    let market = Market::start("--no-audit --cheat overcharge --dispute-window 8").await;
    let buyer = &*market.endpoints().buyer;
    for language in [Language::Python, Language::TypeScript] {
        language.run("fraud", &market, [buyer, buyer]).await;
    }
    assert_eq!((market.upstream_calls(), market.status().await.spent), (2 * FRAUDS, 0));
}

/// Each SDK loses its first answer, so its own retry must get that answer at no cost.
async fn converse(language: Language) {
    let market = Market::start("--no-audit").await;
    let buyer = &market.endpoints().buyer;
    let links = [Relay::to(buyer).await, Relay::to(buyer).await];
    links.iter().for_each(|link| link.set(Link::LosesOneAnswer));

    let answers = language.run("honest", &market, [&links[0].url(), &links[1].url()]).await;
    for link in links {
        assert!(link.requests().to_lowercase().contains("x-stainless-retry-count: 1"));
    }
    assert_eq!((answers, market.upstream_calls()), (12, 12 + CUTS));
    assert_eq!(market.settle_and_reconcile().await.spent, answers * PRICE);
}

impl Language {
    /// Returns how many answers the program bought.
    async fn run(self, scenario: &str, market: &Market, base_urls: [&str; 2]) -> u64 {
        let cli = Path::new(env!("CARGO_MANIFEST_DIR"));
        let sdks = cli.join("../.tools/sdks");
        assert!(sdks.join("installed").exists(), "the SDKs are missing; run scripts/tools/sdks.sh");
        let (program, option, script) = match self {
            Self::Python => ("python3", "-s", "agent.py"),
            Self::TypeScript => ("bun", "--no-install", "agent.ts"),
        };
        // No key, base URL or HTTP proxy of the developer's reaches the SDKs.
        let output = Command::new(program)
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "HOME"))
            .envs([("PYTHONPATH", sdks.join("python")), ("NODE_PATH", sdks.join("node_modules"))])
            .env("DO_NOT_TRACK", "1")
            .arg(option)
            .arg(cli.join("tests/sdks").join(script))
            .args([scenario, &market.endpoints().api_key])
            .args(base_urls)
            .kill_on_drop(true)
            .output()
            .await
            .unwrap_or_else(|error| panic!("cannot run {program} ({error}); run scripts/test"));
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().parse().unwrap()
    }
}
