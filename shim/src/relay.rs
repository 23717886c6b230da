//! Passing lines both ways between a client and its server.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    process::{Child, ExitStatus},
    sync::Arc,
};

use crate::{Error, LogFile, messages::RunningCalls};

/// The longest message that is relayed, which is also the longest that the gate reads.
const MAX_MESSAGE_BYTES: u64 = 16 << 20;

/// Relays between this process's standard input and output and the server's, until the server ends.
///
/// An error on the way to the server closes its input, and is given to `on_client_error`.
pub fn relay(
    mut server: Child,
    mut log: LogFile,
    on_client_error: impl FnOnce(Error) + Send + 'static,
) -> Result<ExitStatus, Error> {
    let (to_server, from_server) =
        server.stdin.take().zip(server.stdout.take()).ok_or(Error::NoPipes)?;
    let calls = Arc::new(RunningCalls::default());
    let asked = calls.clone();
    // When the client goes, this closes the server's input, which is how MCP tells it to stop.
    std::thread::spawn(move || {
        let relayed = copy_lines(io::stdin().lock(), to_server, |line| {
            asked.track(&line);
            Ok(line)
        });
        relayed.unwrap_or_else(on_client_error);
    });
    let relayed = copy_lines(BufReader::new(from_server), io::stdout(), |line| {
        calls.log_responses(line, &mut log)
    });
    if relayed.is_err() {
        server.kill()?;
    }
    let status = server.wait()?;
    relayed.map(|()| status)
}

fn copy_lines(
    mut from: impl BufRead,
    mut to: impl Write,
    mut edit: impl FnMut(Vec<u8>) -> Result<Vec<u8>, Error>,
) -> Result<(), Error> {
    loop {
        let mut line = Vec::new();
        let length = (&mut from).take(MAX_MESSAGE_BYTES + 1).read_until(b'\n', &mut line)?;
        if length as u64 > MAX_MESSAGE_BYTES {
            return Err(Error::TooLong);
        }
        if length == 0 {
            return Ok(());
        }
        to.write_all(&edit(line)?)?;
        to.flush()?;
    }
}
