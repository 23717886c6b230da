//! Heartwood's pools, read from a file and held against a receipt's commitment.

use alloy_primitives::hex;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::{Refusal, receipt::Commitment};

const FIELD_END: &str = "\x1f";
const ITEM_END: &str = "\x1e";

#[derive(Deserialize)]
pub(super) struct Question {
    id: usize,
    pub(super) question: String,
    pub(super) answer: String,
}

/// The committed questions, by id.
pub(super) fn read(file: &str, committed: &Commitment) -> Result<Vec<Question>, Refusal> {
    let mut questions = Vec::new();
    let mut hash = Sha256::new();
    for (line, text) in (1..).zip(file.lines()).filter(|(_, text)| !text.trim().is_empty()) {
        let refuse = |problem: String| Refusal::PoolFile { line, problem };
        let item: Question =
            serde_json::from_str(text).map_err(|error| refuse(error.to_string()))?;
        if item.id != questions.len() {
            return Err(refuse(format!("the id must be {}", questions.len())));
        }
        // With a separator inside a field, two different pools could share a commitment.
        if [&item.question, &item.answer]
            .iter()
            .any(|f| f.contains(FIELD_END) || f.contains(ITEM_END))
        {
            return Err(refuse("a field holds one of the commitment's separators".into()));
        }
        let id = item.id.to_string();
        for part in [&id, FIELD_END, &item.question, FIELD_END, &item.answer, ITEM_END] {
            hash.update(part);
        }
        questions.push(item);
    }
    if questions.len() != committed.size as usize
        || hex::encode(hash.finalize()) != committed.commitment
    {
        return Err(Refusal::OtherPool);
    }
    Ok(questions)
}
