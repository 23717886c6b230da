//! A pool's screen and audit, fed with outcomes that arrive in any order.

use std::collections::BTreeMap;

use earnest_evidence::{
    audit::{Bets, Finding, InvalidAudit, Outcome},
    beacon::{Pulse, Randomness},
    pool::Schedule,
    screen::{Screen, Screening},
};
use earnest_signed::Audit;
use serde::{Deserialize, Serialize};

use super::Purpose;

/// Where an audited deal's bets stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    /// The items that the screen has taken.
    pub screened: u32,
    /// The audit's challenges so far.
    pub audited: u32,
    /// The releases that they have earned.
    pub releases: u32,
    /// How far the evidence is toward the next release, from 0 to 100.
    pub toward_release: u8,
    /// How far it is toward a deficit, from 0 to 100.
    pub toward_deficit: u8,
}

/// Where a screen stands, after some number of `items`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ScreenProgress {
    /// It `wants` this many more at once, of which none would be sent past a success.
    Undecided {
        items: u32,
        percent: u8,
        wants: u32,
    },
    Passed {
        items: u32,
    },
    /// Lost, mostly to wrong answers.
    Failed {
        items: u32,
        wrong: u32,
    },
    /// Lost, mostly to items that got no answer.
    Unanswered {
        items: u32,
        missing: u32,
    },
}

/// The order that the beacon gave a pool, and the bets on it.
pub(super) struct Trial {
    pub(super) pulse: Pulse,
    schedule: Schedule,
    screen: Screen,
    bets: Bets,
    releases: u32,
    screen_wrong: u32,
    screen_missing: u32,
    size: u32,
    drawn_for_screen: u32,
    drawn_for_audit: u32,
    /// Outcomes that wait for an earlier one.
    early: BTreeMap<Purpose, Outcome>,
}

impl Trial {
    pub(super) fn new(
        terms: &Audit,
        pulse: Pulse,
        randomness: &Randomness,
    ) -> Result<Self, InvalidAudit> {
        Ok(Self {
            pulse,
            schedule: Schedule::new(terms.poolRoot, terms.poolSize, randomness)?,
            screen: Screen::new(terms)?,
            bets: Bets::new(terms)?,
            releases: 0,
            screen_wrong: 0,
            screen_missing: 0,
            size: terms.poolSize,
            drawn_for_screen: 0,
            drawn_for_audit: 0,
            early: BTreeMap::new(),
        })
    }

    /// The pool's index for a screen item or an audit challenge.
    pub(super) fn index(&self, purpose: Purpose) -> Option<u32> {
        match purpose {
            Purpose::Screen(position) => self.schedule.screen(position),
            Purpose::Audit(t) => self.schedule.audit(t),
            Purpose::Request | Purpose::Calibration => None,
        }
    }

    /// How many items neither the screen nor the audit has drawn.
    pub(super) fn items_left(&self) -> u32 {
        self.size - self.drawn_for_screen - self.drawn_for_audit
    }

    pub(super) fn screen_progress(&self) -> ScreenProgress {
        let (items, wrong, missing) = (self.screen.items(), self.screen_wrong, self.screen_missing);
        match self.screen.state() {
            Screening::Undecided => ScreenProgress::Undecided {
                items,
                percent: self.screen.percent(),
                wants: (items + self.screen.passes_needed()).saturating_sub(self.drawn_for_screen),
            },
            Screening::Passed => ScreenProgress::Passed { items },
            Screening::Failed if missing > wrong => ScreenProgress::Unanswered { items, missing },
            Screening::Failed => ScreenProgress::Failed { items, wrong },
        }
    }

    pub(super) fn deficit(&self) -> Option<u32> {
        self.bets.in_deficit().then(|| self.bets.t())
    }

    pub(super) fn evidence(&self) -> Evidence {
        Evidence {
            screened: self.screen.items(),
            audited: self.bets.t(),
            releases: self.releases,
            toward_release: self.bets.release_percent(),
            toward_deficit: self.bets.deficit_percent(),
        }
    }

    /// The next item from the front. The caller has seen that one is left.
    pub(super) fn draw_for_screen(&mut self) -> Purpose {
        self.drawn_for_screen += 1;
        Purpose::Screen(self.drawn_for_screen)
    }

    /// The next item from the back. The caller has seen that one is left.
    pub(super) fn draw_for_audit(&mut self) -> Purpose {
        self.drawn_for_audit += 1;
        Purpose::Audit(self.drawn_for_audit)
    }

    /// Notes an item that the books show as drawn. Any skipped on the way were never sent.
    pub(super) fn restore(&mut self, purpose: Purpose, outcome: Option<Outcome>) {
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
    pub(super) fn record(&mut self, purpose: Purpose, outcome: Outcome) -> Finding {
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
        let mut finding = Finding::Nothing;
        while !self.bets.in_deficit()
            && let Some(outcome) = self.early.remove(&Purpose::Audit(self.bets.t() + 1))
        {
            match self.bets.record(outcome) {
                Finding::Nothing => {}
                Finding::Release => {
                    (finding, self.releases) = (Finding::Release, self.releases + 1)
                }
                Finding::Deficit => finding = Finding::Deficit,
            }
        }
        finding
    }
}
