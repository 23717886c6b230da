//! The shim's log and key, on disk.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Seek, SeekFrom, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use earnest_harness::gate::log::{Chain, SigningKey, ToolReceipt};
use earnest_signed::B256;

use crate::files;

pub struct Ledger {
    file: File,
    key: SigningKey,
    chain: Chain,
    /// How much of the file the chain has followed.
    checked: u64,
}

impl Ledger {
    /// Fails unless every line so far is this key's.
    pub fn open(log: &Path, key_file: &Path) -> anyhow::Result<Self> {
        let file = File::options().read(true).append(true).create(true).mode(0o600).open(log)?;
        file.lock()?;
        if !key_file.exists() {
            let mut new =
                File::options().write(true).create_new(true).mode(0o600).open(key_file)?;
            writeln!(new, "{}", B256::new(rand::random()))?;
            new.sync_all()?;
        }
        let key = SigningKey::from_bytes(&files::key::<B256>(key_file)?.0);
        let public = key.verifying_key();
        let mut ledger = Self { file, key, chain: Chain::new(public), checked: 0 };
        ledger.catch_up()?;
        fs::write(log.with_added_extension("pub"), format!("{}\n", B256::new(public.to_bytes())))?;
        ledger.file.unlock()?;
        Ok(ledger)
    }

    /// Returns once the receipt is on disk.
    pub fn append(&mut self, receipt: &ToolReceipt) -> anyhow::Result<()> {
        self.file.lock()?;
        self.catch_up()?;
        self.file.write_all(self.chain.next_line(&self.key, receipt)?.as_bytes())?;
        self.file.sync_data()?;
        Ok(self.file.unlock()?)
    }

    /// Follows what has been added since, by this shim or by another.
    fn catch_up(&mut self) -> anyhow::Result<()> {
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
