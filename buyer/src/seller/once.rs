//! One question, bought on a deal of its own.

use std::{sync::Arc, time::Duration};

use earnest_escrow::Phase;
use earnest_harness::{Manifest, ReceiptFile, Unserved};
use earnest_llm::{Api, Call, InvalidRequest, Prompt, TokenLimit};
use serde::{Deserialize, Serialize};

use super::Seller;
use crate::{audit::Wanted, deal::Deal, error::Error, life::Stage, progress::ProgressLine};

/// How long a question waits for its deposit. That is too short only for a dispute window.
const SETTLEMENT: Duration = Duration::from_secs(60);

/// A single turn for a model, in no API's shape.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    /// What the user says.
    pub prompt: String,
    /// The model. It may be left out if only one is on sale.
    pub model: Option<String>,
    /// The API to ask through. By default, the first of [`Api::ALL`] that the seller serves.
    pub api: Option<Api>,
    /// The limit on the answer's tokens.
    pub max_tokens: u64,
}

impl Seller {
    /// Opens a deal, buys one answer, and closes the deal.
    pub(crate) async fn buy_once(
        self: &Arc<Self>,
        question: &Question,
    ) -> Result<ReceiptFile, Error> {
        self.record().check_not_stopped()?;
        let manifest = self.manifest().await?;
        let request = self.price_under(&manifest, question.call(&manifest)?)?;

        let deal = self.agree_own_deal(&request).await?;
        let bought = self.order_once(&deal, request.call).await;
        deal.retire();
        let on_chain = self.context.escrow.deal(deal.agreed.id).await;
        let unopened = on_chain.is_ok_and(|it| it.phase == Phase::Unopened);
        if !unopened
            && tokio::time::timeout(SETTLEMENT, deal.reaches(Stage::Settled)).await.is_err()
        {
            tracing::warn!(
                deal = %deal.agreed.id,
                "the deal is still closing; a running buyer takes its deposit back after the dispute window"
            );
        }
        bought
    }

    async fn order_once(&self, deal: &Arc<Deal>, call: Call) -> Result<ReceiptFile, Error> {
        deal.activate(&ProgressLine::default()).await?;
        // The deal may be under a newer manifest than the one that first priced the call.
        let request = self.price_under(&deal.agreed.manifest, call)?;
        let (_, id) = deal.buy_whole(Wanted::Request, request).await?;
        let receipt = self.context.receipt(id).await?;
        receipt.ok_or_else(|| earnest_books::Error::new(format!("receipt {id} is gone")).into())
    }
}

impl Question {
    fn call(&self, manifest: &Manifest) -> Result<Call, Error> {
        let document = manifest.document();
        let on_sale: Vec<_> = document.models().map(|(name, _)| name).collect();
        let model = match (&self.model, &on_sale[..]) {
            (Some(model), _) => model.as_str(),
            (None, [only]) => only,
            (None, _) => {
                let several = "named, since the seller has more than one";
                return Err(Unserved::from(InvalidRequest::Field("model", several)).into());
            }
        };
        let served = Api::ALL.into_iter().find(|api| document.route("POST", api.path()).is_some());
        let prompt = Prompt::new(model, &self.prompt, TokenLimit::Newest(self.max_tokens));
        Ok(prompt.call(self.api.or(served).unwrap_or_default()))
    }
}
