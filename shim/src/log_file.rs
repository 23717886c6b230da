//! The log on disk.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Seek, SeekFrom, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use earnest_signed::B256;

use crate::{
    Error,
    log::{Chain, SigningKey, ToolReceipt},
};

/// A log that is open for appending. Several shims may share one.
pub struct LogFile {
    file: File,
    key: SigningKey,
    chain: Chain,
    /// How much of the file the chain has followed.
    checked: u64,
}

impl LogFile {
    /// Opens or makes the log at `path`, and writes its public key to `PATH.pub`. Fails unless every
    /// line so far is this key's.
    ///
    /// `key` runs while the log is locked, so that shims that start together make only one key.
    pub fn open<E: From<Error>>(
        path: &Path,
        key: impl FnOnce() -> Result<SigningKey, E>,
    ) -> Result<Self, E> {
        let file = File::options().read(true).append(true).create(true).mode(0o600).open(path);
        let file = file.and_then(|file| file.lock().map(|()| file)).map_err(Error::Io)?;
        Ok(Self::of_locked(file, path, key()?)?)
    }

    fn of_locked(file: File, path: &Path, key: SigningKey) -> Result<Self, Error> {
        let public = key.verifying_key();
        let mut log = Self { file, key, chain: Chain::new(public), checked: 0 };
        log.read_new_lines()?;
        fs::write(path.with_added_extension("pub"), format!("{}\n", B256::new(public.to_bytes())))?;
        log.file.unlock()?;
        Ok(log)
    }

    /// Returns once the receipt is on disk.
    pub(crate) fn append(&mut self, receipt: &ToolReceipt) -> Result<(), Error> {
        self.file.lock()?;
        self.read_new_lines()?;
        self.file.write_all(self.chain.next_line(&self.key, receipt)?.as_bytes())?;
        self.file.sync_data()?;
        Ok(self.file.unlock()?)
    }

    /// Checks what has been added since, by this shim or by another.
    fn read_new_lines(&mut self) -> Result<(), Error> {
        let mut reader = BufReader::new(&self.file);
        reader.seek(SeekFrom::Start(self.checked))?;
        let mut line = Vec::new();
        while reader.read_until(b'\n', &mut line)? > 0 {
            // A shim died as it wrote this, before any client had the call's id.
            if !line.ends_with(b"\n") && Chain::may_begin_line(&line) {
                return Ok(self.file.set_len(self.checked)?);
            }
            self.chain.follow(&line)?;
            self.checked += line.len() as u64;
            line.clear();
        }
        Ok(())
    }
}
