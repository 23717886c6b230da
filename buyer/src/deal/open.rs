//! Agreeing a new deal.

use std::collections::HashSet;

use earnest_escrow::{Error::Reverted, Revert, method::paths};
use earnest_evidence::dispute::{SignedTerms, check_audit, next_date_change};
use earnest_harness::{Check, Failure, Manifest};
use earnest_money::Usd;
use earnest_service::unix_time;
use earnest_signed::{Audit, B256, Signature, Terms};

use super::{
    Deal, Ledger, ORDER_SECONDS, Plan, Questions,
    commit::Committed,
    sizing::{self, Demand, Sums},
};
use crate::{Buyer, Error, error::unauditable, lanes::LaneKey, request::Priced};

/// The longest deal that is asked for.
const DEAL_SECONDS: u64 = 24 * 60 * 60;

/// The most that the time to open a deal is stretched by, on a slow chain or a busy machine.
const MAX_SLOWNESS: u64 = 9;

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
                let sent = match plan.questions {
                    Questions::Own(_) => self.books.items_sent().await?,
                    Questions::Generated(..) => HashSet::new(),
                };
                let committing = tokio::task::spawn_blocking(move || {
                    buyer.commit(&manifest, &sample, plan, &sent)
                });
                Some(committing.await.map_err(unauditable)??)
            }
            None => None,
        };

        let sums = self.size(&manifest, &sample, committed.as_ref()).await?;
        let terms = self.terms(slowness, &manifest, &sample, sums, committed.as_ref()).await?;
        let seller_signature: Signature = self.seller.tell(paths::TERMS, &terms).await?;
        if !manifest.domain().verifies(&terms, &seller_signature, manifest.seller()) {
            return Err(Failure::new(
                Check::Terms,
                "the seller's signature over the terms is wrong",
            )
            .into());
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

    async fn size(
        &self,
        manifest: &Manifest,
        sample: &Priced,
        committed: Option<&Committed>,
    ) -> Result<Sums, Error> {
        let max_price = committed.map_or(sample.quote.worst_case, |committed| committed.max_price);
        let usual_price = sizing::usual_price(&sample.quote);
        let least = match committed {
            Some(committed) => {
                sizing::least_for_audit(committed.shortest_screen, max_price, usual_price)
            }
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
            check_audit(&terms, manifest, &trust.beacon).map_err(unauditable)?;
        }
        Ok(terms)
    }
}
