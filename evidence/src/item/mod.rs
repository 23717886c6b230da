//! An item is a whole request whose answer the buyer knows.

#[cfg(test)]
mod tests;

use earnest_llm::{Call, Completion, NotSelfContained};
use earnest_signed::{B256, digest};
use serde::{Deserialize, Serialize};

use crate::{audit::Outcome, grader::Grader};

/// A request, its answer, and how to compare a reply with that answer.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Item {
    /// The request, exactly as it goes to the seller.
    pub call: Call,
    /// The right answer.
    pub answer: String,
    /// How a reply is compared with the answer.
    pub grader: Grader,
    /// Hides the item in the pool's commitment, and seeds its order's nonce.
    pub salt: B256,
}

impl Item {
    /// Whether `reply` gives the right answer.
    pub fn passes(&self, reply: &Completion) -> bool {
        self.grader.passes(&self.answer, reply)
    }

    /// The grade of a complete reply. A refusal says nothing of effort, so it counts as no answer.
    pub fn grade(&self, reply: &Completion) -> Outcome {
        match self.passes(reply) {
            true => Outcome::Pass,
            false if reply.refused => Outcome::Missing,
            false => Outcome::Fail,
        }
    }

    /// The item's leaf in the pool's Merkle tree: a digest of every field.
    pub fn leaf(&self) -> [u8; 32] {
        let (grader, path) = match &self.grader {
            Grader::Number => ("number", ""),
            Grader::Word => ("word", ""),
            Grader::Choice => ("choice", ""),
            Grader::JsonField(path) => ("json_field", path.as_str()),
            Grader::ToolCall => ("tool_call", ""),
        };
        let call = self.call.digest();
        let grading = [grader, path, &self.answer].map(str::as_bytes);
        digest::of_fields("earnest/item/1", [&self.salt[..], &call[..]].into_iter().chain(grading))
            .0
    }

    /// Checks that the reply can depend only on the request's own bytes and on `model`.
    ///
    /// A buyer that controls a file or a page that the request names could let its pool pass the
    /// screen, and then change what is there to make an honest seller fail.
    pub fn self_contained(&self, model: &str) -> Result<(), NotSelfContained> {
        self.call.check_self_contained(model)
    }
}

/// Shows no field: a seller that learned one could tell the challenge from real requests.
impl std::fmt::Debug for Item {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Item").field("leaf", &B256::from(self.leaf())).finish_non_exhaustive()
    }
}
