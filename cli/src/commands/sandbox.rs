//! `earnest sandbox`

use std::{path::PathBuf, process::ExitCode};

use earnest_sandbox::{Endpoints, Options, Sandbox};

use crate::service::on_signal;

#[derive(clap::Args)]
pub struct Args {
    /// The folder for its keys, books, chain and logs. A sandbox that ran there carries on
    #[arg(long)]
    dir: PathBuf,
    #[command(flatten)]
    options: Options,
}

pub async fn run(Args { dir, options }: Args) -> anyhow::Result<ExitCode> {
    let (shutdown, program) = (on_signal()?, std::env::current_exe()?);
    let Some(sandbox) =
        shutdown.run_until_cancelled(Sandbox::start(&program, &dir, &options)).await.transpose()?
    else {
        return Ok(ExitCode::SUCCESS);
    };
    let Endpoints { buyer, proxy, model, .. } = sandbox.endpoints();
    let simulated =
        if options.upstream.is_none() && options.model_url.is_none() { " (simulated)" } else { "" };
    eprintln!("The sandbox is up, on an embedded chain with play money. Stop it with Ctrl-C.");
    eprintln!("  buyer  {buyer}\n  proxy  {proxy}\n  model  {model}{simulated}");
    eprintln!(
        "The buyer's API key is in {}, beside each process's log.",
        sandbox.dir().join("sandbox.json").display()
    );

    shutdown.cancelled().await;
    sandbox.stop().await;
    Ok(ExitCode::SUCCESS)
}
