//! Agreeing a new deal.

use std::{collections::HashSet, sync::Arc};

use earnest_escrow::{Error::Reverted, Revert, method::paths};
use earnest_evidence::dispute::SignedTerms;
use earnest_harness::{Check, Failure, Manifest};
use earnest_money::Usd;
use earnest_service::unix_time;
use earnest_signed::{Audit, B256, Signature, Signed, Terms};

use super::Seller;
use crate::{
    audit::{Draft, Plan, Questions, Sums},
    books::Agreed,
    budget::Share,
    context::Context,
    deal::Deal,
    error::Error,
    life::{Account, Life, ORDER_SECONDS, Orders},
    priced::Priced,
    progress::ProgressLine,
};

/// The longest deal that is asked for.
const DEAL_SECONDS: u64 = 24 * 60 * 60;

/// What the time to open a deal is multiplied by at each try, for a slow chain or a busy machine.
const SLOWNESS: [u64; 3] = [1, 3, 9];

impl Seller {
    /// Opens a deal for requests like `sample`, and gets it ready for them.
    pub(super) async fn new_deal(
        self: Arc<Self>,
        lane: String,
        sample: Priced,
        progress: ProgressLine,
    ) -> Result<Arc<Deal>, Error> {
        let plan = self.plan(&lane, &sample, &progress).await?;
        let mut too_late = Error::DealOver;
        for slowness in SLOWNESS {
            let deal = self.agree_within(slowness, &lane, &sample, plan.clone()).await?;
            match deal.activate(&progress).await {
                // Terms that were too slow to reach the chain cost nothing.
                Err(
                    error @ Error::Chain(Reverted(Revert::TooLateToOpen | Revert::RoundTooSoon)),
                ) => too_late = error,
                activated => return activated.map(|()| deal),
            }
        }
        Err(too_late)
    }

    /// Agrees an unaudited deal for calls of the buyer's own. Nothing is on chain yet.
    pub(super) async fn agree_own_deal(
        self: &Arc<Self>,
        sample: &Priced,
    ) -> Result<Arc<Deal>, Error> {
        self.agree_within(1, super::OWN_LANE, sample, None).await
    }

    /// Gets the seller's signature on terms, and books them.
    async fn agree_within(
        self: &Arc<Self>,
        slowness: u64,
        lane: &str,
        sample: &Priced,
        plan: Option<Plan>,
    ) -> Result<Arc<Deal>, Error> {
        // A new deal is the time to notice a new manifest.
        self.party.client.forget_offer().await;
        let manifest = self.manifest().await?;
        let sample = Priced::new(&manifest, sample.call.clone())?;
        let (worst_case, ceiling) =
            (Usd(sample.quote.worst_case), manifest.document().limits.tranche);
        if worst_case > ceiling {
            return Err(Error::Ceiling { worst_case, ceiling });
        }
        let draft = match plan {
            Some(plan) => self.draft_pool(plan, &manifest, &sample).await?,
            None => Draft::unaudited(&sample.quote),
        };
        let terms = self.propose(slowness, &manifest, sample.quote.model(), &draft).await?;
        let signed = self.sign_with_seller(terms, &manifest).await?;

        let (context, terms) = (&self.context, signed.terms.clone());
        let (deposit, premium, max_price) = (terms.deposit, terms.premium, draft.max_price());
        let account = Account { deposit, premium, max_price, ..Account::default() };
        let (auditor, items) = draft.into_auditor(&terms, context.config.audit.challenge_rate);
        let agreed =
            Agreed { id: manifest.domain().digest(&terms), lane: lane.into(), signed, manifest };
        self.record().check_not_stopped()?;
        context.budget.spend(premium)?;
        if let Err(error) = context.books.add_deal(&agreed, &account, &auditor, items).await {
            context.budget.revise(Share::spent(premium), Share::default());
            return Err(error.into());
        }
        let life = Life::new(terms, account, Orders::default(), auditor);
        let deal = Deal::new(agreed, life, context.clone(), self.party.clone());
        self.adopt(deal.clone());
        Ok(deal)
    }

    async fn draft_pool(
        &self,
        plan: Plan,
        manifest: &Manifest,
        sample: &Priced,
    ) -> Result<Draft, Error> {
        let (context, manifest, sample) = (self.context.clone(), manifest.clone(), sample.clone());
        let sent = match plan.questions {
            Questions::Own(_) => context.books.items_sent().await?,
            Questions::Generated(..) => HashSet::new(),
        };
        let drafting = tokio::task::spawn_blocking(move || {
            Draft::of_private_pool(
                plan,
                &manifest,
                &sample,
                &sent,
                &context.config,
                context.budget.left(),
            )
        });
        drafting.await.map_err(Error::unauditable)?
    }

    async fn size(&self, manifest: &Manifest, draft: &Draft) -> Result<Sums, Error> {
        let (Context { escrow, budget, config, .. }, least) = (&*self.context, draft.least_funds());
        let left = budget.afford(least)?;
        let held = escrow.token_balance(escrow.account()).await?;
        if held < least {
            return Err(Error::Funds { held: Usd(held), needed: Usd(least) });
        }
        // Half the wallet, so that another model's deal, or this one's successor, can be opened too.
        let available = left.min((held / 2).max(least));
        Ok(draft.sums(available, config, &manifest.document().limits))
    }

    async fn propose(
        &self,
        slowness: u64,
        manifest: &Manifest,
        model: &str,
        draft: &Draft,
    ) -> Result<Terms, Error> {
        let sums = self.size(manifest, draft).await?;
        let Context { escrow, inputs, .. } = &*self.context;
        let (document, now) = (manifest.document(), unix_time());
        let margin = u64::from(escrow.params().beacon_margin);
        // The deal has as long to open as the beacon then takes to come.
        let open_by = escrow.now().await?.max(now) + slowness * margin.clamp(2, 60);

        let longest = now + document.limits.deal_seconds.min(DEAL_SECONDS);
        let mut expiry = longest.min(draft.latest_expiry(manifest, now));
        for notary in inputs.trust.notaries_of(manifest)? {
            expiry = expiry.min(if notary.is_valid_at(now) { notary.not_after } else { 0 });
        }
        if expiry < open_by + margin + ORDER_SECONDS {
            return Err(Error::NoTime);
        }

        let terms = Terms {
            buyer: inputs.signer.address(),
            seller: manifest.seller(),
            notaries: document.ruling_keys(),
            manifest: manifest.digest(),
            model: model.into(),
            deposit: sums.deposit,
            premium: sums.premium,
            penalty: sums.penalty,
            trancheCap: sums.tranche_cap,
            openBy: open_by,
            expiry,
            audit: Audit::default(),
            salt: B256::new(rand::random()),
        };
        draft.complete(terms, manifest, &inputs.trust.beacon, margin)
    }

    async fn sign_with_seller(
        &self,
        terms: Terms,
        manifest: &Manifest,
    ) -> Result<SignedTerms, Error> {
        let seller_signature: Signature = self.party.client.tell(paths::TERMS, &terms).await?;
        if !manifest.domain().verifies(&terms, &seller_signature, manifest.seller()) {
            return Err(Failure::new(
                Check::Terms,
                "the seller's signature over the terms is wrong",
            )
            .into());
        }
        let Signed { message: terms, signature } =
            self.context.inputs.signer.sign(manifest.domain(), terms);
        Ok(SignedTerms { terms, buyer_signature: signature, seller_signature })
    }
}
