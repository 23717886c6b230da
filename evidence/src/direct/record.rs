//! The file that a direct audit writes.

use std::fmt;

use earnest_llm::{Api, Completion, Incomplete};
use earnest_signed::{B256, digest};
use serde::{Deserialize, Serialize};

use crate::{beacon::Pulse, item::Item, pool::Proof};

/// A finished audit. Nothing in it is checked until [`Record::check`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    /// The file's kind and version.
    pub format: RecordFormat,
    /// What the auditor committed to.
    pub plan: Plan,
    /// The plan's round, with the beacon's signature.
    pub pulse: Pulse,
    /// The items in the beacon's order, with their replies.
    pub transcript: Vec<Entry>,
    /// What the auditor says that they show.
    pub result: Summary,
}

/// The versions of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RecordFormat {
    /// The first.
    #[serde(rename = "earnest/audit/1")]
    V1,
    /// Its replies are read by version 2 of the rules, and a refusal is not bet on.
    #[serde(rename = "earnest/audit/2")]
    V2,
}

/// All that is fixed before the beacon's round.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    /// The endpoint under audit.
    pub endpoint: Endpoint,
    /// The endpoint that it is compared with, if any.
    pub reference: Option<Endpoint>,
    /// The pool's Merkle root.
    pub pool_root: B256,
    /// The pool's size.
    pub pool_size: u32,
    /// How many items are asked, unless a deficit comes sooner.
    pub items: u32,
    /// The expected pass rate, in millionths.
    pub p0: u32,
    /// The pass rate that counts as degraded, in millionths.
    pub p1: u32,
    /// One over the chance of a false deficit, and of a false confirmation.
    pub odds: u32,
    /// The drand chain's hash.
    pub beacon: B256,
    /// The round that orders the pool.
    pub round: u64,
}

/// A model at an address.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Endpoint {
    /// The base URL.
    pub url: String,
    /// The model that was asked for there.
    pub model: String,
}

/// One item, and what came back.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// The item.
    pub item: Item,
    /// Its place in the pool.
    pub proof: Proof,
    /// The endpoint's reply.
    pub reply: RecordedReply,
    /// The reference's reply, if the plan has one.
    pub reference_reply: Option<RecordedReply>,
}

/// A 2xx response.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordedReply {
    /// Whether the body is a stream of events.
    pub streamed: bool,
    /// The whole body.
    pub body: String,
}

/// What a transcript shows. It displays as one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Summary {
    /// The finding.
    pub verdict: AuditVerdict,
    /// The entry, counting from 1, at which a deficit was shown.
    pub rejected_at: Option<u32>,
    /// The items that were asked.
    pub asked: u32,
    /// Those that the endpoint passed.
    pub passed: u32,
    /// Those that the reference passed.
    pub reference_passed: Option<u32>,
}

/// A direct audit's finding, named as Heartwood names those that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum AuditVerdict {
    /// The endpoint passes less often than `p0`, or than its reference.
    EffortDeficit,
    /// It passes more often than `p1`, and shows no deficit. A comparison never finds this.
    EffortConfirmed,
    /// Neither was shown.
    NoEvidenceOfDeficit,
}

impl Plan {
    /// The digest to publish before the round. It covers every field.
    pub fn commitment(&self) -> B256 {
        let numbers = [self.pool_size, self.items, self.p0, self.p1, self.odds];
        let (numbers, round) = (numbers.map(u32::to_be_bytes).concat(), self.round.to_be_bytes());
        let fixed: [&[u8]; 4] = [&self.pool_root[..], &self.beacon[..], &round, &numbers];
        let endpoints = [&self.endpoint].into_iter().chain(&self.reference);
        let names = endpoints.flat_map(|it| [it.url.as_bytes(), it.model.as_bytes()]);
        digest::of_fields("earnest/plan/1", fixed.into_iter().chain(names))
    }
}

impl RecordedReply {
    /// Reads the body, and fails unless it is a complete reply.
    pub fn read(&self, api: Api) -> Result<Completion, Incomplete> {
        api.read(self.streamed, self.body.as_bytes())
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.verdict.serialize(&mut *f)?;
        write!(f, ": passed {} of {}", self.passed, self.asked)?;
        self.reference_passed.map_or(Ok(()), |passed| write!(f, ", and the reference {passed}"))
    }
}
