//! `earnest verify`

mod examine;
mod report;

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, ensure};
use earnest_evidence::trust::Trust;
use rayon::prelude::*;

pub use self::{
    examine::examine,
    report::{Report, Verdict},
};
use crate::files;

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 valid, 1 invalid, 2 unreadable. For a folder, the worst of its files."
)]
pub struct Args {
    /// A receipt or a bundle, or a folder of them
    file: PathBuf,
    /// The contract, notaries, upstreams, roots and beacon to trust
    #[arg(long, value_name = "FILE")]
    trust: PathBuf,
    /// Print a JSON object for each file, one to a line
    #[arg(long)]
    json: bool,
}

pub fn run(Args { file, trust: trust_file, json }: Args) -> anyhow::Result<ExitCode> {
    let report = |file: &Path, trust: &anyhow::Result<Trust>| match (files::text(file), trust) {
        (Ok(text), Ok(trust)) => examine(&text, trust),
        (Err(error), _) => Report::unreadable(format!("{error:#}")),
        (_, Err(error)) => Report::unreadable(format!("{error:#}")),
    };
    let trust = files::json(&trust_file);
    let reports: Vec<_> = match file.is_dir() {
        true => json_files(&file, &trust_file)?
            .into_par_iter()
            .map(|file| (report(&file, &trust), file))
            .collect(),
        false => vec![(report(&file, &trust), file.clone())],
    };

    let mut out = std::io::stdout().lock();
    for (report, path) in &reports {
        match (json, file.is_dir()) {
            (true, _) => writeln!(out, "{}", report.to_json(path)?)?,
            (false, true) => writeln!(out, "{}: {}", path.display(), report.conclusion())?,
            (false, false) => write!(out, "{report}")?,
        }
    }
    Ok(ExitCode::from(
        reports
            .iter()
            .map(|(report, _)| report.verdict as u8)
            .max()
            .unwrap_or(Verdict::Unreadable as u8),
    ))
}

fn json_files(folder: &Path, trust: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let entries =
        folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> =
        entries.with_context(|| format!("cannot read {}", folder.display()))?;
    let trust = trust.canonicalize().ok();
    files.retain(|file| {
        file.extension().is_some_and(|kind| kind.eq_ignore_ascii_case("json"))
            && file.canonicalize().ok() != trust
    });
    ensure!(!files.is_empty(), "{} has no .json files", folder.display());
    files.sort();
    Ok(files)
}
