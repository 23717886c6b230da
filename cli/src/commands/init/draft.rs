//! Files that are written only once all of them are known to be new.

use std::{
    fmt::Display,
    fs::{self, OpenOptions, Permissions},
    io::Write,
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{Context, ensure};
use earnest_signed::{B256, Signer};

use crate::files;

const PRIVATE: u32 = 0o600;
const PUBLIC: u32 = 0o644;
const DOTENV: &str = ".env";

#[derive(Default)]
pub struct Draft {
    files: Vec<(PathBuf, String, u32)>,
    /// Lines to add to `.env`.
    variables: String,
}

impl Draft {
    /// A file that only its owner can read.
    pub fn private(&mut self, path: impl Into<PathBuf>, text: String) {
        self.files.push((path.into(), text, PRIVATE));
    }

    /// A file that holds no secret.
    pub fn public(&mut self, path: &str, text: String) {
        self.files.push((path.into(), text, PUBLIC));
    }

    /// The key in `path`, which is `new` unless the file exists.
    pub fn key<K: FromStr<Err: Display>>(&mut self, path: &Path, new: &str) -> anyhow::Result<K> {
        if path.exists() {
            return files::key(path);
        }
        self.private(path, format!("{new}\n"));
        new.parse().map_err(|error| anyhow::anyhow!("{error}"))
    }

    /// The wallet's key in `path`, or a new one.
    pub fn wallet(&mut self, path: impl AsRef<Path>) -> anyhow::Result<Signer> {
        self.key(path.as_ref(), &B256::new(Signer::generate().secret()).to_string())
    }

    /// A line for `.env`, after whatever it has, which may not end in a newline.
    pub fn variable(&mut self, name: &str, value: &str) {
        self.variables += &format!("\n{name}={value}\n");
    }

    pub fn write(self) -> anyhow::Result<()> {
        for (path, ..) in &self.files {
            ensure!(!path.exists(), "{} is already there, so nothing was written", path.display());
        }
        for (path, text, mode) in &self.files {
            put(path, text, OpenOptions::new().write(true).create_new(true).mode(*mode))?;
        }
        if !self.variables.is_empty() {
            // An existing .env may be readable by others, and is about to hold a key.
            if Path::new(DOTENV).exists() {
                fs::set_permissions(DOTENV, Permissions::from_mode(PRIVATE))
                    .with_context(|| format!("cannot make {DOTENV} private"))?;
            }
            let mut options = OpenOptions::new();
            put(DOTENV.as_ref(), &self.variables, options.append(true).create(true).mode(PRIVATE))?;
        }
        Ok(())
    }
}

/// 256 random bits, in hex.
pub fn random_token() -> String {
    format!("{:x}", B256::new(rand::random()))
}

fn put(path: &Path, text: &str, options: &OpenOptions) -> anyhow::Result<()> {
    let write = || {
        let mut file = options.open(path)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    eprintln!("wrote {}", path.display());
    Ok(())
}
