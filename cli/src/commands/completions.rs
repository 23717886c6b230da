//! `earnest completions`

use std::{io::Write, process::ExitCode};

use clap::CommandFactory;
use clap_complete::Shell;

#[derive(clap::Args)]
#[command(after_help = "For example, in ~/.bashrc: source <(earnest completions bash)")]
pub struct Args {
    /// The shell
    shell: Shell,
}

pub fn run(Args { shell }: Args) -> anyhow::Result<ExitCode> {
    // Not straight to the output, since the library panics if that is closed.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::Cli::command(), "earnest", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
