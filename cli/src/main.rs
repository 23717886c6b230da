//! The `earnest` command.

mod commands;
mod files;
mod identity;
mod service;
mod settings;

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
    /// How to write the log on standard error. EARNEST_LOG says what goes in it
    #[arg(long, global = true, env = "EARNEST_LOG_FORMAT", default_value = "text")]
    #[arg(value_name = "FORMAT", display_order = 100)]
    log_format: LogFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(UNUSABLE)
    })
}

fn run() -> anyhow::Result<ExitCode> {
    files::load_dotenv()?;
    let Cli { command, log_format } = Cli::parse();
    start_log(command.log_filter(), log_format);
    service::raise_open_file_limit();

    let runtime = tokio::runtime::Runtime::new()?;
    let status = runtime.block_on(command.run());
    // Whatever is still running is in the books, and must not hold up the exit.
    runtime.shutdown_background();
    status
}

fn start_log(default_filter: &str, format: LogFormat) {
    let filter = EnvFilter::try_from_env("EARNEST_LOG").unwrap_or_else(|_| default_filter.into());
    let logger = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_writer(std::io::stderr)
        // A failed write would be reported on standard error too, which panics on a full disk.
        .log_internal_errors(false);
    match format {
        LogFormat::Text => logger.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logger.json().flatten_event(true).init(),
    }
}
