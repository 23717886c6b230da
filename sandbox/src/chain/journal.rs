//! The chain's only durable state: a line for each transaction, with its block's time and its signed bytes.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::Path,
};

use alloy::primitives::Bytes;

/// A transaction as it was mined.
pub(super) struct Entry {
    pub(super) time: u64,
    pub(super) raw: Bytes,
}

pub(super) struct Journal {
    file: File,
    /// Where the last whole line ends. Anything after it was cut short and never answered, so it is written over.
    end: u64,
}

impl Journal {
    /// Locks the journal in `folder` and reads its entries.
    pub(super) fn open(folder: &Path) -> io::Result<(Self, Vec<Entry>)> {
        fs::create_dir_all(folder)?;
        let path = folder.join("chain.journal");
        let failure = |kind, what: &str| io::Error::new(kind, format!("{} {what}", path.display()));

        let mut file =
            File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
        file.try_lock().map_err(|error| match error {
            fs::TryLockError::WouldBlock => {
                failure(io::ErrorKind::ResourceBusy, "is in use by another chain")
            }
            fs::TryLockError::Error(error) => error,
        })?;
        let mut text = String::new();
        file.read_to_string(&mut text)?;

        let whole = &text[..text.rfind('\n').map_or(0, |newline| newline + 1)];
        let entries = whole.lines().map(parse).collect::<Option<_>>();
        let entries = entries.ok_or_else(|| failure(io::ErrorKind::InvalidData, "is damaged"))?;
        Ok((Self { file, end: whole.len() as u64 }, entries))
    }

    /// Returns once `entry` is on disk.
    pub(super) fn append(&mut self, entry: &Entry) -> io::Result<()> {
        let line = format!("{} {}\n", entry.time, entry.raw);
        self.file.seek(SeekFrom::Start(self.end))?;
        if let Err(error) =
            self.file.write_all(line.as_bytes()).and_then(|()| self.file.sync_data())
        {
            // The line is removed, so that a transaction that was reported as failed is never
            // replayed.
            self.file.set_len(self.end)?;
            return Err(error);
        }
        self.end += line.len() as u64;
        Ok(())
    }
}

fn parse(line: &str) -> Option<Entry> {
    let (time, raw) = line.split_once(' ')?;
    Some(Entry { time: time.parse().ok()?, raw: raw.parse().ok()? })
}
