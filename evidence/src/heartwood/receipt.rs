//! A receipt's JSON, and the checks of what it states about itself.

use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{FixedBet, HeartwoodVerdict, MAX_POOL_SIZE, Refusal, Report, bet};

const FAMILIES: [&str; 5] =
    ["state_track", "word_index", "money_chain", "date_offset", "set_logic"];
const MAX_DIFFICULTY: u8 = 5;

/// Heartwood's own tolerances, for a stake and for a logarithm of wealth.
const STAKE_TOLERANCE: f64 = 1e-9;
const WEALTH_TOLERANCE: f64 = 1e-6;

/// The versions of Heartwood's receipt. Any other is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Version {
    /// Shuffles with Python's Mersenne Twister.
    #[serde(rename = "heartwood/0.1")]
    V0_1,
    /// Shuffles with HMAC-SHA256.
    #[serde(rename = "heartwood/0.2")]
    V0_2,
    /// As 0.2, with another pool generator.
    #[serde(rename = "heartwood/0.3")]
    V0_3,
}

/// The drand round that a receipt names. It carries no signature.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Beacon {
    /// Heartwood's name for the chain.
    pub chain: String,
    /// The round.
    pub round: u64,
    /// The round's randomness, in hex.
    pub randomness: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Receipt {
    pub(super) version: Version,
    kind: Option<Kind>,
    pub(super) pool: Commitment,
    pub(super) beacon: Beacon,
    plan: Plan,
    endpoints: Option<IgnoredAny>,
    pub(super) transcript: Vec<Entry>,
    result: Stated,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Differential,
}

#[derive(Deserialize)]
pub(super) struct Commitment {
    #[serde(rename = "seed")]
    _seed: i128,
    difficulty: u8,
    pub(super) commitment: String,
    pub(super) size: u32,
    families: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Plan {
    p0: Option<f64>,
    p1: f64,
    alpha: f64,
    lambda: f64,
}

#[derive(Deserialize)]
pub(super) struct Entry {
    pub(super) item_id: u32,
    pub(super) question_sha256: Option<String>,
    response: Option<String>,
    response_sha256: Option<String>,
    graded: Option<u8>,
    response_a: Option<String>,
    response_a_sha256: Option<String>,
    graded_a: Option<u8>,
    response_b: Option<String>,
    response_b_sha256: Option<String>,
    graded_b: Option<u8>,
}

/// One endpoint's part of an entry.
pub(super) struct Answer<'a> {
    pub(super) response: &'a str,
    pub(super) hash: &'a str,
    pub(super) graded: u8,
}

#[derive(Deserialize)]
struct Stated {
    verdict: HeartwoodVerdict,
    rejected_at: Option<usize>,
    peak_log10_wealth: f64,
    log10_threshold: Option<f64>,
    n_queries: Option<usize>,
    successes: Option<usize>,
    observed_rate: Option<f64>,
    discordant: Option<usize>,
    a_wins: Option<usize>,
    b_wins: Option<usize>,
}

impl Receipt {
    pub(super) fn parse(json: &str) -> Result<Self, Refusal> {
        // The version comes first, as an unknown one may differ in everything else.
        #[derive(Deserialize)]
        struct Versioned {
            version: String,
        }
        let malformed = |error: serde_json::Error| Refusal::Malformed(error.to_string());
        let Versioned { version } = serde_json::from_str(json).map_err(malformed)?;
        if serde_json::from_value::<Version>(version.as_str().into()).is_err() {
            return Err(Refusal::UnknownVersion(version));
        }

        let receipt: Self = serde_json::from_str(json).map_err(malformed)?;
        let pool = &receipt.pool;
        let known = |names: &Vec<String>| {
            !names.is_empty() && names.iter().all(|name| FAMILIES.contains(&&**name))
        };
        let problem = if !(1..=MAX_POOL_SIZE).contains(&pool.size) {
            format!("the pool's size must be between 1 and {MAX_POOL_SIZE}")
        } else if pool.difficulty > MAX_DIFFICULTY {
            format!("the pool's difficulty must be at most {MAX_DIFFICULTY}")
        } else if !pool.families.as_ref().is_none_or(known) {
            format!("the pool's families must be among {}", FAMILIES.join(", "))
        } else if receipt.is_differential() && receipt.endpoints.is_none() {
            "a differential receipt must name its endpoints".into()
        } else {
            return Ok(receipt);
        };
        Err(Refusal::Malformed(problem))
    }

    pub(super) fn is_differential(&self) -> bool {
        self.kind.is_some()
    }

    /// The plan's bet. Two endpoints that are alike win their disagreements half the time.
    pub(super) fn bet(&self) -> Result<FixedBet, Refusal> {
        let Plan { p0, p1, alpha, lambda } = self.plan;
        let p0 = if self.is_differential() { 0.5 } else { p0.ok_or(Refusal::Rates)? };
        if !(0.0 < p1 && p1 < p0 && p0 < 1.0 && 0.0 < alpha && alpha < 1.0) {
            return Err(Refusal::Rates);
        }
        if (lambda - FixedBet::kelly(p0, p1)).abs() >= STAKE_TOLERANCE {
            return Err(Refusal::Stake);
        }
        Ok(FixedBet::new(p0, lambda, alpha))
    }

    /// Holds each figure that the receipt states against the one that was recomputed.
    pub(super) fn check_result(&self, report: &Report) -> Result<(), Refusal> {
        let stated = &self.result;
        let is = |stated: Option<usize>, found| stated.is_none_or(|stated| stated == found);
        let near = |stated: Option<f64>, found: f64| {
            stated.is_none_or(|stated| (stated - found).abs() < WEALTH_TOLERANCE)
        };
        let fields = [
            ("verdict", stated.verdict == report.verdict),
            ("rejected_at", stated.rejected_at == report.rejected_at),
            ("peak_log10_wealth", near(Some(stated.peak_log10_wealth), report.peak_log10_wealth)),
            ("log10_threshold", near(stated.log10_threshold, bet::threshold(self.plan.alpha))),
            ("n_queries", is(stated.n_queries, report.queries)),
            ("successes", is(stated.successes, report.successes)),
            (
                "observed_rate",
                near(stated.observed_rate, report.successes as f64 / report.scored as f64),
            ),
            ("discordant", is(stated.discordant, report.scored)),
            ("a_wins", is(stated.a_wins, report.scored - report.successes)),
            ("b_wins", is(stated.b_wins, report.successes)),
        ];
        fields
            .iter()
            .find(|(_, agrees)| !agrees)
            .map_or(Ok(()), |(name, _)| Err(Refusal::Result(name)))
    }
}

impl Entry {
    pub(super) fn only_answer(&self) -> Option<Answer<'_>> {
        Answer::new(&self.response, &self.response_sha256, self.graded)
    }

    pub(super) fn of_a(&self) -> Option<Answer<'_>> {
        Answer::new(&self.response_a, &self.response_a_sha256, self.graded_a)
    }

    pub(super) fn of_b(&self) -> Option<Answer<'_>> {
        Answer::new(&self.response_b, &self.response_b_sha256, self.graded_b)
    }
}

impl<'a> Answer<'a> {
    fn new(
        response: &'a Option<String>,
        hash: &'a Option<String>,
        graded: Option<u8>,
    ) -> Option<Self> {
        Some(Self { response: response.as_ref()?, hash: hash.as_ref()?, graded: graded? })
    }
}
