//! What `earnest calibrate` and `earnest audit` share: the questions, the endpoint and the output.

mod connection;
mod questions;

use std::{
    io::Write,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, ensure};
use serde::Serialize;
use tempfile::NamedTempFile;

pub use self::{
    connection::{Connection, KEY_VARIABLE, REFERENCE_KEY_VARIABLE},
    questions::{Questions, Source},
};

/// A file that appears whole or not at all. It is made first, so that a bad path costs no calls.
pub struct Output {
    path: PathBuf,
    draft: NamedTempFile,
}

impl Output {
    pub fn create(path: &Path) -> anyhow::Result<Self> {
        let create = || {
            let path = path::absolute(path)?;
            ensure!(!path.is_dir(), "it is a folder");
            let draft = NamedTempFile::new_in(path.parent().context("it has no folder")?)?;
            Ok(Self { path, draft })
        };
        create().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn write(mut self, contents: &impl Serialize) -> anyhow::Result<()> {
        let json = serde_json::to_string_pretty(contents)?;
        let written = writeln!(self.draft, "{json}");
        let written = written.and_then(|()| Ok(self.draft.persist(&self.path)?));
        written.map(drop).with_context(|| format!("cannot write {}", self.path.display()))
    }
}
