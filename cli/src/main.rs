//! The `earnest` command.

mod commands;
mod files;
mod service;

use std::{io::IsTerminal, process::ExitCode};

use clap::Parser;
use tracing_subscriber::EnvFilter;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The exit status for input that cannot be used. A check that fails is 1.
const UNUSABLE: u8 = 2;

/// Pay for LLM calls only when they are what was promised
#[derive(Parser)]
#[command(name = "earnest", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(UNUSABLE)
    })
}

fn run() -> anyhow::Result<ExitCode> {
    files::load_dotenv()?;
    let Cli { command } = Cli::parse();
    let filter =
        EnvFilter::try_from_env("EARNEST_LOG").unwrap_or_else(|_| command.log_filter().into());
    let logger = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .log_internal_errors(false);
    logger.with_writer(std::io::stderr).with_ansi(std::io::stderr().is_terminal()).init();

    let runtime = tokio::runtime::Runtime::new()?;
    let status = runtime.block_on(command.run());
    // Whatever is still running is in the books, and must not hold up the exit.
    runtime.shutdown_background();
    status
}
