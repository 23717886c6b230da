//! Running an audit against an endpoint.

use earnest_evidence::{
    beacon::{Chain, Pulse},
    direct::{self, Entry, Plan, Record, RecordFormat, Run, Summary},
    generate::{self, Family},
    pool::Pool,
};
use earnest_llm::Call;
use earnest_service::{Backoff, unix_time};
use futures_util::{StreamExt, future::OptionFuture, stream};

use crate::{Drand, DrandError, Endpoint, Error};

/// One in this many audits of an honest endpoint may find a deficit.
const ODDS: u32 = 100;

/// A generated pool has this many items for each that is asked, for the beacon to choose among.
const POOL_FACTOR: u32 = 4;

/// How often a round is asked for again. drand publishes each a moment after it is due.
const BEACON_RETRIES: u32 = 7;

/// What an endpoint is compared with.
#[derive(Clone, Copy)]
pub struct Reference<'a> {
    /// Where it is asked.
    pub endpoint: &'a Endpoint,
    /// The name to ask for in place of the pool's.
    pub model: Option<&'a str>,
}

/// What to audit, and how.
pub struct AuditOptions<'a> {
    /// The endpoint under audit.
    pub endpoint: &'a Endpoint,
    /// The model that the pool asks for.
    pub model: &'a str,
    /// What it is compared with, if anything.
    pub reference: Option<Reference<'a>>,
    /// The questions.
    pub pool: Pool,
    /// How many to ask, unless the pool is smaller or a deficit shows sooner.
    pub items: u32,
    /// The pass rate to expect and the one that counts as degraded, in millionths.
    pub rates: (u32, u32),
    /// The beacon that orders the pool.
    pub chain: Chain,
    /// The seconds in which to publish the commitment, before the beacon's round.
    pub delay: u32,
    /// How many questions to ask at once.
    pub parallel: usize,
}

/// An audit whose plan is fixed, and which has asked nothing yet.
pub struct Audit<'a> {
    options: AuditOptions<'a>,
    plan: Plan,
}

/// A pool in the shape of `sample`, for an audit that asks this many `items`.
pub fn generate_pool(
    sample: &Call,
    families: &[Family],
    difficulty: u8,
    items: u32,
) -> Result<Pool, Error> {
    let size = (POOL_FACTOR * items) as usize;
    Ok(Pool::new(generate::items(sample, families, difficulty, size, &mut rand::rng())?)?)
}

impl<'a> Audit<'a> {
    /// Fixes the plan, on a round of the beacon that is yet to come.
    pub fn new(options: AuditOptions<'a>) -> Result<Self, Error> {
        let AuditOptions {
            endpoint, model, reference, ref pool, ref chain, rates: (p0, p1), ..
        } = options;
        let named = |endpoint: &Endpoint, model: &str| direct::Endpoint {
            url: endpoint.base().into(),
            model: model.into(),
        };
        let plan = Plan {
            endpoint: named(endpoint, model),
            reference: reference.map(|it| named(it.endpoint, it.model.unwrap_or(model))),
            pool_root: pool.root(),
            pool_size: pool.len(),
            items: options.items.min(pool.len()),
            p0,
            p1,
            odds: ODDS,
            beacon: chain.hash,
            // The clock is read in whole seconds, so one more makes up for the fraction.
            round: chain.first_round_at_or_after(unix_time() + 1 + u64::from(options.delay)),
        };
        plan.bets()?;
        Ok(Self { options, plan })
    }

    /// The plan, whose commitment is to be published before its round.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Waits for the plan's round, asks the items that it picks, and reports after each.
    pub async fn run(
        &self,
        drand: &Drand,
        mut on_progress: impl FnMut(Summary),
    ) -> Result<Record, Error> {
        let pulse = pulse_with_retries(drand, self.plan.round).await?;
        let mut run = Run::new(self.plan.clone(), &self.options.chain, &pulse)?;
        let mut entries = stream::iter(run.indexes())
            .map(|index| self.ask(index))
            .buffered(self.options.parallel);
        let mut transcript = Vec::new();
        while !run.is_over()
            && let Some(entry) = entries.next().await.transpose()?
        {
            run.record(&entry)?;
            transcript.push(entry);
            on_progress(run.summary());
        }
        let (plan, result) = (self.plan.clone(), run.summary());
        Ok(Record { format: RecordFormat::V2, plan, pulse, transcript, result })
    }

    /// Asks one item of the endpoint and of its reference, at the same time.
    async fn ask(&self, index: u32) -> Result<Entry, Error> {
        let AuditOptions { endpoint, reference, pool, .. } = &self.options;
        let (item, proof) =
            pool.item(index).zip(pool.prove(index)).expect("a run picks from its plan's pool");
        let renamed = reference
            .and_then(|it| it.model)
            .map(|model| item.call.for_model(model))
            .transpose()?;
        let compared = reference.map(|it| it.endpoint.ask(renamed.as_ref().unwrap_or(&item.call)));
        let (answer, compared) =
            tokio::join!(endpoint.ask(&item.call), OptionFuture::from(compared));
        let (reply, reference_reply) = (answer?.0, compared.transpose()?.map(|(reply, _)| reply));
        Ok(Entry { item: item.clone(), proof, reply, reference_reply })
    }
}

async fn pulse_with_retries(drand: &Drand, round: u64) -> Result<Pulse, DrandError> {
    let mut backoff = Backoff::default();
    for _ in 0..BEACON_RETRIES {
        match drand.pulse(round).await {
            Ok(pulse) => return Ok(pulse),
            Err(_) => backoff.wait().await,
        }
    }
    drand.pulse(round).await
}
