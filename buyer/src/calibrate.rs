//! Finding what to ask a model, and how often it must be right.

use earnest_evidence::{
    calibrate::{Calibration, MAX_ITEMS, MeasuredAt, NextBatch, Profile},
    generate::{self, Family},
    item::Item,
};
use earnest_harness::Manifest;
use earnest_llm::{Ask, Call};
use earnest_money::Usd;
use earnest_service::unix_time;
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::{
    Buyer, Error,
    deal::{Deal, Plan, Questions, identity},
    error::unauditable,
    lanes::LaneKey,
    order::{Purpose, Wanted},
    reply::Outlet,
    request::Priced,
};

/// The lane of the deals that calibrations buy through. No request is ever sent to it.
pub(crate) const CALIBRATION_LANE: &str = "calibration";

const CONCURRENCY: usize = 8;

/// How often a call that ended in an error is repeated. An error says nothing about the model.
const TRIES: usize = 3;

/// What a calibration found. It is kept, since finding it again would cost as much.
#[derive(Serialize, Deserialize)]
pub(crate) enum Measured {
    Gap(Profile),
    NoGap(String),
}

impl Buyer {
    /// What an audited deal for requests like `sample` will ask. Calibrates if nothing says.
    pub(crate) async fn plan(&self, lane: &LaneKey, sample: &Priced) -> Result<Plan, Error> {
        let mut own = self.own_items(sample)?;
        let is_own = !own.is_empty();
        if let Some((p0, p1)) = self.config.audit.rates() {
            let generated =
                Questions::Generated(Family::ALL.to_vec(), self.config.audit.difficulty);
            return Ok(Plan {
                questions: if is_own { Questions::Own(own) } else { generated },
                p0,
                p1,
            });
        }

        let ask = sample
            .quote
            .ask
            .as_ref()
            .ok_or_else(|| Error::Unauditable("the route is not a model's".into()))?;
        let given = self.inputs.profile.clone().filter(|profile| {
            (&profile.model, &profile.effort, profile.difficulty.is_none())
                == (&ask.model, &ask.effort, is_own)
        });
        let profile = match given {
            Some(profile) => profile,
            None => self.measure(lane, sample, held_out(&mut own)).await?,
        };
        let questions = match profile.difficulty {
            Some(difficulty) => Questions::Generated(profile.families, difficulty),
            None => Questions::Own(own),
        };
        Ok(Plan { questions, p0: profile.p0, p1: profile.p1 })
    }

    /// Calibrates through the seller for requests like `sample`, or gives what the books have on it.
    pub async fn calibrate(&self, sample: Call) -> Result<Profile, Error> {
        let sample = Priced::new(&self.seller.offer().await?.manifest, sample)?;
        self.measure(&self.lane_of(&sample), &sample, held_out(&mut self.own_items(&sample)?)).await
    }

    /// The buyer's own items for the sample's model and effort, made to look like it.
    fn own_items(&self, sample: &Priced) -> Result<Vec<Item>, Error> {
        let setting = |ask: &Ask| (ask.model.clone(), ask.effort.clone());
        let wanted = sample.quote.ask.as_ref().map(setting);
        let asks =
            |item: &&Item| Ask::read(item.call.api()?, &item.call.body).ok().as_ref().map(setting);
        let mut own: Vec<_> =
            self.inputs.pool.iter().filter(|item| asks(item) == wanted).cloned().collect();
        // This gives each its identity, before dressing changes the request.
        own.iter_mut().for_each(|item| item.salt = item.call.digest());
        generate::dress(&mut own, &sample.call).map_err(unauditable)?;
        Ok(own)
    }

    async fn measure(
        &self,
        lane: &LaneKey,
        sample: &Priced,
        held_out: Vec<Item>,
    ) -> Result<Profile, Error> {
        let questions = earnest_signed::digest::of_fields(lane, held_out.iter().map(identity));
        let measured = match self.books.measured(questions).await? {
            Some(measured) => measured,
            None => {
                let calibration = match held_out.is_empty() {
                    true => Calibration::generated(&sample.call, rand::random()),
                    false => Calibration::of_items(held_out),
                };
                let calibration = calibration.map_err(unauditable)?;
                let mut deal = None;
                let measured = self.run_calibration(lane, calibration, &mut deal).await;
                deal.iter().for_each(|deal| self.retire(deal));
                let measured = measured?;
                self.books.set_measured(questions, &measured).await?;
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
        &self,
        lane: &LaneKey,
        mut calibration: Calibration,
        deal: &mut Option<Deal>,
    ) -> Result<Measured, Error> {
        let mut cost = 0;
        loop {
            let items = match calibration.next_batch() {
                NextBatch::Ask(items) => items,
                NextBatch::NoGap(why) => return Ok(Measured::NoGap(why.to_string())),
                NextBatch::Done(profile) => {
                    let at = MeasuredAt {
                        place: self.config.proxy.origin().ascii_serialization(),
                        time: unix_time(),
                    };
                    self.lanes.report(
                        lane,
                        format!("calibrated for {}: {}", Usd(cost), calibration.progress()),
                    );
                    return Ok(Measured::Gap(Profile { measured_at: Some(at), ..profile }));
                }
            };
            self.lanes.report(
                lane,
                format!("calibrating: {}, {} spent", calibration.progress(), Usd(cost)),
            );

            let manifest = self.seller.offer().await?.manifest.clone();
            let dearest = dearest(&manifest, &items)?;
            self.check_ceiling(dearest.quote.worst_case)?;
            if let Some(outgrown) =
                deal.take_if(|deal| !deal.serves(manifest.digest(), dearest.quote.worst_case))
            {
                self.retire(&outgrown);
            }
            let deal = match deal {
                Some(deal) => &*deal,
                None => deal.insert(
                    self.activate(self.agree(CALIBRATION_LANE.into(), &dearest, None).await?)
                        .await?,
                ),
            };

            // Every call is seen to its end before any error is acted on.
            let asked: Vec<_> =
                items.iter().map(|item| self.orders.track_future(self.ask(deal, item))).collect();
            let results: Vec<_> = stream::iter(asked).buffered(CONCURRENCY).collect().await;
            let (passed, prices): (Vec<_>, Vec<_>) =
                results.into_iter().collect::<Result<_, _>>()?;
            cost += prices.iter().sum::<u64>();
            calibration.record(&passed).map_err(unauditable)?;
        }
    }

    /// Whether the model passes `item`, and what that cost.
    async fn ask(&self, deal: &Deal, item: &Item) -> Result<(bool, u64), Error> {
        let request = Priced::new(&deal.manifest, item.call.clone())?;
        let mut tries = 1;
        loop {
            let ticket = self
                .reserve(deal, Wanted::Call(Purpose::Calibration), request.quote.worst_case)
                .await?;
            let (mut outlet, reply) = Outlet::new();
            match self.place(deal, ticket, request.clone(), 0, &mut outlet).await {
                Err(Error::Upstream(unpriced)) if unpriced.is_passing() && tries < TRIES => {
                    tries += 1
                }
                Err(error) => return Err(error),
                Ok(()) => {
                    let (answer, _) = reply.whole().await?;
                    return Ok((
                        answer.completion.is_some_and(|completion| item.passes(&completion)),
                        answer.price,
                    ));
                }
            }
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        }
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
