//! `earnest verify`

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, ensure};
use earnest_dashboard::report_page;
use earnest_direct::examine_heartwood;
use earnest_evidence::{
    examine::{FileReport, Validity, examine},
    trust::Trust,
};
use rayon::prelude::*;
use url::Url;

use super::{flags::PUBLIC_DRAND, terminal::printable};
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
    trust: Option<PathBuf>,
    /// Check a receipt of Heartwood's against this pool, with no trust file
    #[arg(long, value_name = "FILE")]
    pool: Option<PathBuf>,
    /// Ask drand to confirm a Heartwood receipt's randomness
    #[arg(long, requires = "pool")]
    online: bool,
    /// The drand HTTP endpoint to ask
    #[arg(long, value_name = "URL", default_value = PUBLIC_DRAND, requires = "online")]
    drand: Url,
    /// Print a JSON object for each file, one to a line
    #[arg(long)]
    json: bool,
    /// Also write the report as one HTML file, which holds the prompt and the answer
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub async fn run(
    Args { file, trust, pool, online, drand, json, html }: Args,
) -> anyhow::Result<ExitCode> {
    ensure!(html.is_none() || !file.is_dir(), "--html takes one file, not a folder");
    let paths = match file.is_dir() {
        true => json_files(&file, trust.as_deref())?,
        false => vec![file.clone()],
    };
    let reports = match pool {
        Some(pool) => of_heartwood(&paths, &pool, online.then_some(&drand)).await,
        None => of_earnest(&paths, trust.as_deref()),
    };
    if let Some(page) = html {
        write_page(&reports[0], &file, &page)?;
    }

    let mut out = std::io::stdout().lock();
    for (report, path) in reports.iter().zip(&paths) {
        match (json, file.is_dir()) {
            (true, _) => writeln!(out, "{}", report.to_json(Some(path)))?,
            (false, true) => writeln!(out, "{}: {}", path.display(), report.conclusion())?,
            (false, false) => write!(out, "{}{report}", quoted_answer(report))?,
        }
    }
    let worst = reports.iter().map(|report| report.verdict as u8).max();
    Ok(ExitCode::from(worst.unwrap_or(Validity::Unreadable as u8)))
}

fn write_page(report: &FileReport, file: &Path, page: &Path) -> anyhow::Result<()> {
    let is_input =
        page.canonicalize().is_ok_and(|page| file.canonicalize().is_ok_and(|it| it == page));
    ensure!(!is_input, "--html would replace the file that is being verified");
    // If it cannot be read, the report says so.
    let html = report_page(report, file, &files::text(file).unwrap_or_default());
    std::fs::write(page, html).with_context(|| format!("cannot write {}", page.display()))
}

/// Each line is marked, so that none can pass for a check or a verdict.
fn quoted_answer(report: &FileReport) -> String {
    let answer = printable(report.answer().unwrap_or_default());
    answer.lines().map(|line| format!("  > {line}\n")).collect()
}

fn of_earnest(paths: &[PathBuf], trust: Option<&Path>) -> Vec<FileReport> {
    let trust = trust.map(files::json::<Trust>).transpose();
    let report = |path: &PathBuf| match (&files::text(path), &trust) {
        (Ok(text), Ok(trust)) => examine(text, trust.as_ref()),
        (Err(error), _) | (_, Err(error)) => FileReport::unreadable(format!("{error:#}")),
    };
    paths.par_iter().map(report).collect()
}

async fn of_heartwood(paths: &[PathBuf], pool: &Path, drand: Option<&Url>) -> Vec<FileReport> {
    let (pool, mut reports) = (files::text(pool), Vec::new());
    for path in paths {
        reports.push(match (&files::text(path), &pool) {
            (Ok(receipt), Ok(pool)) => examine_heartwood(receipt, pool, drand).await,
            (Err(error), _) | (_, Err(error)) => FileReport::unreadable(format!("{error:#}")),
        });
    }
    reports
}

fn json_files(folder: &Path, trust: Option<&Path>) -> anyhow::Result<Vec<PathBuf>> {
    let entries =
        folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> =
        entries.with_context(|| format!("cannot read {}", folder.display()))?;
    let trust = trust.and_then(|trust| trust.canonicalize().ok());
    files.retain(|file| {
        file.extension().is_some_and(|kind| kind.eq_ignore_ascii_case("json"))
            && file.canonicalize().ok() != trust
    });
    ensure!(!files.is_empty(), "{} has no .json files", folder.display());
    files.sort();
    Ok(files)
}
