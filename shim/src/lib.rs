//! Stands between an MCP client and its server, and gives each tool call an id and a signed receipt.
//!
//! [`relay`] passes the messages on, and appends the receipts to a [`LogFile`]. [`log::calls`] reads
//! them back for the [gate](earnest_harness::gate).

pub mod log;
mod log_file;
mod messages;
mod relay;

pub use self::{log_file::LogFile, relay::relay};

/// Why the shim cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file or a pipe failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The file is not this key's log.
    #[error(transparent)]
    BrokenLog(#[from] log::BrokenLog),
    /// A receipt cannot be written as JSON.
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    /// The server's standard input and output were not piped.
    #[error("the server has no pipes")]
    NoPipes,
    /// The client or the server sent more than the gate would read.
    #[error("a message is longer than 16 MiB")]
    TooLong,
}
