//! An agent's request, from its price to the deal that orders it.

use std::{sync::Arc, time::Duration};

use earnest_escrow::method::{Code, paths};
use earnest_harness::{Manifest, Unserved};
use earnest_llm::{Call, headers::belongs_to_an_api};

use super::{
    Seller,
    lanes::{Sought, lane_of},
};
use crate::{
    error::{Error, SellerError},
    priced::Priced,
    reply::Outlet,
};

/// How many deals one request may be offered to, when each ends before taking it.
const DEALS_PER_REQUEST: usize = 3;

impl Seller {
    /// Prices a call under the latest manifest that is known.
    pub(crate) async fn price(&self, call: &Call) -> Result<Priced, Error> {
        let mut priced = self.price_under(&self.manifest().await?, call.clone());
        // The seller may have added what is missing, perhaps because it was wanted.
        if let Err(Error::Unserved(Unserved::Model(..) | Unserved::NoPrice(_))) = priced
            && let Some(manifest) = self.party.client.fresh_manifest().await
        {
            priced = self.price_under(&manifest, call.clone());
        }
        if let Err(Error::Unserved(unserved)) = &priced {
            self.report_wanted(unserved.features());
        }
        priced
    }

    /// Tells the seller the names of features that its manifest refuses, and nothing of the request.
    fn report_wanted(&self, features: &[String]) {
        let (party, names) = (self.party.clone(), self.party.wanted.news(features));
        if !names.is_empty() {
            self.context.tasks.background(async move {
                if let Err(error) = party.client.tell::<()>(paths::WANTED, &names).await {
                    tracing::debug!(%error, "the seller was not told what is wanted");
                }
            });
        }
    }

    /// Starts on a deal for requests like `sample`, unless there is one.
    pub(crate) async fn prepare(self: &Arc<Self>, sample: Call) -> Result<(), Error> {
        self.seek_deal(&self.price(&sample).await?).await.map(drop)
    }

    /// Buys `call`, which `request` has [priced](Self::price), on the first deal that takes it.
    pub(crate) async fn buy(
        self: &Arc<Self>,
        call: Call,
        mut request: Priced,
        retry: u32,
        outlet: &mut Outlet,
    ) -> Result<(), Error> {
        let wait = self.context.config.wait_seconds;
        for _ in 0..DEALS_PER_REQUEST {
            let ready = async { self.seek_deal(&request).await?.await };
            let ready = tokio::time::timeout(Duration::from_secs(wait), ready).await;
            let deal = match ready.map_err(|_| Error::NotReady(wait))? {
                Err(Error::DealOver) => continue,
                deal => deal?,
            };
            // A new deal may be under a newer manifest, and only its price is due.
            if request.manifest != deal.agreed.manifest.digest() {
                request = self.price_under(&deal.agreed.manifest, call.clone())?;
            }
            outlet.hides_usage = request.is_edited;
            match deal.order_request(&request, retry, outlet).await {
                Err(Error::DealOver) => {}
                Err(Error::Seller(SellerError::Refused(refusal)))
                    if matches!(
                        refusal.code,
                        Code::DealClosed | Code::Conflict | Code::PaymentInsufficient
                    ) =>
                {
                    self.party.client.forget_offer().await;
                    deal.cut_short(format!("the seller refused an order: {refusal}"));
                }
                result => return result,
            }
            request = self.price(&call).await?;
        }
        Err(Error::DealOver)
    }

    pub(super) fn price_under(&self, manifest: &Manifest, mut call: Call) -> Result<Priced, Error> {
        // An audited call keeps only its API's headers. A seller could list another that changes with
        // each request, and tell challenges by it.
        if self.context.config.audit.enabled && call.api().is_some() {
            call.headers.retain(|name, _| belongs_to_an_api(name));
        }
        let request = Priced::new(manifest, call)?;
        self.context.config.check_ceiling(&request.quote)?;
        Ok(request)
    }

    async fn seek_deal(self: &Arc<Self>, request: &Priced) -> Result<Sought, Error> {
        self.record().check_not_stopped()?;
        let (lane, manifest) =
            (lane_of(&self.context.config, &request.quote), self.manifest().await?);
        self.lanes.seek(
            &lane,
            |deal| deal.serves(manifest.digest(), request.quote.worst_case),
            |progress| self.clone().new_deal(lane.clone(), request.clone(), progress),
        )
    }
}
