//! `earnest ask`

use std::{
    io::Write,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, anyhow, bail};
use earnest_buyer::{API_KEY_VARIABLE, Config, Error, Question};
use earnest_evidence::{
    examine::{Validity, examine},
    trust::Trust,
};
use earnest_llm::Api;
use earnest_signed::Signer;
use serde::Deserialize;
use serde_json::Value;
use tokio::net::TcpStream;
use url::Url;

use super::{buyer, flags, terminal::printable};
use crate::{files, identity::Identity, service::on_signal};

/// In effect no limit: a running buyer is silent while it calibrates and screens a seller.
const BUYER_SILENCE: Duration = Duration::from_hours(7 * 24);

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 answered, 1 the seller failed a check, 2 anything else.")]
pub struct Args {
    /// What to ask
    prompt: String,
    /// Run in this folder: a buyer's, or a running sandbox's
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    #[command(flatten)]
    identity: Identity,
    /// The model [default: the sandbox's, or the only one on sale]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// chat, messages or responses [default: the first of these that the seller serves]
    #[arg(long, value_parser = flags::api)]
    api: Option<Api>,
    /// The limit on the answer's tokens
    #[arg(long, value_name = "N", default_value_t = 1024)]
    max_tokens: u64,
    /// Print one JSON object, which holds the receipt too
    #[arg(long)]
    json: bool,
}

/// What this command needs of a `sandbox.json`.
#[derive(Deserialize)]
struct SandboxFile {
    api_key: String,
    model: String,
}

enum Outcome {
    /// With this receipt file.
    Answered(Value),
    /// The seller failed a check, now or earlier.
    Cheated(String),
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { prompt, dir, identity, model, api, max_tokens, json } = args;
    if let Some(dir) = dir {
        std::env::set_current_dir(&dir).with_context(|| format!("cannot use {}", dir.display()))?;
    }
    let (config, signer): (Config, Signer) = identity.load("buyer")?;
    // The prompt and the API key may go to `listen` in plain HTTP.
    config.check()?;
    let trust: Trust = files::json(&config.trust)?;
    let sandbox = Some(Path::new("sandbox.json")).filter(|file| file.exists());
    let sandbox: Option<SandboxFile> = sandbox.map(files::json).transpose()?;
    let (api_key, its_model) = sandbox.map(|sandbox| (sandbox.api_key, sandbox.model)).unzip();
    let question = Question { prompt, model: model.or(its_model), api, max_tokens };

    // A running buyer has the books locked, and only it knows what is left of the budget.
    let outcome = match TcpStream::connect(config.listen).await {
        Ok(_) => through_running_buyer(config.listen, api_key, &question).await?,
        Err(_) => in_process(config, signer, question).await?,
    };
    match outcome {
        Outcome::Answered(receipt) => show(receipt, &trust, json),
        Outcome::Cheated(cause) => {
            eprintln!("error: {}", printable(&cause));
            Ok(ExitCode::from(Validity::Invalid as u8))
        }
    }
}

async fn through_running_buyer(
    address: SocketAddr,
    api_key: Option<String>,
    question: &Question,
) -> anyhow::Result<Outcome> {
    let api_key = api_key.or_else(|| std::env::var(API_KEY_VARIABLE).ok()).with_context(|| {
        format!("a buyer is running on {address}; set {API_KEY_VARIABLE} to its API key")
    })?;
    let url = Url::parse(&format!("http://{address}/earnest/ask"))?;
    let client = earnest_direct::client(&url).read_timeout(BUYER_SILENCE).build()?;
    let response = client.post(url).bearer_auth(api_key.trim()).json(question).send().await?;
    let (status, text) = (response.status(), response.text().await?);
    let body: Value = serde_json::from_str(&text).unwrap_or_default();
    if status.is_success() {
        return Ok(Outcome::Answered(body));
    }
    let message = body["error"]["message"].as_str().unwrap_or(&text);
    match body["error"]["code"].as_str() {
        Some("earnest_verification_failed" | "earnest_stopped") => {
            Ok(Outcome::Cheated(message.into()))
        }
        _ => bail!("{}", printable(message)),
    }
}

async fn in_process(config: Config, signer: Signer, question: Question) -> anyhow::Result<Outcome> {
    let interrupted = on_signal()?;
    let interrupted_twice = async {
        interrupted.cancelled().await;
        eprintln!("Waiting to close the deal. Interrupt again to leave it for the next run.");
        on_signal()?.cancelled().await;
        bail!("interrupted")
    };
    let asked = async {
        let buyer = buyer::start(config, signer).await?;
        let bought = buyer.buy_once(question).await;
        buyer.shut_down().await;
        match bought {
            Ok(receipt) => Ok(Outcome::Answered(serde_json::to_value(receipt)?)),
            Err(error @ (Error::Unverified(_) | Error::Stopped(_))) => {
                Ok(Outcome::Cheated(error.to_string()))
            }
            Err(error) => Err(anyhow!(printable(&error.to_string()))),
        }
    };
    tokio::select! { outcome = asked => outcome, outcome = interrupted_twice => outcome }
}

/// Checks the receipt as `earnest verify` does, and prints only what that finds.
fn show(receipt: Value, trust: &Trust, json: bool) -> anyhow::Result<ExitCode> {
    let report = examine(&receipt.to_string(), Some(trust));
    let mut out = std::io::stdout().lock();
    if json {
        let mut found = report.to_json(None);
        found["receipt"] = receipt;
        writeln!(out, "{found}")?;
    } else {
        write!(out, "{}\n\n{report}", printable(report.answer().unwrap_or_default()))?;
    }
    Ok(ExitCode::from(report.verdict as u8))
}
