//! What users stored with a release opens whole in every later one.
//!
//! The files are in `vectors/stored`, and never change. If a test here fails, fix the product.

mod books;
mod files;
mod restored;
mod settling;
mod verdicts;

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use serde_json::Value;
use tempfile::TempDir;

const RELEASE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../vectors/stored/0.1.0");

/// The path of a stored file or folder, which must only be read.
fn stored(name: &str) -> PathBuf {
    Path::new(RELEASE).join(name)
}

/// A copy of the files in a stored folder. They are private, as keys must be and Git cannot keep them.
fn copy_of(folder: &str) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(stored(folder)).unwrap().map(Result::unwrap) {
        if entry.path().is_file() {
            let file = copy.path().join(entry.file_name());
            fs::copy(entry.path(), &file).unwrap();
            fs::set_permissions(file, Permissions::from_mode(0o600)).unwrap();
        }
    }
    copy
}

fn read_json(file: impl AsRef<Path>) -> Value {
    let file = file.as_ref();
    let bytes = fs::read(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    serde_json::from_slice(&bytes).unwrap()
}

/// Asserts that `now` says all that was said `then`. An object may have gained fields.
#[track_caller]
fn assert_still_says(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => {
            for (name, then) in fields {
                assert_still_says(&now[name], then, &format!("{place}/{name}"));
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            for (index, (now, then)) in now.iter().zip(then).enumerate() {
                assert_still_says(now, then, &format!("{place}/{index}"));
            }
        }
        _ => assert_eq!(now, then, "{place} is not what the release said"),
    }
}

/// Drops these fields from an object.
fn forget(object: &mut Value, fields: &[&str]) {
    if let Some(object) = object.as_object_mut() {
        object.retain(|name, _| !fields.contains(&name.as_str()));
    }
}
