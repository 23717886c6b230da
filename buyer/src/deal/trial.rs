//! An audited deal's screen and audit, fed with outcomes that arrive in any order.

use std::collections::BTreeMap;

use earnest_evidence::{
    audit::{Bets, Finding, InvalidAudit, Outcome},
    beacon::{Chain, Pulse},
    pool::Schedule,
    screen::{Screen, Screening},
};
use earnest_signed::Audit;

use super::Deal;
use crate::{Error, order::Purpose};

/// The order that the beacon gave a deal's pool.
pub(crate) struct Trial {
    pub(crate) pulse: Pulse,
    schedule: Schedule,
}

/// Where the bets stand.
#[derive(Debug)]
pub(crate) struct Scores {
    pub(crate) screen: Screen,
    pub(crate) bets: Bets,
    pub(crate) releases: u32,
    /// Items of the screen that were answered wrongly, and that were not answered.
    pub(crate) screen_wrong: u32,
    pub(crate) screen_missing: u32,
    size: u32,
    drawn_for_screen: u32,
    drawn_for_audit: u32,
    /// Outcomes that wait for an earlier one.
    early: BTreeMap<Purpose, Outcome>,
}

/// What the latest outcomes have shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Verdict {
    pub(crate) release: bool,
    pub(crate) deficit: bool,
}

impl Deal {
    /// Orders the pool by the beacon's pulse, and starts the bets.
    pub(super) fn begin_trial(&self, chain: &Chain, pulse: Pulse) -> Result<(), Error> {
        let audit = &self.terms().audit;
        let randomness = chain
            .verify(audit.round, &pulse)
            .map_err(|error| Error::Unreachable(error.to_string()))?;
        let invalid = |error: InvalidAudit| Error::Unauditable(error.to_string());
        let schedule =
            Schedule::new(audit.poolRoot, audit.poolSize, &randomness).map_err(invalid)?;
        self.ledger().scores = Some(Scores::new(audit).map_err(invalid)?);
        self.trial.get_or_init(|| Trial { pulse, schedule });
        Ok(())
    }
}

impl Trial {
    /// The pool's index for a screen item or an audit challenge.
    pub(crate) fn index(&self, purpose: Purpose) -> Option<u32> {
        match purpose {
            Purpose::Screen(position) => self.schedule.screen(position),
            Purpose::Audit(t) => self.schedule.audit(t),
            Purpose::Request | Purpose::Calibration => None,
        }
    }
}

impl Scores {
    fn new(audit: &Audit) -> Result<Self, InvalidAudit> {
        Ok(Self {
            screen: Screen::new(audit)?,
            bets: Bets::new(audit)?,
            releases: 0,
            screen_wrong: 0,
            screen_missing: 0,
            size: audit.poolSize,
            drawn_for_screen: 0,
            drawn_for_audit: 0,
            early: BTreeMap::new(),
        })
    }

    pub(crate) fn items_left(&self) -> u32 {
        self.size - self.drawn_for_screen - self.drawn_for_audit
    }

    /// How many more of the screen's items can go out with none sent past a success.
    pub(crate) fn screen_wants(&self) -> u32 {
        (self.screen.items() + self.screen.passes_needed()).saturating_sub(self.drawn_for_screen)
    }

    /// The next item from the front. The caller has seen that one is left.
    pub(crate) fn draw_for_screen(&mut self) -> Purpose {
        self.drawn_for_screen += 1;
        Purpose::Screen(self.drawn_for_screen)
    }

    /// The next item from the back. The caller has seen that one is left.
    pub(crate) fn draw_for_audit(&mut self) -> Purpose {
        self.drawn_for_audit += 1;
        Purpose::Audit(self.drawn_for_audit)
    }

    /// Notes an item that the books show as drawn. Any skipped on the way were never sent.
    pub(crate) fn restore(&mut self, purpose: Purpose, outcome: Option<Outcome>) {
        loop {
            let drawn = match purpose {
                Purpose::Screen(position) if self.drawn_for_screen < position => {
                    self.draw_for_screen()
                }
                Purpose::Audit(t) if self.drawn_for_audit < t => self.draw_for_audit(),
                _ => return,
            };
            if let Some(outcome) = if drawn == purpose { outcome } else { Some(Outcome::Missing) } {
                self.record(drawn, outcome);
            }
        }
    }

    /// Takes an item's outcome, unless it has one, and settles every bet that no longer waits.
    pub(crate) fn record(&mut self, purpose: Purpose, outcome: Outcome) -> Verdict {
        let is_new = match purpose {
            Purpose::Screen(position) => position > self.screen.items(),
            Purpose::Audit(t) => t > self.bets.t(),
            Purpose::Request | Purpose::Calibration => false,
        };
        if is_new {
            self.early.entry(purpose).or_insert(outcome);
        }

        while self.screen.state() == Screening::Undecided
            && let Some(outcome) = self.early.remove(&Purpose::Screen(self.screen.items() + 1))
        {
            self.screen_wrong += u32::from(outcome == Outcome::Fail);
            self.screen_missing += u32::from(outcome == Outcome::Missing);
            self.screen.record(outcome == Outcome::Pass);
        }
        let mut verdict = Verdict::default();
        while !self.bets.in_deficit()
            && let Some(outcome) = self.early.remove(&Purpose::Audit(self.bets.t() + 1))
        {
            match self.bets.record(outcome) {
                Finding::Nothing => {}
                Finding::Release => (verdict.release, self.releases) = (true, self.releases + 1),
                Finding::Deficit => verdict = Verdict { release: false, deficit: true },
            }
        }
        verdict
    }
}
