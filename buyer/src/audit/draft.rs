//! The part of a new deal that depends on its kind of evidence: its pool, its sums and its times.

use std::collections::HashSet;

use earnest_evidence::{
    audit::MAX_POOL_SIZE,
    beacon::Chain,
    dispute::{check_audit, next_date_change},
    generate::{self, Family},
    item::Item,
    pool::Pool,
    screen::Screen,
};
use earnest_harness::{Manifest, manifest::Limits};
use earnest_money::Quote;
use earnest_signed::{Audit, B256, Terms};
use rand::seq::SliceRandom;

use super::{
    Auditor, Shape,
    sizing::{self, Demand, Sums},
};
use crate::{
    config::{Config, Ratio},
    error::Error,
    priced::Priced,
};

/// One in this many deals may end in a false deficit, and one in this many releases be false.
const ODDS: u32 = 100;

/// How much longer a deal has to open when no beacon is waiting behind it.
const UNAUDITED_SLACK_SECONDS: u64 = 60;

/// What an audited deal will ask, and the rates that it bets on.
#[derive(Clone)]
pub(crate) struct Plan {
    pub(crate) questions: Questions,
    pub(crate) p0: u32,
    pub(crate) p1: u32,
}

#[derive(Clone)]
pub(crate) enum Questions {
    /// The buyer's own.
    Own(Vec<Item>),
    /// Generated from these families, at this difficulty.
    Generated(Vec<Family>, u8),
}

/// An [`Auditor`] whose terms are not agreed yet.
pub(crate) struct Draft {
    /// The maximum price of an order, and what one is expected to cost.
    max_price: u64,
    usual_price: u64,
    pool: Option<DraftPool>,
}

struct DraftPool {
    items: Pool,
    /// The items as the books hold them, made before the time to open starts to run.
    stored: Vec<u8>,
    shape: Option<Shape>,
    /// All but the beacon and its round.
    terms: Audit,
    /// How many items the screen takes if all pass.
    shortest_screen: u32,
}

/// A salt's first half says which item it is, in every deal and however it is dressed. The second is
/// secret, and new in each deal, so that no nonce can be recognised from an earlier one.
pub(crate) fn identity(item: &Item) -> B256 {
    B256::right_padding_from(&item.salt[..16])
}

impl Draft {
    /// For a deal that pays each verified receipt at once.
    pub(crate) fn unaudited(sample: &Quote) -> Self {
        Self { max_price: sample.worst_case, usual_price: sizing::usual_price(sample), pool: None }
    }

    /// Makes the pool, which can take seconds. `sent` has the [`identity`] of each item that earlier
    /// deals have shown to a seller.
    pub(crate) fn of_private_pool(
        Plan { questions, p0, p1 }: Plan,
        manifest: &Manifest,
        sample: &Priced,
        sent: &HashSet<B256>,
        config: &Config,
        budget_left: u64,
    ) -> Result<Self, Error> {
        let terms = Audit {
            poolSize: MAX_POOL_SIZE,
            p0,
            p1,
            invAlpha: ODDS,
            invBeta: ODDS,
            round: 1,
            ..Audit::default()
        };
        let shortest_screen = Screen::new(&terms).map_err(Error::unauditable)?.passes_needed();
        let usual_price = sizing::usual_price(&sample.quote);
        let (items, shape) = match questions {
            Questions::Own(items) => (items, None),
            Questions::Generated(families, difficulty) => {
                let generate = |count| {
                    generate::items(&sample.call, &families, difficulty, count, &mut rand::rng())
                        .map_err(Error::unauditable)
                };
                let (Ratio(rate), item_bytes) =
                    (config.audit.challenge_rate, generate(1)?[0].call.body.len());
                let count = sizing::pool_size(budget_left, usual_price, rate, item_bytes);
                (generate(count)?, Some(generate::shape(&sample.call)))
            }
        };

        let (mut salted, mut dearest) = (Vec::new(), sample.quote.clone());
        for item in items {
            let salt = identity(&item) | B256::left_padding_from(&rand::random::<[u8; 16]>());
            let Priced { call, quote, .. } =
                Priced::new(manifest, item.call).map_err(Error::unauditable)?;
            dearest = std::cmp::max_by_key(dearest, quote, |quote| quote.worst_case);
            salted.push(Item { call, salt, ..item });
        }
        // An honest seller's screen can take several times the shortest, and must not run out.
        let enough = sizing::MIN_POOL.max(4 * u64::from(shortest_screen)) as usize;
        let items = prefer_unsent(salted, sent, enough);
        config
            .check_ceiling(&dearest)
            .map_err(|error| Error::Unauditable(format!("for a challenge, {error}")))?;

        let items = Pool::new(items).map_err(Error::unauditable)?;
        if shortest_screen >= items.len() {
            let (size, p0) = (items.len(), f64::from(Ratio(p0)));
            return Err(Error::Unauditable(format!(
                "the pool has {size} items, and a screen at p0 {p0} takes {shortest_screen} or more"
            )));
        }
        let limit = config.ceiling.min(manifest.document().limits.tranche);
        let pool = DraftPool {
            stored: serde_json::to_vec(items.items()).map_err(Error::unauditable)?,
            terms: Audit { poolRoot: items.root(), poolSize: items.len(), ..terms },
            items,
            shape,
            shortest_screen,
        };
        Ok(Self { max_price: sizing::round_up(&dearest, limit.0), usual_price, pool: Some(pool) })
    }

    /// The least deposit and premium that the deal is worth opening with.
    pub(crate) fn least_funds(&self) -> u64 {
        match &self.pool {
            Some(pool) => {
                sizing::least_for_audit(pool.shortest_screen, self.max_price, self.usual_price)
            }
            None => self.max_price.max(1),
        }
    }

    /// Sizes the deal, so that deposit and premium come to at most `available`.
    pub(crate) fn sums(&self, available: u64, config: &Config, limits: &Limits) -> Sums {
        let demand = Demand {
            max_price: self.max_price,
            usual_price: self.usual_price,
            parallel_calls: config.parallel_calls,
            challenge_rate: config.audit.challenge_rate.0,
            available,
        };
        match &self.pool {
            Some(pool) => sizing::audited(demand, &pool.terms, limits),
            None => sizing::unaudited(demand, limits),
        }
    }

    /// The latest expiry at which the evidence could still be ruled on, for a deal agreed at `now`.
    pub(crate) fn latest_expiry(&self, manifest: &Manifest, now: u64) -> u64 {
        let ends_with_the_day = self.pool.is_some() && manifest.document().tells_date();
        if ends_with_the_day { next_date_change(now) - 1 } else { u64::MAX }
    }

    /// Puts the audit into `terms`, with a round at least `margin` seconds after their time to open.
    pub(crate) fn complete(
        &self,
        terms: Terms,
        manifest: &Manifest,
        beacon: &Chain,
        margin: u64,
    ) -> Result<Terms, Error> {
        let Some(pool) = &self.pool else {
            return Ok(Terms { openBy: terms.openBy + UNAUDITED_SLACK_SECONDS, ..terms });
        };
        let round = beacon.first_round_at_or_after(terms.openBy + margin);
        let terms = Terms { audit: Audit { beacon: beacon.hash, round, ..pool.terms }, ..terms };
        check_audit(&terms, manifest, beacon).map_err(Error::unauditable)?;
        Ok(terms)
    }

    /// The maximum price of the deal's first order.
    pub(crate) fn max_price(&self) -> u64 {
        self.max_price
    }

    /// The auditor of the agreed `terms`, and the JSON of its items for the books, if it has any.
    pub(crate) fn into_auditor(self, terms: &Terms, challenge_rate: Ratio) -> (Auditor, Vec<u8>) {
        let Some(DraftPool { items, stored, shape, .. }) = self.pool else {
            return Default::default();
        };
        let terms = terms.audit.clone();
        (Auditor::of_private_pool(terms, items, shape, self.max_price, challenge_rate), stored)
    }
}

/// The items that no seller has seen, and as many others as it takes to make `enough`.
fn prefer_unsent(items: Vec<Item>, sent: &HashSet<B256>, enough: usize) -> Vec<Item> {
    let (mut seen, mut unseen): (Vec<_>, Vec<_>) =
        items.into_iter().partition(|item| sent.contains(&identity(item)));
    seen.shuffle(&mut rand::rng());
    seen.truncate(enough.saturating_sub(unseen.len()));
    if !seen.is_empty() {
        tracing::warn!(
            "the pool is used up, so {} of its items are asked again, and a seller that reads prompts can recognise them",
            seen.len()
        );
    }
    unseen.append(&mut seen);
    unseen
}
