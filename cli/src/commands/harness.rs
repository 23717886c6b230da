//! `earnest harness`

use std::{path::PathBuf, process::ExitCode};

use earnest_harness::manifest::Document;

use crate::files;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Validate a manifest, and print its routes as a Mermaid flowchart
    #[command(after_help = "Exit status: 0 if it is valid, 1 if not, 2 if it cannot be read.")]
    Check {
        /// The manifest's TOML
        manifest: PathBuf,
    },
}

pub fn run(Command::Check { manifest }: Command) -> anyhow::Result<ExitCode> {
    match Document::parse(&files::settings_text(&manifest)?) {
        Ok(document) => {
            print!("{}", document.mermaid());
            Ok(ExitCode::SUCCESS)
        }
        Err(error) => {
            eprintln!("{}: {error}", manifest.display());
            Ok(ExitCode::FAILURE)
        }
    }
}
