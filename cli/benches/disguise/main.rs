//! Can a seller tell challenges from real requests, and what do challenges cost?
//!
//! Runs the real buyer, proxy and notary on a simulated model and simulated traffic, with a tap in
//! the seller's place. Arguments choose among `own`, `generated` and `cost`; the default is all.

mod agent;
mod learn;
mod tap;
mod view;

use std::{collections::HashSet, fs, path::Path};

use anyhow::{Context, ensure};
use earnest_buyer::Config;
use earnest_sandbox::{Options, Role, Sandbox};

use self::{
    agent::{Agent, Traffic},
    tap::Tap,
    view::View,
};

const EARNEST: &str = env!("CARGO_BIN_EXE_earnest");

/// The agent's requests in a run with each kind of pool. About as many challenges go with them.
const OWN_REQUESTS: usize = 600;
const GENERATED_REQUESTS: usize = 250;

/// The agent's requests in the deal whose spending is measured.
const LONG_DEAL: usize = 1_500;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    let is_chosen = |part: &str| chosen.is_empty() || chosen.iter().any(|it| it == part);
    println!("| Pool | Traffic | Orders | Envelope | Parameters | Everything | Hindsight |");
    println!("|---|---|---|---|---|---|---|");
    for pool in ["own", "generated"].into_iter().filter(|pool| is_chosen(pool)) {
        for traffic in Traffic::ALL {
            println!("| {pool} | {traffic} | {} |", disguise(pool == "own", traffic).await?);
        }
    }
    if is_chosen("cost") {
        println!("\n{}", cost().await?);
    }
    Ok(())
}

/// The number of orders, and the best classifier's AUC in each view.
async fn disguise(has_own_pool: bool, traffic: Traffic) -> anyhow::Result<String> {
    let dir = tempfile::tempdir()?;
    let pool = dir.path().join("pool.jsonl");
    let requests = if has_own_pool { OWN_REQUESTS } else { GENERATED_REQUESTS };
    let mut options = vec!["--p0=0.6", "--p1=0.2", "--challenge-rate=1", "--budget=3"];
    if has_own_pool {
        fs::write(&pool, agent::evaluation_file(2 * requests))?;
        options.extend(["--pool", pool.to_str().context("the folder's name is not UTF-8")?]);
    }
    let mut sandbox =
        Sandbox::start(EARNEST.as_ref(), dir.path(), &Options::parse(options)?).await?;
    let tap = Tap::start(&sandbox.endpoints().proxy).await?;
    sandbox.kill(Role::Buyer).await;
    buy_through(&tap, &dir.path().join(Role::Buyer.config_file()))?;
    sandbox.revive(Role::Buyer).await?;

    // The first request waits out the screen, which is no secret.
    let agent = Agent::new(sandbox.client().clone());
    agent.work(Traffic::Serial, 1).await?;
    tap.take();
    let real: HashSet<_> = agent.work(traffic, requests).await?.into_iter().collect();
    let orders = tap.take();
    sandbox.stop().await;

    let is_challenge: Vec<_> = orders.iter().map(|seen| !real.contains(&seen.receipt())).collect();
    ensure!(is_challenge.iter().filter(|&&it| !it).count() == real.len(), "the tap missed orders");
    let busiest = orders.iter().map(|seen| seen.in_flight + 1).max().unwrap_or(0);
    ensure!(busiest <= traffic.parallel(), "the buyer overlapped more calls than its agent");
    let auc = |view: View| format!("{:.3}", learn::best_auc(&view.of(&orders), &is_challenge));
    Ok(format!("{} | {}", orders.len(), View::ALL.map(auc).join(" | ")))
}

/// Points the buyer at the tap, with new books, and has it wait for the agent's first request.
fn buy_through(tap: &Tap, settings: &Path) -> anyhow::Result<()> {
    let config: Config = toml::from_str(&fs::read_to_string(settings)?)?;
    let config = Config { proxy: tap.url(), books: "tapped.sqlite".into(), sample: None, ..config };
    Ok(fs::write(settings, toml::to_string(&config)?)?)
}

/// Where the money goes in one deal with every default: calibration, screen and challenge rate.
async fn cost() -> anyhow::Result<String> {
    let dir = tempfile::tempdir()?;
    let options = Options::parse([])?;
    let sandbox = Sandbox::start(EARNEST.as_ref(), dir.path(), &options).await?;
    let agent = Agent::new(sandbox.client().clone());
    agent.work(Traffic::Serial, 1).await?;
    let requests = 1 + agent.work(Traffic::Bursty, LONG_DEAL - 1).await?.len();
    let status = sandbox.client().status().await?;
    sandbox.stop().await;

    let audited: Vec<_> = status.deals.iter().filter(|deal| deal.audited).collect();
    let [deal] = audited[..] else { anyhow::bail!("the deal was renewed: {status:#?}") };
    let evidence = deal.evidence.context("the deal has ended")?;
    let (screen, audit) = (u64::from(evidence.screened), u64::from(evidence.audited));
    let price = options.price.0;
    let rows = [
        ("The agent's requests", requests as u64, requests as u64 * price),
        ("Audit", audit, audit * price),
        ("Screen", screen, screen * price),
        (
            "Calibration",
            status.challenges - screen - audit,
            status.spent - deal.billed - deal.premium,
        ),
        ("Premium", 0, deal.premium),
    ];
    ensure!(rows.iter().map(|row| row.2).sum::<u64>() == status.spent, "the sums do not add up");
    let row = |(name, calls, spent): (&str, u64, u64)| {
        format!("| {name} | {calls} | {:.2}% |\n", 100.0 * spent as f64 / status.spent as f64)
    };
    Ok(format!("| Spent on | Calls | Share |\n|---|---|---|\n{}", rows.map(row).concat()))
}
