//! A log of tool calls: one Ed25519-signed receipt to a line, each naming the line before it.

use std::collections::BTreeMap;

use alloy_primitives::B512;
use earnest_harness::{expression::Value, gate::mcp_call};
use earnest_signed::{B256, digest};
use ed25519_dalek::{Signature, Signer};
pub use ed25519_dalek::{SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// One call to an MCP tool.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolReceipt {
    /// The id that a claim cites.
    pub id: String,
    /// Unix time of the response, in milliseconds.
    pub time_ms: u64,
    /// The request's `params`, as they were sent.
    pub params: Box<RawValue>,
    /// The server's whole JSON-RPC response, as it was sent.
    pub response: Box<RawValue>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Line<'a> {
    format: Format,
    previous: B256,
    #[serde(borrow)]
    receipt: &'a RawValue,
    signature: B512,
}

#[derive(Serialize, Deserialize)]
enum Format {
    #[serde(rename = "earnest/tool-receipt/1")]
    V1,
}

/// How far a log has been checked.
#[derive(Clone, Debug)]
pub struct Chain {
    key: VerifyingKey,
    last: B256,
    lines: usize,
}

/// A line that does not belong in its log.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} of the log {problem}")]
pub struct BrokenLog {
    /// Which line, counting from 1.
    pub line: usize,
    /// What is wrong with it.
    pub problem: &'static str,
}

impl Chain {
    /// The start of a log that is signed with `key`.
    pub fn new(key: VerifyingKey) -> Self {
        Self { key, last: B256::ZERO, lines: 0 }
    }

    /// Checks the next line, and returns its receipt.
    pub fn follow(&mut self, line: &[u8]) -> Result<ToolReceipt, BrokenLog> {
        let broken = |problem| BrokenLog { line: self.lines + 1, problem };
        let line: Line = serde_json::from_slice(line).map_err(|_| broken("is not a receipt"))?;
        let digest = link(line.previous, line.receipt);
        self.key
            .verify_strict(digest.as_slice(), &Signature::from_bytes(&line.signature.0))
            .map_err(|_| broken("is not signed by the shim's key"))?;
        if line.previous != self.last {
            return Err(broken("does not follow the line before it"));
        }
        let receipt = serde_json::from_str(line.receipt.get());
        let receipt = receipt.map_err(|_| broken("is not a receipt"))?;
        (self.last, self.lines) = (digest, self.lines + 1);
        Ok(receipt)
    }

    /// Whether `start` could be a line whose writing was cut short.
    pub(crate) fn may_begin_line(start: &[u8]) -> bool {
        start.iter().zip(br#"{"format":"earnest/tool-receipt/"#).all(|(given, due)| given == due)
    }

    /// The line that would come next for `receipt`, with its newline.
    pub fn next_line(&self, key: &SigningKey, receipt: &ToolReceipt) -> serde_json::Result<String> {
        let receipt = serde_json::value::to_raw_value(receipt)?;
        let signature = key.sign(link(self.last, &receipt).as_slice()).to_bytes().into();
        let line = Line { format: Format::V1, previous: self.last, receipt: &receipt, signature };
        Ok(serde_json::to_string(&line)? + "\n")
    }
}

/// Checks a whole log, and gives its calls by id. A last line with no newline is still being
/// written, or was never answered, and is left out.
pub fn calls(log: &str, key: VerifyingKey) -> Result<BTreeMap<String, Value>, BrokenLog> {
    let (mut chain, mut calls) = (Chain::new(key), BTreeMap::new());
    for line in log.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        let receipt = chain.follow(line.as_bytes())?;
        let call = mcp_call(&receipt.id, receipt.params.get(), receipt.response.get());
        let call = call.map_err(|_| BrokenLog {
            line: chain.lines,
            problem: "holds JSON that is too long, is nested too deeply or repeats a key",
        })?;
        calls.insert(receipt.id, call);
    }
    Ok(calls)
}

fn link(previous: B256, receipt: &RawValue) -> B256 {
    digest::of_fields("earnest/tool-receipt/1", [previous.as_slice(), receipt.get().as_bytes()])
}
