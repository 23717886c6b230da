//! MPP's discovery document. It is advice: the 402 for a request has its price.

use earnest_escrow::method;
use earnest_harness::manifest::Route;
use earnest_llm::{Api, Prompt, TokenLimit};
use earnest_money::Usd;
use serde_json::{Value, json};

use super::{
    METHOD, Rails,
    challenge::{CHARGE, SESSION},
};

impl Rails {
    /// OpenAPI for the manifest's routes, with the ways to pay for each.
    pub(crate) fn discovery(&self) -> Value {
        let mut paths = json!({});
        for route in self.manifest.document().routes() {
            paths[&route.path][route.method.to_lowercase()] = self.operation(route);
        }
        json!({
            "openapi": "3.1.0",
            "info": {"title": self.stock.realm, "version": self.manifest.digest()},
            "x-service-info": {"categories": ["ai"], "docs": {"apiReference": method::paths::MANIFEST}},
            "paths": paths,
        })
    }

    fn operation(&self, route: &Route) -> Value {
        let mut operation = json!({
            "x-payment-info": {"offers": self.ways_to_pay(route)},
            "responses": {
                "200": {"description": "The upstream's response"},
                "402": {"description": "Payment Required"},
            },
        });
        if route.method == "POST" {
            let mut body = json!({"schema": {"type": "object"}});
            if let Some((api, (model, _))) =
                route.api().zip(self.manifest.document().models().next())
            {
                body["example"] = example(api, model);
            }
            operation["requestBody"] = json!({"content": {"application/json": body}});
        }
        operation
    }

    fn ways_to_pay(&self, route: &Route) -> Vec<Value> {
        let (config, document) = (&self.stock.config, self.manifest.document());
        // `None` is a price by usage.
        let prices: Vec<_> = match route.api() {
            Some(_) => document.models().map(|(_, model)| model.flat).collect(),
            None => vec![route.price],
        };
        let priced = prices.iter().any(|price| *price != Some(Usd(0)));
        let charged = prices.iter().flatten().any(|price| *price > Usd(0));
        let ways = [
            (config.charge && charged, METHOD, CHARGE),
            (config.session && priced, METHOD, SESSION),
            (true, method::METHOD, method::INTENT),
        ];

        // On a model's route, the amount depends on the body.
        let amount = route.price.map(|Usd(price)| price.to_string());
        let currency = self.stock.chain.token;
        let offer = |(_, method, intent)| json!({"method": method, "intent": intent, "amount": amount, "currency": currency});
        ways.into_iter().filter(|(offered, ..)| *offered).map(offer).collect()
    }
}

fn example(api: Api, model: &str) -> Value {
    Prompt::new(model, "Hello", TokenLimit::Oldest(256)).body(api)
}
