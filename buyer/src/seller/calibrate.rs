//! Finding what to ask a model, and how often it must be right.

use std::{sync::Arc, time::Duration};

use earnest_evidence::{
    calibrate::{Calibration, MAX_ITEMS, MeasuredAt, NextBatch, Profile},
    generate::{self, Family},
    item::Item,
};
use earnest_harness::Manifest;
use earnest_llm::{Ask, Call};
use earnest_money::Usd;
use earnest_service::{Backoff, unix_time};
use earnest_signed::digest;
use futures_util::{StreamExt, stream};

use super::{Seller, lanes::lane_of};
use crate::{
    audit::{Plan, Questions, Wanted, identity},
    books::Measured,
    deal::Deal,
    error::Error,
    priced::Priced,
    progress::ProgressLine,
};

const CONCURRENCY: usize = 8;

/// How often a call that ended in an error is made in all. An error says nothing about the model.
const TRIES: usize = 3;

impl Seller {
    /// What a deal for requests like `sample` will ask, if it is audited. Calibrates if nothing says.
    pub(super) async fn plan(
        self: &Arc<Self>,
        lane: &str,
        sample: &Priced,
        progress: &ProgressLine,
    ) -> Result<Option<Plan>, Error> {
        let config = &self.context.config;
        let Some(ask) = config.audited(&sample.quote) else { return Ok(None) };
        let mut own = self.own_items(sample)?;
        let is_own = !own.is_empty();
        if let Some((p0, p1)) = config.audit.rates() {
            let generated = Questions::Generated(Family::ALL.to_vec(), config.audit.difficulty);
            return Ok(Some(Plan {
                questions: if is_own { Questions::Own(own) } else { generated },
                p0,
                p1,
            }));
        }

        let given = self.context.inputs.profile.clone().filter(|profile| {
            (&profile.model, &profile.effort, profile.difficulty.is_none())
                == (&ask.model, &ask.effort, is_own)
        });
        let profile = match given {
            Some(profile) => profile,
            None => self.measure(lane, sample, held_out(&mut own), progress).await?,
        };
        let questions = match profile.difficulty {
            Some(difficulty) => Questions::Generated(profile.families, difficulty),
            None => Questions::Own(own),
        };
        Ok(Some(Plan { questions, p0: profile.p0, p1: profile.p1 }))
    }

    /// Calibrates for requests like `sample`, or gives what the books have on it.
    pub(crate) async fn calibrate(self: &Arc<Self>, sample: Call) -> Result<Profile, Error> {
        let sample = Priced::new(&self.manifest().await?, sample)?;
        let (lane, mut own) =
            (lane_of(&self.context.config, &sample.quote), self.own_items(&sample)?);
        self.measure(&lane, &sample, held_out(&mut own), &ProgressLine::default()).await
    }

    /// The buyer's own items for the sample's model and effort, made to look like it.
    fn own_items(&self, sample: &Priced) -> Result<Vec<Item>, Error> {
        let setting = |ask: &Ask| (ask.model.clone(), ask.effort.clone());
        let wanted = sample.quote.ask.as_ref().map(setting);
        let asks = |item: &&Item| item.call.ask().ok().map(|(_, ask)| setting(&ask));
        let mut own: Vec<_> =
            self.context.inputs.pool.iter().filter(|item| asks(item) == wanted).cloned().collect();
        // This gives each its identity, before dressing changes the request.
        own.iter_mut().for_each(|item| item.salt = item.call.digest());
        generate::dress(&mut own, &sample.call).map_err(Error::unauditable)?;
        Ok(own)
    }

    async fn measure(
        self: &Arc<Self>,
        lane: &str,
        sample: &Priced,
        held_out: Vec<Item>,
        progress: &ProgressLine,
    ) -> Result<Profile, Error> {
        let (books, questions) =
            (&self.context.books, digest::of_fields(lane, held_out.iter().map(identity)));
        let measured = match books.measured(questions).await? {
            Some(measured) => measured,
            None => {
                let calibration = match held_out.is_empty() {
                    true => Calibration::generated(&sample.call, rand::random()),
                    false => Calibration::of_items(held_out),
                };
                let (calibration, mut deal) = (calibration.map_err(Error::unauditable)?, None);
                let measured = self.run_calibration(calibration, &mut deal, progress).await;
                deal.iter().for_each(Deal::retire);
                let measured = measured?;
                books.set_measured(questions, &measured).await?;
                measured
            }
        };
        match measured {
            Measured::Gap(profile) => Ok(profile),
            Measured::NoGap(why) => {
                Err(Error::Unauditable(format!("the model shows no effort gap: {why}")))
            }
        }
    }

    async fn run_calibration(
        self: &Arc<Self>,
        mut calibration: Calibration,
        deal: &mut Option<Arc<Deal>>,
        progress: &ProgressLine,
    ) -> Result<Measured, Error> {
        let mut cost = 0;
        loop {
            let items = match calibration.next_batch() {
                NextBatch::Ask(items) => items,
                NextBatch::NoGap(why) => return Ok(Measured::NoGap(why.to_string())),
                NextBatch::Done(profile) => {
                    let place = self.context.config.proxy.origin().ascii_serialization();
                    let measured_at = Some(MeasuredAt { place, time: unix_time() });
                    progress.report(format!(
                        "calibrated for {}: {}",
                        Usd(cost),
                        calibration.progress()
                    ));
                    return Ok(Measured::Gap(Profile { measured_at, ..profile }));
                }
            };
            progress.report(format!(
                "calibrating: {}, {} spent",
                calibration.progress(),
                Usd(cost)
            ));

            let deal = self.deal_for_batch(&items, deal).await?;
            // Every call is seen to its end before any error is acted on.
            let orders = &self.context.tasks.orders;
            let asked: Vec<_> =
                items.iter().map(|item| orders.track_future(ask(&deal, item))).collect();
            let results: Vec<_> = stream::iter(asked).buffered(CONCURRENCY).collect().await;
            let (passed, prices): (Vec<_>, Vec<_>) =
                results.into_iter().collect::<Result<_, _>>()?;
            cost += prices.iter().sum::<u64>();
            calibration.record(&passed).map_err(Error::unauditable)?;
        }
    }

    /// The calibration's `deal`, which is replaced if it cannot take the dearest of `items`.
    async fn deal_for_batch(
        self: &Arc<Self>,
        items: &[Item],
        deal: &mut Option<Arc<Deal>>,
    ) -> Result<Arc<Deal>, Error> {
        let manifest = self.manifest().await?;
        let dearest = dearest(&manifest, items)?;
        self.context.config.check_ceiling(&dearest.quote)?;
        let outgrown =
            deal.take_if(|deal| !deal.serves(manifest.digest(), dearest.quote.worst_case));
        outgrown.iter().for_each(Deal::retire);
        if let Some(deal) = deal {
            return Ok(deal.clone());
        }
        let new = self.agree_own_deal(&dearest).await?;
        new.activate(&ProgressLine::default()).await?;
        Ok(deal.insert(new).clone())
    }
}

/// Whether the model passes `item`, and what that cost.
async fn ask(deal: &Arc<Deal>, item: &Item) -> Result<(bool, u64), Error> {
    let request = Priced::new(&deal.agreed.manifest, item.call.clone())?;
    let (mut tries, mut backoff) =
        (1, Backoff::between(Duration::from_secs(1), Duration::from_secs(2)));
    loop {
        match deal.buy_whole(Wanted::Calibration, request.clone()).await {
            Err(Error::Upstream(unpriced)) if unpriced.is_passing() && tries < TRIES => tries += 1,
            Err(error) => return Err(error),
            Ok((answer, _)) => {
                return Ok((
                    answer.completion.is_some_and(|reply| item.passes(&reply)),
                    answer.price,
                ));
            }
        }
        backoff.wait().await;
    }
}

/// Takes out the items to calibrate on: a fair sample, and the same one every time.
fn held_out(items: &mut Vec<Item>) -> Vec<Item> {
    items.sort_by_key(identity);
    items.drain(..MAX_ITEMS.min(items.len().div_ceil(4))).collect()
}

fn dearest(manifest: &Manifest, items: &[Item]) -> Result<Priced, Error> {
    let priced: Result<Vec<_>, _> =
        items.iter().map(|item| Priced::new(manifest, item.call.clone())).collect();
    let dearest = priced?.into_iter().max_by_key(|priced| priced.quote.worst_case);
    dearest.ok_or_else(|| Error::Unauditable("there is nothing to calibrate on".into()))
}
