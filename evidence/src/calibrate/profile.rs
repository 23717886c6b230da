//! A calibration's result, as a file that others can reuse.

use earnest_llm::Api;
use serde::{Deserialize, Serialize};

use super::Count;
use crate::audit::{InvalidAudit, validate_rates};
use crate::generate::{Family, MAX_DIFFICULTY};

/// Where a model's effort gap is, and the rates to bet on there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    /// The file's kind and version.
    pub format: ProfileFormat,
    /// The model that was measured.
    pub model: String,
    /// Its reasoning settings, as [`Ask::effort`](earnest_llm::Ask::effort) gives them.
    pub effort: String,
    /// The API that it was measured through.
    pub api: Api,
    /// The families to generate from. Empty if a buyer's own items were measured.
    pub families: Vec<Family>,
    /// The difficulty to generate at. Absent if a buyer's own items were measured.
    pub difficulty: Option<u8>,
    /// The promised pass rate, in millionths.
    pub p0: u32,
    /// The pass rate that counts as degraded, in millionths.
    pub p1: u32,
    /// The passes with effort.
    pub with_effort: Count,
    /// The passes without.
    pub without_effort: Count,
    /// Left for the caller to fill in.
    pub measured_at: Option<MeasuredAt>,
}

/// The versions of a profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProfileFormat {
    /// The first.
    #[serde(rename = "earnest/profile/1")]
    V1,
}

/// A profile that was measured through a seller says nothing of a model that the seller swapped in
/// for everyone, so its reader needs to know where it came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MeasuredAt {
    /// The seller or provider that answered, such as its URL.
    pub place: String,
    /// Unix time.
    pub time: u64,
}

/// Why a file is not a profile.
#[derive(Debug, thiserror::Error)]
pub enum InvalidProfile {
    /// The file does not parse, or is of another kind or version.
    #[error("the profile is unreadable: {0}")]
    Json(#[from] serde_json::Error),
    /// No audit could use the rates.
    #[error(transparent)]
    Rates(InvalidAudit),
    /// No questions could be generated.
    #[error("a profile needs both families and a difficulty up to {MAX_DIFFICULTY}, or neither")]
    Questions,
}

impl Profile {
    /// Reads a profile's file, and checks that a deal could use it.
    pub fn from_json(json: &[u8]) -> Result<Self, InvalidProfile> {
        let profile @ Self { p0, p1, difficulty, .. } = serde_json::from_slice(json)?;
        validate_rates(p0, p1).map_err(InvalidProfile::Rates)?;
        match (difficulty, profile.families.is_empty()) {
            (Some(..=MAX_DIFFICULTY), false) | (None, true) => Ok(profile),
            _ => Err(InvalidProfile::Questions),
        }
    }
}
