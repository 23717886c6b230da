//! Making the pool that an audited deal commits to.

use std::collections::HashSet;

use earnest_evidence::{
    audit::MAX_POOL_SIZE,
    generate::{self, Family},
    item::Item,
    pool::Pool,
    screen::Screen,
};
use earnest_harness::Manifest;
use earnest_signed::{Audit, B256};
use rand::seq::SliceRandom;

use super::sizing;
use crate::{Buyer, Error, Ratio, error::unauditable, request::Priced};

/// One in this many deals may end in a false deficit, and one in this many releases be false.
const ODDS: u32 = 100;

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

/// A pool that is ready to be committed to.
pub(super) struct Committed {
    pub(super) pool: Pool,
    /// The items as the books hold them, made before the time to open starts to run.
    pub(super) stored: Vec<u8>,
    pub(super) shape: Option<[u8; 32]>,
    pub(super) audit: Audit,
    pub(super) max_price: u64,
    /// How many items the screen takes if all pass.
    pub(super) shortest_screen: u32,
}

/// A salt's first half says which item it is, in every deal and however it is dressed. The second is
/// secret, and new in each deal, so that no nonce can be recognised from an earlier one.
pub(crate) fn identity(item: &Item) -> B256 {
    B256::right_padding_from(&item.salt[..16])
}

impl Buyer {
    /// `sent` has the identities of the items that earlier deals have shown to a seller.
    pub(super) fn commit(
        &self,
        manifest: &Manifest,
        sample: &Priced,
        Plan { questions, p0, p1 }: Plan,
        sent: &HashSet<B256>,
    ) -> Result<Committed, Error> {
        let beacon = self.inputs.trust.beacon.hash;
        let audit = Audit {
            poolRoot: B256::ZERO,
            poolSize: MAX_POOL_SIZE,
            p0,
            p1,
            invAlpha: ODDS,
            invBeta: ODDS,
            beacon,
            round: 1,
        };
        let shortest_screen = Screen::new(&audit).map_err(unauditable)?.passes_needed();
        let (items, shape) = match questions {
            Questions::Own(items) => (items, None),
            Questions::Generated(families, difficulty) => {
                (self.generate(sample, &families, difficulty)?, Some(generate::shape(&sample.call)))
            }
        };

        let (mut unseen, mut seen, mut dearest) = (Vec::new(), Vec::new(), sample.quote.clone());
        for item in items {
            let identity = identity(&item);
            let Priced { call, quote, .. } =
                Priced::new(manifest, item.call).map_err(unauditable)?;
            dearest = std::cmp::max_by_key(dearest, quote, |quote| quote.worst_case);
            let salt = identity | B256::left_padding_from(&rand::random::<[u8; 16]>());
            let item = Item { call, salt, ..item };
            if sent.contains(&identity) { seen.push(item) } else { unseen.push(item) }
        }
        // An honest seller's screen can take several times the shortest, and must not run out.
        let enough = sizing::MIN_POOL.max(4 * u64::from(shortest_screen)) as usize;
        seen.shuffle(&mut rand::rng());
        seen.truncate(enough.saturating_sub(unseen.len()));
        if !seen.is_empty() {
            tracing::warn!(
                "the pool is used up, so {} of its items are asked again, and a seller that reads prompts can recognise them",
                seen.len()
            );
            unseen.append(&mut seen);
        }
        self.check_ceiling(dearest.worst_case)
            .map_err(|error| unauditable(format!("for a challenge, {error}")))?;
        let limit = self.config.ceiling.min(manifest.document().limits.tranche);

        let pool = Pool::new(unseen).map_err(unauditable)?;
        if shortest_screen >= pool.len() {
            let (size, p0) = (pool.len(), f64::from(Ratio(p0)));
            return Err(unauditable(format!(
                "the pool has {size} items, and a screen at p0 {p0} takes {shortest_screen} or more"
            )));
        }
        Ok(Committed {
            stored: serde_json::to_vec(pool.items()).map_err(unauditable)?,
            audit: Audit { poolRoot: pool.root(), poolSize: pool.len(), ..audit },
            max_price: sizing::round_up(&dearest, limit.0),
            pool,
            shape,
            shortest_screen,
        })
    }

    /// As many items as what is left of the budget could use.
    fn generate(
        &self,
        sample: &Priced,
        families: &[Family],
        difficulty: u8,
    ) -> Result<Vec<Item>, Error> {
        let generate = |count| {
            generate::items(&sample.call, families, difficulty, count, &mut rand::rng())
                .map_err(unauditable)
        };
        let item_bytes = generate(1)?[0].call.body.len();
        let (left, usual) = (self.purse.afford(0)?, sizing::usual_price(&sample.quote));
        generate(sizing::pool_size(left, usual, self.config.audit.challenge_rate.0, item_bytes))
    }
}
