//! An audit of an endpoint with no seller and no notary, alone or against a reference endpoint.
//!
//! The auditor commits to a [`Plan`], a later round of the beacon orders the pool, and a [`Run`]
//! bets on the replies. Its [`Record`] shows that the verdict follows from the plan and the replies.
//! Nobody witnessed the calls, so it cannot show where the replies came from: see [`UNCHECKED`].

mod record;
#[cfg(test)]
mod tests;

use earnest_llm::{Api, Verifier};
use earnest_signed::{Audit, B256};

pub use self::record::{
    AuditVerdict, Endpoint, Entry, Plan, Record, RecordFormat, RecordedReply, Summary,
};
use crate::{
    audit::{Bets, Finding, InvalidAudit, MILLION, Outcome},
    beacon::{BeaconError, Chain, Pulse},
    pool::Schedule,
};

/// The checks that a [`Record`] passes, under the names that [`Refusal::check`] uses.
pub const CHECKS: [&str; 5] = ["beacon", "plan", "order", "replies", "result"];

/// What rests on the auditor's word, by name and in a sentence.
pub const UNCHECKED: [(&str, &str); 3] = [
    ("responses", "the responses are unchecked: no notary ties them to the endpoint"),
    (
        "commitment",
        "the commitment's time is unchecked: it counts only if you saw it before its round",
    ),
    ("pool_origin", "the pool is unchecked: its questions may be unfair, or its answers wrong"),
];

/// `p0` and `p1` against a reference. An endpoint as good as it wins half their disagreements.
pub const EVEN_RATES: (u32, u32) = (MILLION / 2, MILLION / 4);

/// An audit in progress. The auditor and every verifier step through the same one.
pub struct Run {
    verifier: Verifier,
    plan: Plan,
    schedule: Schedule,
    bets: Bets,
    summary: Summary,
}

/// Why an audit cannot be run, or its record is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The plan names another beacon than the verifier's.
    #[error("the plan names the beacon {0}, which is not the trusted one")]
    OtherBeacon(B256),
    /// The pulse is not the beacon's for the plan's round.
    #[error(transparent)]
    Pulse(#[from] BeaconError),
    /// The plan's bets cannot be run.
    #[error(transparent)]
    Bets(#[from] InvalidAudit),
    /// The plan asks no items, or more than it has.
    #[error("the plan must ask between one item and the whole pool")]
    Length,
    /// A comparison at other rates would accuse an endpoint that equals its reference.
    #[error("a comparison must bet on a p0 of 0.5 and a p1 of 0.25")]
    UnevenRates,
    /// The entry at this position, from 1, is not the beacon's choice, or follows the audit's end.
    #[error("entry {0} is not an item that the plan and the beacon chose")]
    Order(u32),
    /// The entry at this position lacks a whole reply from each of the plan's endpoints.
    #[error("entry {0} does not have one complete reply from each endpoint")]
    Reply(u32),
    /// The transcript stops with neither a deficit nor all the items that the plan asks.
    #[error("the transcript stops before the audit's end")]
    Unfinished,
    /// The stated result is not the one that the replies give.
    #[error("the result does not follow from the transcript")]
    Result,
}

impl Record {
    /// Replays the audit under a trusted beacon, and returns what it shows.
    pub fn check(&self, chain: &Chain) -> Result<Summary, Refusal> {
        let verifier = match self.format {
            RecordFormat::V1 => Verifier::V1,
            RecordFormat::V2 => Verifier::V2,
        };
        let mut run = Run { verifier, ..Run::new(self.plan.clone(), chain, &self.pulse)? };
        self.transcript.iter().try_for_each(|entry| run.record(entry))?;
        if !run.is_over() {
            return Err(Refusal::Unfinished);
        }
        if run.summary == self.result { Ok(run.summary) } else { Err(Refusal::Result) }
    }
}

impl Plan {
    /// Checks that the plan can be run, and returns its bets before the first reply.
    pub fn bets(&self) -> Result<Bets, Refusal> {
        let bets = Bets::new(&Audit {
            poolRoot: self.pool_root,
            poolSize: self.pool_size,
            p0: self.p0,
            p1: self.p1,
            invAlpha: self.odds,
            invBeta: self.odds,
            beacon: self.beacon,
            round: self.round,
        })?;
        if !(1..=self.pool_size).contains(&self.items) {
            return Err(Refusal::Length);
        }
        if self.reference.is_some() && (self.p0, self.p1) != EVEN_RATES {
            return Err(Refusal::UnevenRates);
        }
        Ok(bets)
    }
}

impl Run {
    /// Starts on a plan, with the pulse of its round.
    pub fn new(plan: Plan, chain: &Chain, pulse: &Pulse) -> Result<Self, Refusal> {
        if plan.beacon != chain.hash {
            return Err(Refusal::OtherBeacon(plan.beacon));
        }
        let randomness = chain.verify(plan.round, pulse)?;
        let bets = plan.bets()?;
        // The whole plan keys the shuffle, so that no rate can be changed under a transcript.
        let schedule = Schedule::new(plan.commitment(), plan.pool_size, &randomness)?;
        let summary = Summary {
            verdict: AuditVerdict::NoEvidenceOfDeficit,
            rejected_at: None,
            asked: 0,
            passed: 0,
            reference_passed: plan.reference.as_ref().map(|_| 0),
        };
        Ok(Self { verifier: Verifier::default(), plan, schedule, bets, summary })
    }

    /// The indexes of the items to ask, in order, unless a deficit ends the audit sooner.
    pub fn indexes(&self) -> Vec<u32> {
        (1..=self.plan.items).filter_map(|t| self.schedule.audit(t)).collect()
    }

    /// Grades the next entry, and bets on it. Against a reference, only a disagreement is bet on.
    pub fn record(&mut self, entry: &Entry) -> Result<(), Refusal> {
        let (plan, position) = (&self.plan, self.summary.asked + 1);
        let is_chosen = self.schedule.audit(position).is_some_and(|index| {
            entry.proof.proves(&entry.item, index, plan.pool_root, plan.pool_size)
        });
        if self.is_over() || !is_chosen {
            return Err(Refusal::Order(position));
        }
        if entry.reference_reply.is_some() != plan.reference.is_some() {
            return Err(Refusal::Reply(position));
        }
        let grade = |reply: &RecordedReply| {
            let read = |api: Api| {
                api.read_under(self.verifier, reply.streamed, reply.body.as_bytes()).ok()
            };
            Ok::<_, Refusal>(
                entry
                    .item
                    .grade(&entry.item.call.api().and_then(read).ok_or(Refusal::Reply(position))?),
            )
        };
        let ours = grade(&entry.reply)?;
        let theirs = entry.reference_reply.as_ref().map(grade).transpose()?;
        let (passed, reference) = (ours == Outcome::Pass, theirs.map(|it| it == Outcome::Pass));

        let summary = &mut self.summary;
        summary.asked = position;
        summary.passed += u32::from(passed);
        summary.reference_passed =
            summary.reference_passed.zip(reference).map(|(sum, passed)| sum + u32::from(passed));
        if reference == Some(passed) || theirs == Some(Outcome::Missing) {
            return Ok(());
        }
        match self.bets.record(ours) {
            Finding::Deficit => {
                (summary.verdict, summary.rejected_at) =
                    (AuditVerdict::EffortDeficit, Some(position));
            }
            Finding::Release if reference.is_none() => {
                summary.verdict = AuditVerdict::EffortConfirmed
            }
            Finding::Release | Finding::Nothing => {}
        }
        Ok(())
    }

    /// Whether there is a deficit, or every item has been asked.
    pub fn is_over(&self) -> bool {
        self.bets.in_deficit() || self.summary.asked == self.plan.items
    }

    /// What the replies so far show.
    pub fn summary(&self) -> Summary {
        self.summary
    }
}

impl Refusal {
    /// The name of the check that failed.
    pub fn check(&self) -> &'static str {
        match self {
            Self::OtherBeacon(_) | Self::Pulse(_) => "beacon",
            Self::Bets(_) | Self::Length | Self::UnevenRates => "plan",
            Self::Order(_) => "order",
            Self::Reply(_) => "replies",
            Self::Unfinished | Self::Result => "result",
        }
    }
}
