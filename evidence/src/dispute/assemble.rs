//! Builds a buyer's bundles from its pool and its stored purchases.

use std::collections::HashMap;

use earnest_harness::{Manifest, Purchase};
use earnest_signed::{Audit, B256};

use super::{Bundle, Claim, DisputedDeal, Entry, Refusal, SignedTerms, Stage, Trial};
use crate::{
    audit::{Bets, Finding, Outcome},
    beacon::{Chain, Pulse},
    pool::{Pool, nonce},
    screen::{Screen, Screening},
};

/// What a buyer keeps of an audited deal, besides its purchases.
///
/// Purchases may be given in any order, as each is placed by its nonce. Those that are not
/// challenges, or that a notary would not count, are left out.
#[derive(Clone, Copy, Debug)]
pub struct Dossier<'a> {
    /// What the seller offered.
    pub manifest: &'a Manifest,
    /// The deal.
    pub terms: &'a SignedTerms,
    /// The beacon that the terms name.
    pub chain: &'a Chain,
    /// The round that the terms name.
    pub pulse: &'a Pulse,
    /// The pool that the terms commit to.
    pub pool: &'a Pool,
}

/// The entries that count, up to the screen's decision and up to any deficit.
#[derive(Default)]
struct Graded {
    screened: bool,
    screen: Vec<Entry>,
    audit: Vec<(Entry, Outcome)>,
}

impl Dossier<'_> {
    /// The bundle that proves a deficit, with only the latest failures that suffice.
    pub fn deficit(
        &self,
        purchases: impl IntoIterator<Item = Purchase>,
    ) -> Result<Bundle, Refusal> {
        let Graded { screened, screen, audit } = self.grade(purchases)?;
        if !screened {
            return Err(Refusal::ScreenNotPassed);
        }
        let failed = audit.into_iter().filter(|(_, outcome)| *outcome == Outcome::Fail);
        let mut failures: Vec<_> = failed.map(|(entry, _)| entry).collect();

        let fresh = Bets::new(self.audit())?;
        let starts = Vec::from_iter(0..failures.len());
        let enough = starts.partition_point(|&start| is_deficit(fresh.clone(), &failures[start..]));
        failures.drain(..enough.checked_sub(1).ok_or(Refusal::NoDeficit)?);
        Ok(self.bundle(Claim::Deficit { pulse: self.pulse.clone(), screen, failures }))
    }

    /// The bundle that shows the screen and the audit so far.
    pub fn effort(&self, purchases: impl IntoIterator<Item = Purchase>) -> Result<Bundle, Refusal> {
        let Graded { screen, audit, .. } = self.grade(purchases)?;
        let audit = audit.into_iter().map(|(entry, _)| entry).collect();
        Ok(self.bundle(Claim::Effort { pulse: self.pulse.clone(), screen, audit }))
    }

    fn grade(&self, purchases: impl IntoIterator<Item = Purchase>) -> Result<Graded, Refusal> {
        let deal = DisputedDeal::open(self.terms, self.manifest)?;
        let trial = Trial::open(&deal, self.chain, self.pulse)?;
        if (self.pool.root(), self.pool.len()) != (self.audit().poolRoot, self.audit().poolSize) {
            return Err(Refusal::OtherPool);
        }
        let ours = purchases.into_iter().filter(|purchase| purchase.order.message.deal == deal.id);
        let mut by_nonce: HashMap<B256, Purchase> =
            ours.map(|purchase| (purchase.order.message.nonce, purchase)).collect();
        let mut take = |stage, position| {
            let index = trial.index(stage, position)?;
            let item = self.pool.item(index)?;
            let purchase = by_nonce.remove(&nonce(item, index))?;
            let entry =
                Entry { position, item: item.clone(), proof: self.pool.prove(index)?, purchase };
            trial.grade(stage, &entry).ok().map(|outcome| (entry, outcome))
        };

        let mut graded = Graded::default();
        let mut screen = Screen::new(self.audit())?;
        while screen.state() == Screening::Undecided {
            let (entry, outcome) = take(Stage::Screen, screen.items() + 1).unzip();
            screen.record(outcome == Some(Outcome::Pass));
            graded.screen.extend(entry);
        }
        graded.screened = screen.state() == Screening::Passed;

        let mut bets = Bets::new(self.audit())?;
        while graded.screened && !bets.in_deficit() && bets.t() + screen.items() < self.pool.len() {
            let answered = take(Stage::Audit, bets.t() + 1);
            bets.record(answered.as_ref().map_or(Outcome::Missing, |(_, outcome)| *outcome));
            graded.audit.extend(answered);
        }
        Ok(graded)
    }

    fn audit(&self) -> &Audit {
        &self.terms.terms.audit
    }

    fn bundle(&self, claim: Claim) -> Bundle {
        Bundle::new(self.manifest, Some(self.terms.clone()), claim)
    }
}

fn is_deficit(mut bets: Bets, failures: &[Entry]) -> bool {
    failures.iter().any(|failure| {
        for _ in bets.t() + 1..failure.position {
            bets.record(Outcome::Missing);
        }
        bets.record(Outcome::Fail) == Finding::Deficit
    })
}
