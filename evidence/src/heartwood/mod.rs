//! Verifies the receipts of [Heartwood](https://github.com/zcashsensei/heartwood), the effort audit
//! that Earnest's grew from: versions 0.1 to 0.3, of one endpoint or of two.
//!
//! Such a receipt shows that its verdict follows from its transcript. It cannot show where the
//! transcript came from, so every [`Report`] lists what is left [`Unchecked`].

mod bet;
mod grader;
mod order;
mod pool;
mod receipt;
mod report;

use earnest_signed::digest::sha256;

pub use self::{
    bet::FixedBet,
    grader::grade,
    receipt::{Beacon, Version},
    report::{HeartwoodVerdict, Refusal, Report, Unchecked},
};
use self::{
    pool::Question,
    receipt::{Answer, Entry, Receipt},
};

/// The longest receipt or pool file that is read.
pub const MAX_FILE_BYTES: usize = 64 << 20;

/// The most items that Heartwood allows in a pool.
pub const MAX_POOL_SIZE: u32 = 50_000;

const CHECKS: [&str; 8] =
    ["format", "version", "plan", "pool", "order", "hashes", "grades", "result"];

/// Verifies a receipt's JSON against its pool: JSON Lines of `id`, `question` and `answer`.
pub fn verify(receipt: &str, pool: &str) -> Result<Report, Refusal> {
    if receipt.len().max(pool.len()) > MAX_FILE_BYTES {
        return Err(Refusal::TooLong);
    }
    let receipt = Receipt::parse(receipt)?;
    let mut bet = receipt.bet()?;
    let questions = pool::read(pool, &receipt.pool)?;
    let order = order::of(&receipt)?;

    let (mut scored, mut successes) = (0, 0);
    let (mut peak, mut rejected_at) = (None::<f64>, None);
    for (at, entry) in receipt.transcript.iter().enumerate() {
        let position = at + 1;
        if order.get(at) != Some(&entry.item_id) {
            return Err(Refusal::Order { position });
        }
        let question = &questions[entry.item_id as usize];
        let Some(passed) = score(&receipt, entry, question, position)? else { continue };
        scored += 1;
        successes += usize::from(passed);
        if bet.record(passed) {
            rejected_at.get_or_insert(scored);
        }
        peak = Some(peak.map_or(bet.log10_wealth(), |peak| peak.max(bet.log10_wealth())));
    }

    let report = Report {
        version: receipt.version,
        verdict: HeartwoodVerdict::of(receipt.is_differential(), rejected_at.is_some()),
        rejected_at,
        peak_log10_wealth: peak.unwrap_or(0.0),
        queries: receipt.transcript.len(),
        scored,
        successes,
        beacon: receipt.beacon.clone(),
        checks: CHECKS.into(),
        unchecked: Unchecked::ALL.into(),
    };
    receipt.check_result(&report)?;
    Ok(report)
}

/// Regrades an entry. Of two endpoints only a disagreement is scored, as a pass if B was right.
fn score(
    receipt: &Receipt,
    entry: &Entry,
    question: &Question,
    position: usize,
) -> Result<Option<bool>, Refusal> {
    let is_hash_of = |hash: &str, text: &str| hash == format!("{:x}", sha256(text));
    if entry.question_sha256.as_ref().is_some_and(|hash| !is_hash_of(hash, &question.question)) {
        return Err(Refusal::Hash { position });
    }
    let regrade = |answer: Option<Answer>| {
        let Answer { response, hash, graded } = answer.ok_or_else(|| {
            Refusal::Malformed(format!("entry {position} lacks a response, its hash or its grade"))
        })?;
        if !is_hash_of(hash, response) {
            return Err(Refusal::Hash { position });
        }
        let passed = grade(response, &question.answer);
        if graded == u8::from(passed) { Ok(passed) } else { Err(Refusal::Grade { position }) }
    };
    if !receipt.is_differential() {
        return regrade(entry.only_answer()).map(Some);
    }
    let (a, b) = (regrade(entry.of_a())?, regrade(entry.of_b())?);
    Ok((a != b).then_some(b))
}
