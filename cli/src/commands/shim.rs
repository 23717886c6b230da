//! `earnest shim`

use std::{
    ffi::OsString,
    fs::File,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    process::{Command, ExitCode, Stdio},
};

use anyhow::Context;
use earnest_shim::{LogFile, log::SigningKey, relay};
use earnest_signed::B256;

use super::measure::{KEY_VARIABLE, REFERENCE_KEY_VARIABLE};
use crate::files;

#[derive(clap::Args)]
pub struct Args {
    /// The log to append to. Several shims may share one. The public key goes in FILE.pub
    #[arg(long, value_name = "FILE", default_value = "tool-calls.jsonl")]
    log: PathBuf,
    /// The signing key's file, which is made if it is not there [default: LOG.key]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// The MCP server, which speaks on its standard input and output
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn run(Args { log, key, command }: Args) -> anyhow::Result<ExitCode> {
    let key = key.unwrap_or_else(|| log.with_added_extension("key"));
    let log = LogFile::open(&log, || read_or_make_key(&key))
        .with_context(|| format!("cannot use {}", log.display()))?;

    let mut server = Command::new(&command[0]);
    server.args(&command[1..]).stdin(Stdio::piped()).stdout(Stdio::piped());
    // Earnest's own secrets, which may have come from `.env`, are not the server's.
    for (name, _) in std::env::vars_os() {
        let is_endpoint_key = name == KEY_VARIABLE || name == REFERENCE_KEY_VARIABLE;
        if is_endpoint_key || name.as_encoded_bytes().starts_with(b"EARNEST_") {
            server.env_remove(name);
        }
    }
    let server =
        server.spawn().with_context(|| format!("cannot start {}", command[0].display()))?;
    let status = relay(server, log, |error| eprintln!("error: {error}"))?;
    Ok(status.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, Into::into))
}

fn read_or_make_key(file: &Path) -> anyhow::Result<SigningKey> {
    if !file.exists() {
        let mut new = File::options().write(true).create_new(true).mode(0o600).open(file)?;
        writeln!(new, "{}", B256::new(rand::random()))?;
        new.sync_all()?;
    }
    Ok(SigningKey::from_bytes(&files::key::<B256>(file)?.0))
}
