//! MPP's discovery document. It is advice: the 402 for a request has its price.

use earnest_escrow::method;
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

/// OpenAPI for the manifest's routes, with the ways to pay for each.
pub(super) fn openapi(manifest: &Manifest, challenges: &Challenges) -> Value {
    let mut paths = json!({});
    for route in manifest.document().routes() {
        paths[&route.path][route.method.to_lowercase()] =
            operation(manifest.document(), challenges, route);
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": challenges.realm, "version": manifest.digest()},
        "x-service-info": {"categories": ["ai"], "docs": {"apiReference": method::paths::MANIFEST}},
        "paths": paths,
    })
}

fn operation(document: &Document, challenges: &Challenges, route: &Route) -> Value {
    let mut operation = json!({
        "x-payment-info": {"offers": ways_to_pay(document, challenges, route)},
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
    let ways = [
        (config.charge && charged, METHOD, CHARGE),
        (config.session && priced, METHOD, SESSION),
        (true, method::METHOD, method::INTENT),
    ];

    // On a model's route, the amount depends on the body.
    let amount = route.price.map(|Usd(price)| price.to_string());
    let currency = challenges.chain.token;
    let offer = |(_, method, intent)| json!({"method": method, "intent": intent, "amount": amount, "currency": currency});
    ways.into_iter().filter(|(offered, ..)| *offered).map(offer).collect()
}

fn example(api: Api, model: &str) -> Value {
    Prompt::new(model, "Hello", TokenLimit::Oldest(256)).body(api)
}
