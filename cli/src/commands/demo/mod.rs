//! `earnest demo`

mod harness;
mod story;

use std::process::ExitCode;

use anyhow::ensure;
use earnest_buyer::{Stage, State, Status};
use earnest_evidence::examine::{Validity, examine};
use earnest_sandbox::{Balances, Cheat, Options, Sandbox};
use serde::Serialize;
use serde_json::json;

use self::story::Story;
use crate::files;

/// Far more challenges than the default, so that the evidence is in within a second.
const SETTINGS: &str = "--price 0.01 --p0 0.8 --p1 0.3 --challenge-rate 0.5";

/// The demo gives up after this many requests.
const MAX_REQUESTS: u32 = 2_000;

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 if the honest seller was paid or the cheat was caught.")]
pub struct Args {
    /// Have the seller cheat
    #[arg(long, value_name = "KIND")]
    cheat: Option<Cheat>,
    /// Print only the buyer's final status, with the name of the check that caught the seller
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Ending {
    #[serde(flatten)]
    status: Status,
    caught: Option<String>,
}

pub async fn run(Args { cheat, json }: Args) -> anyhow::Result<ExitCode> {
    let mut story = Story::new(!json);
    let dir = tempfile::Builder::new().prefix("earnest-demo-").tempdir()?;
    let options = match cheat.filter(|cheat| cheat.needs_harness()) {
        Some(cheat) => harness::options(cheat, dir.path())?,
        None => {
            // A dilution takes long to show. A deal that filled up first would close with no slash.
            let parallel_calls = (cheat == Some(Cheat::Dilute)).then_some(1_000);
            Options { cheat, parallel_calls, ..Options::parse(SETTINGS.split(' '))? }
        }
    };
    let (interrupted, program) = (crate::service::on_signal()?, std::env::current_exe()?);
    let sandbox = Sandbox::start(&program, dir.path(), &options).await?;
    story.opening(&sandbox, cheat);
    let played = interrupted.run_until_cancelled(play(&sandbox, cheat, &mut story)).await;
    sandbox.stop().await;

    let Some((status, before, after)) = played.transpose()? else { return Ok(ExitCode::FAILURE) };
    let success = ended_well(cheat, &status) && after == before.after(&status);
    story.ending(&status, before, after, success);
    if json {
        println!(
            "{}",
            serde_json::to_string(&Ending { caught: status.failed_check.clone(), status })?
        );
    }
    Ok(if success { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Buys, and waits for the chain to settle.
async fn play(
    sandbox: &Sandbox,
    cheat: Option<Cheat>,
    story: &mut Story,
) -> anyhow::Result<(Status, Balances, Balances)> {
    let (client, before) = (sandbox.client(), sandbox.balances().await?);
    match cheat.filter(|cheat| cheat.needs_harness()) {
        Some(cheat) => harness::buy(sandbox, cheat, story).await?,
        None => buy_audited(sandbox, cheat, story).await?,
    }

    story.closing(&client.status().await?, sandbox.escrow().params().dispute_window);
    client.post("/earnest/close").send().await?.error_for_status()?;
    let status = client
        .wait_for(|status| status.deals.iter().all(|deal| deal.stage == Stage::Settled))
        .await?;
    Ok((status, before, sandbox.balances().await?))
}

/// Buys until the seller has earned two releases or is caught.
async fn buy_audited(
    sandbox: &Sandbox,
    cheat: Option<Cheat>,
    story: &mut Story,
) -> anyhow::Result<()> {
    let client = sandbox.client();
    story.screen_begins();
    sandbox.hold_cheat(true);
    let mut cheating = false;
    for n in 1..=MAX_REQUESTS {
        let receipt = tokio::select! {
            receipt = ask(sandbox, n) => receipt?,
            error = story.follow(client) => return Err(error),
        };
        let status = client.status().await?;
        if let Some(id) = receipt.filter(|_| n == 1) {
            let file = client.get(&format!("/earnest/receipts/{id}")).send().await?.text().await?;
            let report = examine(&file, Some(&files::json(&sandbox.endpoints().trust)?));
            ensure!(
                report.verdict == Validity::Valid,
                "the first receipt is {}",
                report.conclusion()
            );
            story.purchase(&status, &report);
        }
        story.evidence(&status);

        let releases = status
            .deals
            .iter()
            .filter_map(|deal| deal.evidence)
            .map(|evidence| evidence.releases)
            .sum::<u32>();
        if status.state == State::Stopped || (cheat.is_none() && releases >= 2) {
            break;
        }
        // It waits until it has been paid once and is owed more, so that the refund has something to show.
        if cheat.is_some() && !cheating && releases >= 1 && status.held > 0 {
            cheating = true;
            sandbox.hold_cheat(false);
            story.cheat_begins();
        }
    }
    Ok(())
}

/// Makes one request as an agent would, and returns its receipt's id if it was answered.
async fn ask(sandbox: &Sandbox, n: u32) -> anyhow::Result<Option<String>> {
    let content = format!("Summarise support ticket {n} in one sentence.");
    let request = json!({"model": sandbox.endpoints().model, "messages": [{"role": "user", "content": content}]});
    let response =
        sandbox.client().post(earnest_llm::Api::Chat.path()).json(&request).send().await?;
    let receipt = response
        .headers()
        .get("earnest-receipt")
        .map(|id| id.to_str().map(str::to_owned))
        .transpose()?;
    let (status, body) = (response.status(), response.text().await?);
    let caught = async || anyhow::Ok(sandbox.client().status().await?.failed_check.is_some());
    ensure!(status.is_success() || caught().await?, "a request failed: {body}");
    Ok(receipt)
}

fn ended_well(cheat: Option<Cheat>, status: &Status) -> bool {
    match (cheat, status.failed_check.as_deref()) {
        (None, caught) => {
            caught.is_none() && status.released > 0 && status.slashed + status.refunded == 0
        }
        // A seller that never passes the screen has warranted nothing, and is sold nothing more.
        (Some(Cheat::SkimAlways), caught) => caught.is_some() && status.requests == 0,
        (Some(_), caught) => caught.is_some() && status.slashed > 0,
    }
}
