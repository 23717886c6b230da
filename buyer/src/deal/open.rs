//! Agreeing a new deal.

use earnest_escrow::{Error::Reverted, Revert, method::paths};
use earnest_evidence::{
    dispute::{SignedTerms, check_audit, next_date_change},
    generate::{self, Family},
    item::Item,
    pool::Pool,
    screen::Screen,
};
use earnest_harness::{
    B256, Failure, Manifest, Signature, Usd,
    signed::{Audit, Terms},
};
use earnest_service::unix_time;

use super::{
    Deal, Ledger, ORDER_SECONDS,
    sizing::{self, Demand, Sums},
};
use crate::{Buyer, Error, lanes::LaneKey, request::Priced};

/// One in this many deals may end in a false deficit, and one in this many releases be false.
const ODDS: u32 = 100;

/// The longest deal that is asked for.
const DEAL_SECONDS: u64 = 24 * 60 * 60;

/// The most that the time to open a deal is stretched by, on a slow chain or a busy machine.
const MAX_SLOWNESS: u64 = 9;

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
struct Committed {
    pool: Pool,
    /// The items as the books hold them, made before the time to open starts to run.
    stored: Vec<u8>,
    shape: Option<[u8; 32]>,
    audit: Audit,
    max_price: u64,
}

impl Buyer {
    /// Opens a deal for requests like `sample`, and gets it ready for them.
    pub(crate) async fn new_deal(self, lane: LaneKey, sample: Priced) -> Result<Deal, Error> {
        let audited = self.config.audit.enabled && sample.quote.ask.is_some();
        let plan = if audited { Some(self.plan(&lane, &sample).await?) } else { None };
        let mut slowness = 1;
        loop {
            let deal = self.agree_within(slowness, lane.clone(), &sample, plan.clone()).await?;
            match self.activate(deal).await {
                // Terms that were too slow to reach the chain cost nothing. The next ones allow longer.
                Err(Error::Chain(Reverted(Revert::TooLateToOpen | Revert::RoundTooSoon)))
                    if slowness < MAX_SLOWNESS =>
                {
                    slowness *= 3;
                }
                activated => return activated,
            }
        }
    }

    /// Gets the seller's signature on terms, and books them. Nothing is on chain yet.
    pub(crate) async fn agree(
        &self,
        lane: LaneKey,
        sample: &Priced,
        plan: Option<Plan>,
    ) -> Result<Deal, Error> {
        self.agree_within(1, lane, sample, plan).await
    }

    /// `slowness` multiplies the time that the terms allow for opening.
    async fn agree_within(
        &self,
        slowness: u64,
        lane: LaneKey,
        sample: &Priced,
        plan: Option<Plan>,
    ) -> Result<Deal, Error> {
        // A new deal is the time to notice a new manifest.
        self.seller.forget_offer().await;
        let manifest = self.seller.offer().await?.manifest.clone();
        let sample = Priced::new(&manifest, sample.call.clone())?;
        let (worst_case, ceiling) =
            (Usd(sample.quote.worst_case), manifest.document().limits.tranche);
        if worst_case > ceiling {
            return Err(Error::Ceiling { worst_case, ceiling });
        }
        let committed = match plan {
            Some(plan) => {
                let (buyer, manifest, sample) = (self.clone(), manifest.clone(), sample.clone());
                let committing =
                    tokio::task::spawn_blocking(move || buyer.commit(&manifest, &sample, plan));
                Some(committing.await.map_err(|error| Error::Unauditable(error.to_string()))??)
            }
            None => None,
        };

        let sums = self.size(&manifest, &sample, committed.as_ref()).await?;
        let terms = self.terms(slowness, &manifest, &sample, sums, committed.as_ref()).await?;
        let seller_signature: Signature = self.seller.tell(paths::TERMS, &terms).await?;
        if !manifest.domain().verifies(&terms, &seller_signature, manifest.seller()) {
            return Err(
                Failure::new("terms", "the seller's signature over the terms is wrong").into()
            );
        }
        let signed = self.inputs.signer.sign(manifest.domain(), terms);
        let signed = SignedTerms {
            terms: signed.message,
            buyer_signature: signed.signature,
            seller_signature,
        };

        let max_price = committed.as_ref().map_or(0, |committed| committed.max_price);
        let ledger = Ledger::new(sums.deposit, max_price);
        let (pool, shape, stored) = committed
            .map_or_else(Default::default, |made| (Some(made.pool), made.shape, made.stored));
        let deal = Deal::new(lane, signed, manifest, pool, shape, ledger);
        self.check_not_stopped()?;
        self.purse.reserve(sums.premium)?;
        let booked = self.books.add_deal(&deal, stored).await;
        self.purse.settle(sums.premium, if booked.is_ok() { sums.premium } else { 0 });
        booked?;
        self.tend(deal.clone());
        Ok(deal)
    }

    fn commit(
        &self,
        manifest: &Manifest,
        sample: &Priced,
        Plan { questions, p0, p1 }: Plan,
    ) -> Result<Committed, Error> {
        let unauditable = |cause: &dyn std::fmt::Display| Error::Unauditable(cause.to_string());
        let (mut items, shape) = match questions {
            Questions::Own(items) => (items, None),
            Questions::Generated(families, difficulty) => {
                let generate = |count| {
                    generate::items(&sample.call, &families, difficulty, count, &mut rand::rng())
                };
                let item_bytes =
                    generate(1).map_err(|error| unauditable(&error))?[0].call.body.len();
                let (left, usual) = (self.purse.afford(0)?, sizing::usual_price(&sample.quote));
                let size =
                    sizing::pool_size(left, usual, self.config.audit.challenge_rate.0, item_bytes);
                (
                    generate(size).map_err(|error| unauditable(&error))?,
                    Some(generate::shape(&sample.call)),
                )
            }
        };

        let mut dearest = sample.quote.clone();
        for item in &mut items {
            let Priced { call, quote, .. } =
                Priced::new(manifest, item.call.clone()).map_err(|error| unauditable(&error))?;
            // A salt is used for one deal only, so that no nonce can be recognised from an earlier one.
            (item.call, item.salt) = (call, B256::new(rand::random()));
            dearest = std::cmp::max_by_key(dearest, quote, |quote| quote.worst_case);
        }
        self.check_ceiling(dearest.worst_case)
            .map_err(|error| unauditable(&format!("for a challenge, {error}")))?;
        let max_price = sizing::round_up(
            &dearest,
            self.config.ceiling.min(manifest.document().limits.tranche).0,
        );

        let pool = Pool::new(items).map_err(|error| unauditable(&error))?;
        let beacon = self.inputs.trust.beacon.hash;
        let (root, size) = (pool.root(), pool.len());
        let audit = Audit {
            poolRoot: root,
            poolSize: size,
            p0,
            p1,
            invAlpha: ODDS,
            invBeta: ODDS,
            beacon,
            round: 1,
        };
        let stored = serde_json::to_vec(pool.items()).map_err(|error| unauditable(&error))?;
        Ok(Committed { pool, stored, shape, audit, max_price })
    }

    async fn size(
        &self,
        manifest: &Manifest,
        sample: &Priced,
        committed: Option<&Committed>,
    ) -> Result<Sums, Error> {
        let max_price = committed.map_or(sample.quote.worst_case, |committed| committed.max_price);
        let usual_price = sizing::usual_price(&sample.quote);
        let least = match committed {
            Some(Committed { audit, .. }) => least_for_audit(audit, max_price, usual_price)?,
            None => max_price.max(1),
        };
        let left = self.purse.afford(least)?;
        let held = self.escrow.token_balance(self.escrow.account()).await?;
        if held < least {
            return Err(Error::Funds { held: Usd(held), needed: Usd(least) });
        }
        let demand = Demand {
            max_price,
            usual_price,
            parallel_calls: self.config.parallel_calls,
            challenge_rate: self.config.audit.challenge_rate.0,
            // Half the wallet, so that another model's deal, or this one's successor, can be opened too.
            available: left.min((held / 2).max(least)),
        };
        let limits = &manifest.document().limits;
        Ok(match committed {
            Some(committed) => sizing::audited(demand, &committed.audit, limits),
            None => sizing::unaudited(demand, limits),
        })
    }

    async fn terms(
        &self,
        slowness: u64,
        manifest: &Manifest,
        sample: &Priced,
        sums: Sums,
        committed: Option<&Committed>,
    ) -> Result<Terms, Error> {
        let (trust, document, now) = (&self.inputs.trust, manifest.document(), unix_time());
        let margin = u64::from(self.escrow.params().beacon_margin);
        // The deal has as long to open as the beacon then takes to come.
        let open_by = self.escrow.now().await?.max(now) + slowness * margin.clamp(2, 60);

        let mut expiry = now + document.limits.deal_seconds.min(DEAL_SECONDS);
        for notary in trust.notaries_of(manifest)? {
            expiry = expiry.min(if notary.is_valid_at(now) { notary.not_after } else { 0 });
        }
        if committed.is_some() && document.tells_date() {
            expiry = expiry.min(next_date_change(now) - 1);
        }
        if expiry < open_by + margin + ORDER_SECONDS {
            let cause = "a notary's key, the seller's limit or the upstream's date leaves no time for a deal";
            return Err(Error::Unreachable(cause.into()));
        }

        let round = trust.beacon.first_round_at_or_after(open_by + margin);
        let terms = Terms {
            buyer: self.inputs.signer.address(),
            seller: manifest.seller(),
            notaries: document.ruling_keys(),
            manifest: manifest.digest(),
            model: sample.quote.model().into(),
            deposit: sums.deposit,
            premium: sums.premium,
            penalty: sums.penalty,
            trancheCap: sums.tranche_cap,
            openBy: if committed.is_some() { open_by } else { open_by + 60 },
            expiry,
            audit: committed
                .map(|committed| Audit { round, ..committed.audit.clone() })
                .unwrap_or_default(),
            salt: B256::new(rand::random()),
        };
        if committed.is_some() {
            check_audit(&terms, manifest, &trust.beacon)
                .map_err(|error| Error::Unauditable(error.to_string()))?;
        }
        Ok(terms)
    }
}

/// The least that is worth starting a screen with: its shortest run, one request, and the premium.
fn least_for_audit(audit: &Audit, max_price: u64, usual_price: u64) -> Result<u64, Error> {
    let roomy =
        Screen::new(&Audit { poolSize: earnest_evidence::audit::MAX_POOL_SIZE, ..audit.clone() });
    let passes = roomy.map_err(|error| Error::Unauditable(error.to_string()))?.passes_needed();
    if passes >= audit.poolSize {
        let (size, p0) = (audit.poolSize, f64::from(crate::Ratio(audit.p0)));
        return Err(Error::Unauditable(format!(
            "the pool has {size} items, and a screen at p0 {p0} takes {passes} or more"
        )));
    }
    let calls = usual_price.saturating_mul(passes.into()).saturating_add(max_price);
    Ok(calls.saturating_add(calls / 40).saturating_add(2))
}
