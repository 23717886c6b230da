//! `earnest shim`

mod ledger;
mod messages;

use std::{
    ffi::OsString,
    io::{self, BufRead, BufReader, Read, Write},
    path::PathBuf,
    process::{Command, ExitCode, Stdio},
    sync::Arc,
};

use anyhow::{Context, ensure};

use self::{ledger::Ledger, messages::Calls};
use super::measure::{KEY_VARIABLE, REFERENCE_KEY_VARIABLE};

/// The longest message that is relayed, which is also the longest that the gate reads.
const MAX_MESSAGE_BYTES: u64 = 16 << 20;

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
    let mut ledger =
        Ledger::open(&log, &key).with_context(|| format!("cannot use {}", log.display()))?;

    let mut server = Command::new(&command[0]);
    server.args(&command[1..]).stdin(Stdio::piped()).stdout(Stdio::piped());
    // Earnest's own secrets, which may have come from `.env`, are not the server's.
    for (name, _) in std::env::vars_os() {
        let is_endpoint_key = name == KEY_VARIABLE || name == REFERENCE_KEY_VARIABLE;
        if is_endpoint_key || name.as_encoded_bytes().starts_with(b"EARNEST_") {
            server.env_remove(name);
        }
    }
    let mut server =
        server.spawn().with_context(|| format!("cannot start {}", command[0].display()))?;
    let (to_server, from_server) =
        server.stdin.take().zip(server.stdout.take()).context("the server has no pipes")?;

    let calls = Arc::new(Calls::default());
    let asked = calls.clone();
    // When the client goes, this closes the server's input, which is how MCP tells it to stop.
    std::thread::spawn(move || {
        let relayed = relay(io::stdin().lock(), to_server, |line| {
            asked.note(&line);
            Ok(line)
        });
        relayed.unwrap_or_else(|error| eprintln!("error: {error:#}"));
    });
    let relayed =
        relay(BufReader::new(from_server), io::stdout(), |line| calls.stamp(line, &mut ledger));
    if relayed.is_err() {
        server.kill()?;
    }
    let status = server.wait()?;
    relayed?;
    Ok(status.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, Into::into))
}

fn relay(
    mut from: impl BufRead,
    mut to: impl Write,
    mut edit: impl FnMut(Vec<u8>) -> anyhow::Result<Vec<u8>>,
) -> anyhow::Result<()> {
    loop {
        let mut line = Vec::new();
        let length = (&mut from).take(MAX_MESSAGE_BYTES + 1).read_until(b'\n', &mut line)?;
        ensure!(length as u64 <= MAX_MESSAGE_BYTES, "a message is longer than 16 MiB");
        if length == 0 {
            return Ok(());
        }
        to.write_all(&edit(line)?)?;
        to.flush()?;
    }
}
