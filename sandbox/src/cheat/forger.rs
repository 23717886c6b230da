//! A layer around the proxy's own service, which has the proxy sign a false receipt.

use earnest_harness::{
    delivery::{self, Frame, Unpriced},
    root,
};
use earnest_llm::Call;
use earnest_proxy::{Fulfil, Job, Runner, Sale, Sink};
use earnest_signed::digest::sha256;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::Value;

use super::{Cheat, Trigger};

/// How far from the end of a response its bytes are changed: inside the last record, before its tag.
const FROM_THE_END: usize = 24;

pub(crate) struct Forger {
    honest: Runner,
    cheat: Cheat,
    trigger: Trigger,
    last_sale: Mutex<Option<Sale>>,
}

impl Forger {
    pub(crate) fn new(honest: Runner, cheat: Cheat, trigger: Trigger) -> Self {
        Self { honest, cheat, trigger, last_sale: Mutex::new(None) }
    }

    async fn forge(&self, job: Job) -> Result<Sale, Unpriced> {
        let earlier = self.last_sale.lock().clone();
        let mut sale = match (self.cheat, earlier) {
            (Cheat::Replay, Some(earlier)) => earlier,
            (Cheat::SwapModel, _) => self.run_cheaper(&job).await?,
            _ => self.run_unseen(job.clone()).await?,
        };
        match self.cheat {
            Cheat::Overcharge => sale.receipt.price = 2 * sale.receipt.price + 1,
            Cheat::Substitute => {
                for leg in sale.legs.values_mut() {
                    let mut response = leg.server.to_vec();
                    response
                        .iter_mut()
                        .rev()
                        .skip(FROM_THE_END)
                        .take(8)
                        .for_each(|byte| *byte ^= 1);
                    leg.server = response.into();
                }
            }
            Cheat::SkipStep => drop(sale.legs.pop_first()),
            Cheat::TamperTransform => {
                let [yes, no] = [r#"{"verdict":"yes"}"#, r#"{"verdict":"no"}"#].map(sha256);
                sale.receipt.output = if sale.receipt.output == no { yes } else { no };
            }
            Cheat::FabricateTool => {
                let mut legs = sale.legs.values_mut();
                if let Some((skipped, made)) = legs.next().zip(legs.next()) {
                    skipped.clone_from(made);
                }
            }
            _ => {}
        }
        (sale.receipt.order, sale.receipt.root) = (job.digest, root(&sale.legs));
        Ok(sale)
    }

    /// Asks for a smaller model or, from an upstream that has none, a shorter answer.
    async fn run_cheaper(&self, job: &Job) -> Result<Sale, Unpriced> {
        let with = |field: &str, value: Value| {
            let mut body: serde_json::Map<_, _> =
                serde_json::from_slice(&job.call.body).unwrap_or_default();
            body.insert(field.into(), value);
            Job {
                call: Call { body: Value::from(body).to_string().into(), ..job.call.clone() },
                ..job.clone()
            }
        };
        let smaller = format!("{}-mini", job.quote.model());
        let mut swapped = with("model", smaller.clone().into());
        swapped.quote.ask.iter_mut().for_each(|ask| ask.model.clone_from(&smaller));
        match self.run_unseen(swapped).await {
            Err(_) => self.run_unseen(with("max_tokens", 17.into())).await,
            sale => sale,
        }
    }

    async fn run_unseen(&self, job: Job) -> Result<Sale, Unpriced> {
        self.honest.fulfil(job, &Sink::channel().0).await
    }
}

impl Fulfil for Forger {
    fn fulfil<'a>(&'a self, job: Job, sink: &'a Sink) -> BoxFuture<'a, Result<Sale, Unpriced>> {
        Box::pin(async move {
            let sale = if self.trigger.has_fired().await {
                self.forge(job).await?
            } else {
                self.run_unseen(job).await?
            };
            delivery::steps(&sale.legs).for_each(|step| sink.send(&Frame::Step(step)));
            *self.last_sale.lock() = Some(sale.clone());
            Ok(sale)
        })
    }
}
