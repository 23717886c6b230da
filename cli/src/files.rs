//! Reading the files that users write.

use std::{
    fmt::Display, fs::File, io::Read, os::unix::fs::PermissionsExt, path::Path, str::FromStr,
};

use anyhow::{Context, anyhow, ensure};
use earnest_evidence::{calibrate::Profile, item::Item, pool_file};
use earnest_harness::manifest::{MAX_MANIFEST_BYTES, read_roots, write_roots};
use serde::de::DeserializeOwned;

/// The largest file that is read: a bundle at its limit.
const MAX_BYTES: u64 = earnest_evidence::dispute::MAX_BUNDLE_BYTES as u64;

/// A file's text, in the encoding that its byte-order mark gives, and otherwise in UTF-8.
pub fn text(path: &Path) -> anyhow::Result<String> {
    text_within(path, MAX_BYTES)
}

/// The text of a manifest or of settings. Parsing TOML can take many times its size in memory.
pub fn settings_text(path: &Path) -> anyhow::Result<String> {
    text_within(path, MAX_MANIFEST_BYTES as u64)
}

fn text_within(path: &Path, limit: u64) -> anyhow::Result<String> {
    let read = || {
        let mut bytes = Vec::new();
        File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= limit, "it is larger than {limit} bytes");
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!malformed, "it is not UTF-8 text");
        Ok(text.into_owned())
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// A TOML file's contents.
pub fn toml<T: DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    crate::settings::resolve(path, &settings_text(path)?, Vec::new())
}

/// A JSON file's contents.
pub fn json<T: DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    serde_json::from_str(&text(path)?).with_context(|| format!("cannot use {}", path.display()))
}

/// A calibration profile.
pub fn profile(path: &Path) -> anyhow::Result<Profile> {
    Profile::from_json(text(path)?.as_bytes()).with_context(|| path.display().to_string())
}

/// The items in a pool's file.
pub fn pool(path: &Path) -> anyhow::Result<Vec<Item>> {
    pool_file::read(path).with_context(|| path.display().to_string())
}

/// The root certificates in a PEM file, which must hold at least one.
pub fn roots(path: &Path) -> anyhow::Result<String> {
    let roots = read_roots(&text(path)?).unwrap_or_default();
    ensure!(!roots.is_empty(), "{} holds no PEM certificate", path.display());
    // Written anew, so that a private key in the same file goes no further.
    Ok(write_roots(&roots))
}

/// The key in a file that only its owner can read.
pub fn key<T: FromStr<Err: Display>>(path: &Path) -> anyhow::Result<T> {
    let (text, shown) = (text(path)?, path.display());
    let mode = path.metadata()?.permissions().mode();
    ensure!(mode & 0o077 == 0, "others can read the key in {shown}; run: chmod 600 {shown}");
    text.trim().parse().map_err(|error| anyhow!("cannot use {shown}: {error}"))
}

/// Sets the variables in `./.env` that the environment does not.
pub fn load_dotenv() -> anyhow::Result<()> {
    let file = Path::new(".env");
    if file.is_file() {
        // The library's error would quote the line, with its secret.
        dotenvy::from_read(settings_text(file)?.as_bytes())
            .map_err(|_| anyhow!(".env has a line that is not NAME=value"))?;
    }
    Ok(())
}
