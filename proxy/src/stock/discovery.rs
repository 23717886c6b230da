//! MPP's discovery document. It is advice: the 402 for a request has its price.

use earnest_escrow::method::paths;
use earnest_harness::{
    Manifest,
    manifest::{Document, Route},
};
use earnest_llm::{Api, Prompt, TokenLimit};
use earnest_money::Usd;
use serde_json::{Value, json};

use super::{
    METHOD,
    challenge::{CHARGE, Challenges, SESSION},
};

/// OpenAPI for the routes that the stock rails sell, if they sell any. The draft's schema allows no
/// intent but `charge` and `session`, so only a 402 offers our own method.
pub(super) fn openapi(manifest: &Manifest, challenges: &Challenges) -> Option<Value> {
    let (document, mut paths) = (manifest.document(), Value::Null);
    for route in document.routes() {
        let offers = ways_to_pay(document, challenges, route);
        if !offers.is_empty() {
            paths[&route.path][route.method.to_lowercase()] = operation(document, route, offers);
        }
    }
    paths.is_object().then(|| {
        json!({
            "openapi": "3.1.0",
            "info": {"title": challenges.realm, "version": manifest.digest()},
            // The links in `x-service-info` must be absolute, and the proxy does not know its origin.
            "externalDocs": {"description": "The signed manifest", "url": paths::MANIFEST},
            "x-service-info": {"categories": ["ai"]},
            "paths": paths,
        })
    })
}

fn operation(document: &Document, route: &Route, offers: Vec<Value>) -> Value {
    let mut operation = json!({
        "x-payment-info": {"offers": offers},
        "responses": {
            "200": {"description": "The upstream's response"},
            "402": {"description": "Payment Required"},
        },
    });
    if route.method == "POST" {
        let mut body = json!({"schema": {"type": "object"}});
        if let Some((api, (model, _))) = route.api().zip(document.models().next()) {
            body["example"] = example(api, model);
        }
        operation["requestBody"] = json!({"content": {"application/json": body}});
    }
    operation
}

fn ways_to_pay(document: &Document, challenges: &Challenges, route: &Route) -> Vec<Value> {
    let config = &challenges.config;
    // `None` is a price by usage.
    let prices: Vec<_> = match route.api() {
        Some(_) => document.models().map(|(_, model)| model.flat).collect(),
        None => vec![route.price],
    };
    let priced = prices.iter().any(|price| *price != Some(Usd(0)));
    let charged = prices.iter().flatten().any(|price| *price > Usd(0));
    let ways = [(config.charge && charged, CHARGE), (config.session && priced, SESSION)];

    // On a model's route, the amount depends on the body.
    let amount = route.price.map(|Usd(price)| price.to_string());
    let currency = challenges.chain.token;
    let offer = |(_, intent)| json!({"method": METHOD, "intent": intent, "amount": amount, "currency": currency});
    ways.into_iter().filter(|(offered, _)| *offered).map(offer).collect()
}

fn example(api: Api, model: &str) -> Value {
    Prompt::new(model, "Hello", TokenLimit::Oldest(256)).body(api)
}
