//! Replays a deal's screen and audit from their entries.

use earnest_harness::Manifest;
use earnest_signed::Terms;

use super::{DisputedDeal, Entry, Finding, Flaw, Refusal, Stage, Tally};
use crate::{
    audit::{self, Bets, Outcome},
    beacon::{Chain, Pulse},
    pool::{Schedule, nonce},
    screen::{Screen, Screening},
};

const SECONDS_PER_DAY: u64 = 24 * 60 * 60;

/// Checks that a deficit under these terms could be ruled on. Both sides do this before they sign.
pub fn check_audit(terms: &Terms, manifest: &Manifest, chain: &Chain) -> Result<(), Refusal> {
    audit::validate(&terms.audit)?;
    if terms.audit.beacon != chain.hash {
        return Err(Refusal::OtherBeacon);
    }
    if date_change(terms, manifest, chain).is_some_and(|midnight| terms.expiry >= midnight) {
        return Err(Refusal::OutlastsDate);
    }
    Ok(())
}

/// The first midnight, UTC, after a Unix time. Where the manifest says that an upstream tells its
/// models the date, a deal must expire before the one that follows its beacon round.
pub fn next_date_change(unix: u64) -> u64 {
    (unix / SECONDS_PER_DAY + 1).saturating_mul(SECONDS_PER_DAY)
}

fn date_change(terms: &Terms, manifest: &Manifest, chain: &Chain) -> Option<u64> {
    manifest.document().tells_date().then(|| next_date_change(chain.round_time(terms.audit.round)))
}

/// An audited deal whose beacon has ordered its pool.
pub(super) struct Trial<'a> {
    deal: &'a DisputedDeal<'a>,
    schedule: Schedule,
    date_change: Option<u64>,
}

/// What an audit's entries come to.
struct Replay {
    tally: Tally,
    releases: Vec<u32>,
    deficit: bool,
}

impl<'a> Trial<'a> {
    pub(super) fn open(
        deal: &'a DisputedDeal,
        chain: &Chain,
        pulse: &Pulse,
    ) -> Result<Self, Refusal> {
        check_audit(deal.terms, deal.manifest, chain)?;
        let audit = &deal.terms.audit;
        let randomness = chain.verify(audit.round, pulse)?;
        let schedule = Schedule::new(audit.poolRoot, audit.poolSize, &randomness)?;
        Ok(Self { deal, schedule, date_change: date_change(deal.terms, deal.manifest, chain) })
    }

    pub(super) fn deficit(&self, screen: &[Entry], failures: &[Entry]) -> Result<Finding, Refusal> {
        let (screening, screen) = self.replay_screen(screen)?;
        if screening != Screening::Passed {
            return Err(Refusal::ScreenNotPassed);
        }
        let Replay { tally: audit, deficit, .. } =
            self.replay_audit(screen.items, failures, |entry| {
                match self.grade(Stage::Audit, entry)? {
                    Outcome::Pass => Err(Flaw::Passed),
                    outcome => Ok(outcome),
                }
            })?;
        if !deficit {
            return Err(Refusal::NoDeficit);
        }
        Ok(Finding::Deficit { pool: self.deal.terms.audit.poolRoot, screen, audit })
    }

    pub(super) fn effort(&self, screen: &[Entry], audit: &[Entry]) -> Result<Finding, Refusal> {
        let (screening, screen) = self.replay_screen(screen)?;
        if screening != Screening::Passed && !audit.is_empty() {
            return Err(Refusal::ScreenNotPassed);
        }
        let Replay { tally: audit, releases, deficit } =
            self.replay_audit(screen.items, audit, |entry| self.grade(Stage::Audit, entry))?;
        Ok(Finding::Effort { screening, screen, audit, releases, deficit })
    }

    /// The index of the item at a position.
    pub(super) fn index(&self, stage: Stage, position: u32) -> Option<u32> {
        match stage {
            Stage::Screen => self.schedule.screen(position),
            Stage::Audit => self.schedule.audit(position),
        }
    }

    /// Checks that an entry is the seller's one answer to the scheduled item, and grades it.
    pub(super) fn grade(&self, stage: Stage, entry: &Entry) -> Result<Outcome, Flaw> {
        let Entry { position, item, proof, purchase } = entry;
        let (terms, order) = (self.deal.terms, &purchase.order.message);
        let index = self.index(stage, *position).ok_or(Flaw::Position)?;
        if !proof.proves(item, index, terms.audit.poolRoot, terms.audit.poolSize) {
            return Err(Flaw::Proof);
        }
        item.self_contained(&terms.model)?;
        if order.nonce != nonce(item, index) {
            return Err(Flaw::Nonce);
        }
        if order.request != item.call.digest() {
            return Err(Flaw::Request);
        }
        let verified = self.deal.verify(purchase)?;

        // An order's expiry limits only its start, and a seller may ignore it, so the seals' times
        // are checked.
        let mut ends = purchase.legs.values().map(|leg| leg.seal.seal.sealed_at_ms / 1000);
        if self.date_change.is_some_and(|midnight| ends.any(|end| end >= midnight)) {
            return Err(Flaw::AfterDateChange);
        }
        let reply = verified.answer().completion.as_ref().ok_or(Flaw::NoReply)?;
        Ok(item.grade(reply))
    }

    fn replay_screen(&self, entries: &[Entry]) -> Result<(Screening, Tally), Refusal> {
        let mut screen = Screen::new(&self.deal.terms.audit)?;
        let mut tally = Tally::default();
        for entry in entries {
            let refuse =
                |flaw| Refusal::Entry { stage: Stage::Screen, position: entry.position, flaw };
            if entry.position <= screen.items() {
                return Err(refuse(Flaw::Position));
            }
            while screen.items() + 1 < entry.position && screen.state() == Screening::Undecided {
                screen.record(false);
                tally.add(Outcome::Missing);
            }
            if screen.state() != Screening::Undecided {
                return Err(refuse(Flaw::PastDecision));
            }
            let outcome = self.grade(Stage::Screen, entry).map_err(refuse)?;
            screen.record(outcome == Outcome::Pass);
            tally.add(outcome);
        }
        Ok((screen.state(), tally))
    }

    fn replay_audit(
        &self,
        screened: u32,
        entries: &[Entry],
        grade: impl Fn(&Entry) -> Result<Outcome, Flaw>,
    ) -> Result<Replay, Refusal> {
        let mut bets = Bets::new(&self.deal.terms.audit)?;
        let (mut tally, mut releases) = (Tally::default(), Vec::new());
        for entry in entries {
            let refuse =
                |flaw| Refusal::Entry { stage: Stage::Audit, position: entry.position, flaw };
            if entry.position <= bets.t() {
                return Err(refuse(Flaw::Position));
            }
            if entry.position > self.deal.terms.audit.poolSize - screened {
                return Err(refuse(Flaw::InScreen));
            }
            if bets.in_deficit() {
                return Err(refuse(Flaw::PastDecision));
            }
            let shown = grade(entry).map_err(refuse)?;
            for t in bets.t() + 1..=entry.position {
                let outcome = if t == entry.position { shown } else { Outcome::Missing };
                if bets.record(outcome) == audit::Finding::Release {
                    releases.push(t);
                }
                tally.add(outcome);
            }
        }
        Ok(Replay { tally, releases, deficit: bets.in_deficit() })
    }
}
