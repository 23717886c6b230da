//! One question, bought on a deal of its own.

use std::time::Duration;

use earnest_escrow::Phase;
use earnest_harness::{Manifest, ReceiptFile, Unserved};
use earnest_llm::{Api, Call, InvalidRequest};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Buyer, Error,
    calibrate::CALIBRATION_LANE,
    deal::Deal,
    order::{Purpose, Wanted},
    reply::Outlet,
};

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

impl Buyer {
    /// Opens an unaudited deal, buys one answer within the budget, and closes the deal.
    ///
    /// It returns once the deposit is back, or after a minute of waiting for that. Dropping the
    /// future cancels none of it.
    pub async fn buy_once(&self, question: Question) -> Result<ReceiptFile, Error> {
        let buyer = self.clone();
        let bought = self.orders.spawn(async move { buyer.on_its_own_deal(&question).await });
        bought.await.map_err(|error| Error::Unreachable(error.to_string()))?
    }

    async fn on_its_own_deal(&self, question: &Question) -> Result<ReceiptFile, Error> {
        self.check_not_stopped()?;
        let manifest = self.seller.offer().await?.manifest.clone();
        let request = self.price_under(&manifest, question.call(&manifest)?)?;

        // No agent's request is sent to this lane, and a restart closes whatever it finds there.
        let deal = self.agree(CALIBRATION_LANE.into(), &request, None).await?;
        let bought = self.order_once(&deal, request.call).await;
        self.retire(&deal);
        let unopened = self.escrow.deal(deal.id).await.is_ok_and(|it| it.phase == Phase::Unopened);
        if !unopened && tokio::time::timeout(SETTLEMENT, deal.ended.cancelled()).await.is_err() {
            tracing::warn!(
                deal = %deal.id,
                "the deal is still closing; a running buyer takes its deposit back after the dispute window"
            );
        }
        bought
    }

    async fn order_once(&self, deal: &Deal, call: Call) -> Result<ReceiptFile, Error> {
        self.activate(deal.clone()).await?;
        // The deal may be under a newer manifest than the one that first priced the call.
        let request = self.price_under(&deal.manifest, call)?;
        let max_price = request.quote.worst_case;

        let ticket = self.reserve(deal, Wanted::Call(Purpose::Request), max_price).await?;
        let (mut outlet, reply) = Outlet::new();
        self.place(deal, ticket, request, 0, &mut outlet).await?;
        let (_, id) = reply.whole().await?;
        let receipt = self.receipt(id).await?;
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
        let api = self.api.or(served).unwrap_or(Api::Chat);

        let (turns, limit) = match api {
            Api::Chat => ("messages", "max_completion_tokens"),
            Api::Messages => ("messages", "max_tokens"),
            Api::Responses => ("input", "max_output_tokens"),
        };
        let turn = json!({"role": "user", "content": self.prompt});
        let body = json!({"model": model, turns: [turn], limit: self.max_tokens});
        let mut call = Call::post(api.path(), body.to_string());
        if api == Api::Messages {
            call.headers.insert("anthropic-version".into(), "2023-06-01".into());
        }
        Ok(call)
    }
}
