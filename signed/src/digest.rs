//! SHA-256 over a list of fields.

use alloy_primitives::B256;
use sha2::{Digest, Sha256};

/// SHA-256 of `bytes`.
pub fn sha256(bytes: impl AsRef<[u8]>) -> B256 {
    B256::new(Sha256::digest(bytes).into())
}

/// SHA-256 of `label` and then each field, every one behind its length as a big-endian `u64`.
pub fn of_fields<T: AsRef<[u8]>>(label: &str, fields: impl IntoIterator<Item = T>) -> B256 {
    let mut hash = Sha256::new();
    let mut absorb = |field: &[u8]| {
        hash.update((field.len() as u64).to_be_bytes());
        hash.update(field);
    };
    absorb(label.as_bytes());
    fields.into_iter().for_each(|field| absorb(field.as_ref()));
    B256::new(hash.finalize().into())
}
