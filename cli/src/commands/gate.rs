//! `earnest gate`

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, ensure};
use earnest_harness::{
    expression::{Expression, Meter},
    gate::{self, CALL, ClaimVerdict, Mode, Reading},
};
use earnest_shim::log::{self, VerifyingKey};
use earnest_signed::B256;

use crate::files;

#[derive(clap::Args)]
#[command(
    after_help = "It prints what may go on, as JSON. Exit status: 1 if a claim is fabricated \
    or contradicts its tool, or if the report or the log is damaged; 2 if a file cannot be read."
)]
pub struct Args {
    /// The report: {"claims": [{"subject", "call", "result"}], "unchecked": [SUBJECT]}
    report: PathBuf,
    /// The log that `earnest shim` wrote
    #[arg(long, value_name = "FILE")]
    log: PathBuf,
    /// The shim's public key [default: the one in LOG.pub]
    #[arg(long, value_name = "HEX")]
    public_key: Option<B256>,
    /// A file of the subjects that were asked about, one to a line [default: the report's own]
    #[arg(long, value_name = "FILE")]
    subjects: Option<PathBuf>,
    /// What a call is about: a string, or a list of them
    #[arg(long, value_name = "CEL", default_value = "call.strings")]
    subject: Expression,
    /// What a true claim gives as a call's result
    #[arg(long, value_name = "CEL", default_value = "call.body")]
    result: Expression,
    /// Whether a call failed
    #[arg(long, value_name = "CEL", default_value = "call.error")]
    error: Expression,
    /// Pass every claim with its verdict, instead of only those that are verified
    #[arg(long)]
    annotate: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { report, log, public_key, subjects, subject, result, error, annotate } = args;
    for input in [&subject, &result, &error].into_iter().flat_map(Expression::inputs) {
        ensure!(input == CALL, "an expression may read {CALL:?}, and not {input:?}");
    }
    let calls = match log::calls(&files::text(&log)?, key(public_key, &log)?) {
        Ok(calls) => calls,
        Err(broken) => {
            eprintln!("{}: {broken}", log.display());
            return Ok(ExitCode::FAILURE);
        }
    };
    let subjects = subjects.as_deref().map(files::text).transpose()?.map(|text| {
        text.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect()
    });

    let reading = Reading { subject: &subject, result: &result, error: Some(&error) };
    let meter = &mut Meter::unlimited();
    let findings = gate::judge(&files::text(&report)?, subjects, &calls, reading, meter)
        .context("cannot hold the report against its calls")?;
    if !findings.readable {
        eprintln!("{} is cut off or is not a report, so nothing passes", report.display());
    }
    for (subject, verdict) in findings.verdicts.iter().chain(&findings.unexpected) {
        if *verdict != ClaimVerdict::Verified {
            eprintln!("{}: {subject:?}", verdict.name());
        }
    }
    let mode = if annotate { Mode::Annotate } else { Mode::Block };
    println!("{}", findings.output(mode)?.to_json(meter)?);
    Ok(if findings.is_false() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn key(given: Option<B256>, log: &Path) -> anyhow::Result<VerifyingKey> {
    let file = log.with_added_extension("pub");
    let key = match given {
        Some(key) => key,
        None => files::text(&file)?.trim().parse().with_context(|| file.display().to_string())?,
    };
    VerifyingKey::from_bytes(&key.0).ok().context("the public key is not an Ed25519 key")
}
