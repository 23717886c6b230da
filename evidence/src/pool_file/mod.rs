//! Reads a pool from a buyer's own evaluation file, in JSON Lines or CSV.

mod json_lines;
mod row;
mod table;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::Read;
use std::path::Path;

pub use self::row::BadRow;
use crate::audit::MAX_POOL_SIZE;
use crate::item::Item;

/// The largest pool file, in bytes.
pub const MAX_BYTES: usize = 256 << 20;

/// Why a file is not a pool.
#[derive(Debug, thiserror::Error)]
pub enum InvalidPoolFile {
    /// The file cannot be read.
    #[error("cannot read the pool: {0}")]
    Io(#[from] std::io::Error),
    /// The file is past a limit.
    #[error("a pool may have at most {MAX_POOL_SIZE} items and {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    /// The file has no rows.
    #[error("the pool has no items")]
    Empty,
    /// The file is in neither format.
    #[error(
        "the pool is neither JSON Lines nor CSV with a header that has \"answer\", \"grader\" and \
         either \"request\" or \"prompt\""
    )]
    Format,
    /// A row is not an item.
    #[error("line {line}: {problem}")]
    Row {
        /// The line on which the row starts, counting from 1.
        line: usize,
        /// What is wrong with it.
        problem: BadRow,
    },
}

/// A row's item, or what is wrong with it, and the row's offset in the text.
type Located = (usize, Result<Item, BadRow>);

/// Reads the pool at `path`. Every item is self-contained, and gets a fresh salt.
pub fn read(path: impl AsRef<Path>) -> Result<Vec<Item>, InvalidPoolFile> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    parse(&bytes)
}

/// Reads a pool from a file's contents, as [`read`] does.
pub fn parse(bytes: &[u8]) -> Result<Vec<Item>, InvalidPoolFile> {
    if bytes.len() > MAX_BYTES {
        return Err(InvalidPoolFile::TooLarge);
    }
    let text =
        str::from_utf8(bytes).map_err(|error| at(bytes, error.valid_up_to(), BadRow::Encoding))?;
    let text = text.trim_start_matches('\u{feff}');
    match text.trim_start().chars().next() {
        None => Err(InvalidPoolFile::Empty),
        Some('{') => collect(text, json_lines::rows(text)),
        Some(_) => collect(text, table::rows(text).ok_or(InvalidPoolFile::Format)?),
    }
}

fn collect(text: &str, rows: impl Iterator<Item = Located>) -> Result<Vec<Item>, InvalidPoolFile> {
    let items = rows
        .take(MAX_POOL_SIZE as usize + 1)
        .map(|(offset, item)| item.map_err(|problem| at(text.as_bytes(), offset, problem)))
        .collect::<Result<Vec<_>, _>>()?;
    match items.len() {
        0 => Err(InvalidPoolFile::Empty),
        size if size > MAX_POOL_SIZE as usize => Err(InvalidPoolFile::TooLarge),
        _ => Ok(items),
    }
}

/// Names the first line at or after `offset` that is not blank.
fn at(bytes: &[u8], offset: usize, problem: BadRow) -> InvalidPoolFile {
    let before = &bytes[..bytes.len() - bytes[offset..].trim_ascii_start().len()];
    let count = |ending| before.iter().filter(|&&byte| byte == ending).count();
    InvalidPoolFile::Row { line: 1 + count(b'\n').max(count(b'\r')), problem }
}
