//! Prices that match a provider's bill, and the requests that they cover.

use earnest_harness::{Manifest, Unserved, manifest::Document};
use earnest_llm::{Api, Call};
use earnest_money::{NoPrice, Quote};
use serde_json::{Value, json};

use crate::support::{sign, text};

const OFFER: &str = "
upstreams.own = { url = 'https://own.test/v4', allow = ['*'] }
upstreams.picky = { url = 'https://picky.test', allow = ['provider'] }
routes = [
  { path = '/v1/messages', forward = 'picky' },
  { path = '/v1/messages/count_tokens', forward = 'picky', price = '0' },
  { path = '/v1/responses', forward = 'keyed' },
  { path = '/v1/chat/completions', forward = 'own', upstream_path = '/chat/completions' },
  { path = '/v1/embeddings', forward = 'keyed' },
]
models.embed.rates = { input = '0.02', max_input_tokens = 8_000 }
models.loose = { ignores_output_limit = true, rates = { input = '0', output = '1', max_input_tokens = 9, max_output_tokens = 900 } }
models.small = { flat = '0.01', max_input_tokens = 200, max_output_tokens = 50 }
[models.big]
answers_as = ['vendor/big']
rates = { input = '2', output = '10', cache_write = '2.5', max_input_tokens = 1_000_000, max_output_tokens = 64_000 }
tiers = [{ above_input_tokens = 200_000, input = '4', output = '15', cache_write = '5' }]
multipliers = { fast = '6', us = '1.1', flex = '0.5', priority = '2' }
uses = { web_search = '0.01' }
";

fn manifest() -> Manifest {
    sign(text(OFFER))
}

fn quote(path: &str, mut body: Value) -> Result<Quote, Unserved> {
    body.as_object_mut().unwrap().entry("model").or_insert("big".into());
    manifest().quote(&Call::post(path, body.to_string()))
}

/// What a Messages call costs, when it has an image and so may take any amount of input.
fn price(mut request: Value, usage: Value) -> u64 {
    request["messages"] = json!([{"role": "user", "content": [{"type": "image"}]}]);
    let reply =
        Api::Messages.read(false, json!({"content": [], "usage": usage}).to_string().as_bytes());
    quote("/v1/messages", request).unwrap().price(Some(&reply.unwrap())).unwrap()
}

fn tokens(input: u64, output: u64) -> Value {
    json!({"input_tokens": input, "output_tokens": output})
}

fn with(mut usage: Value, name: &str, value: Value) -> Value {
    usage[name] = value;
    usage
}

#[test]
fn a_long_input_is_billed_whole_at_its_tier_and_each_pass_on_its_own() {
    let summary = json!([{"type": "compaction", "input_tokens": 60_000, "output_tokens": 1_500}]);
    let loops = json!([
        with(tokens(150_000, 0), "type", "message".into()),
        with(tokens(100_000, 0), "type", "message".into())
    ]);
    for (usage, due) in [
        (tokens(200_000, 100), 401_000),
        (tokens(250_000, 100), 1_001_500),
        (with(tokens(1, 0), "cache_creation_input_tokens", 200_000.into()), 1_000_004),
        (with(tokens(2_000, 100), "iterations", summary), 140_000),
        (with(tokens(250_000, 0), "iterations", loops), 500_000),
    ] {
        assert_eq!(price(json!({}), usage.clone()), due, "{usage}");
    }
}

#[test]
fn a_mode_is_billed_as_it_was_served_and_never_dearer_than_it_was_asked() {
    let usage = tokens(1_000, 100);
    for (request, served, due) in [
        (json!({"speed": "fast"}), with(usage.clone(), "speed", "fast".into()), 18_000),
        (json!({"speed": "fast"}), usage.clone(), 18_000),
        (
            json!({"service_tier": "fast"}),
            with(usage.clone(), "service_tier", "priority".into()),
            18_000,
        ),
        (json!({"speed": "fast"}), with(usage.clone(), "speed", "standard".into()), 3_000),
        (json!({"speed": "fast", "inference_geo": "us"}), usage.clone(), 19_800),
        (json!({}), with(usage.clone(), "service_tier", "priority".into()), 3_000),
        (json!({}), with(usage.clone(), "service_tier", "flex".into()), 1_500),
    ] {
        assert_eq!(price(request.clone(), served.clone()), due, "{request} {served}");
    }
}

#[test]
fn a_hosted_tool_is_billed_for_each_use_up_to_the_requests_limit() {
    let search =
        |most: Value| json!({"tools": [{"type": "web_search_20250305", "max_uses": most}]});
    for (most, used, due) in
        [(json!(5), 0, 0), (json!(5), 3, 30_000), (json!(5), 9, 50_000), (Value::Null, 99, 200_000)]
    {
        let usage = with(tokens(0, 0), "server_tool_use", json!({"web_search_requests": used}));
        assert_eq!(price(search(most), usage), due);
    }
}

#[test]
fn no_usage_costs_more_than_the_requests_own_worst_case() {
    let quote = quote(
        "/v1/messages",
        json!({"max_tokens": 10, "messages": [{"role": "user", "content": "hi"}]}),
    )
    .unwrap();
    let reply = json!({"content": [], "usage": tokens(1_000_000, 1_000_000)});
    let reply = Api::Messages.read(false, reply.to_string().as_bytes()).unwrap();
    assert!(quote.worst_case < 6_000);
    assert_eq!(quote.price(Some(&reply)), Some(quote.worst_case));
}

#[test]
fn the_worst_case_covers_what_an_upstream_bills_past_a_limit_and_for_each_turn_of_a_tool() {
    let worst = |path, body| quote(path, body).unwrap().worst_case;
    let chat = |body| worst("/v1/chat/completions", body);
    assert_eq!(chat(json!({"model": "loose", "max_tokens": 1})), 900);
    assert!(chat(json!({"max_tokens": 1, "thinking_budget": 30_000})) > 300_000);

    let searching = |uses: u64| {
        let tools = json!([{"type": "web_search", "max_uses": uses}]);
        worst("/v1/messages", json!({"system": "x".repeat(100_000), "tools": tools}))
    };
    assert!(searching(9) - searching(8) > 100_000 * 5);
}

#[test]
fn a_batch_of_embeddings_is_billed_whole_and_must_fit_a_leg() {
    let batch = |texts: usize, format: &str| {
        let input = vec!["x".repeat(1_000); texts];
        quote(
            "/v1/embeddings",
            json!({"model": "embed", "input": input, "encoding_format": format}),
        )
    };
    let reply = Api::Embeddings.read(false, br#"{"data":[],"usage":{"prompt_tokens":300000}}"#);
    assert_eq!(batch(2_048, "base64").unwrap().price(Some(&reply.unwrap())), Some(6_000));
    assert_eq!(batch(2_048, "float").err(), Some(Unserved::TooManyTexts(682)));
}

#[test]
fn a_reply_names_the_model_that_was_sold_or_a_snapshot_of_it() {
    let quote = quote("/v1/messages", json!({})).unwrap();
    for name in ["big", "big-20260101", "big-2026-01-01", "vendor/big"] {
        assert!(quote.is_answered_by(name), "{name}");
    }
    for name in ["", "big-mini", "big-mini-2026-01-01", "big-2026", "bigger", "small"] {
        assert!(!quote.is_answered_by(name), "{name}");
    }
}

#[test]
fn a_feature_is_served_only_where_it_is_allowed_or_priced() {
    let refused = |names: &[&str]| {
        Some(NoPrice::Features(names.iter().map(|&name| name.into()).collect()).into())
    };
    let search = json!([{"type": "web_search"}]);
    for (path, body, refusal) in [
        ("/v1/messages", json!({"provider": {}, "tools": search, "speed": "fast"}), None),
        (
            "/v1/messages",
            json!({"preset": "p", "web_search": {}, "inference_geo": "eu"}),
            refused(&["eu", "preset", "web_search"]),
        ),
        ("/v1/messages", json!({"cache_control": {"ttl": "1h"}}), refused(&["cache_write_1h"])),
        (
            "/v1/messages/count_tokens",
            json!({"tools": search, "preset": "p"}),
            refused(&["preset"]),
        ),
        ("/v1/responses", json!({"provider": {}, "service_tier": "flex"}), refused(&["provider"])),
        (
            "/v1/chat/completions",
            json!({"guided_regex": "a+", "tools": [{"type": "anything"}]}),
            None,
        ),
    ] {
        assert_eq!(quote(path, body.clone()).err(), refusal, "{path} {body}");
    }
}

#[test]
fn a_flat_price_covers_only_so_many_tokens() {
    for (limit, content, refusal) in [
        (json!(50), json!("hi"), None),
        (json!(51), json!("hi"), Some(NoPrice::OutputOverFlat(50))),
        (Value::Null, json!("hi"), Some(NoPrice::OutputOverFlat(50))),
        (json!(50), json!("x".repeat(200)), Some(NoPrice::InputOverFlat(200))),
        (json!(50), json!([{"type": "image"}]), Some(NoPrice::InputOverFlat(200))),
    ] {
        let body =
            json!({"model": "small", "max_tokens": limit, "messages": [{"content": content}]});
        assert_eq!(quote("/v1/messages", body.clone()).err(), refusal.map(Into::into), "{body}");
    }
}

#[test]
fn embeddings_are_priced_by_their_input() {
    let reply = Api::Embeddings
        .read(false, br#"{"data":[],"usage":{"prompt_tokens":1000,"total_tokens":1000}}"#);
    let embedded =
        quote("/v1/embeddings", json!({"model": "embed", "input": ["a", [1, 2]]})).unwrap();
    assert_eq!(embedded.price(Some(&reply.unwrap())), Some(20));
    assert_eq!(
        quote("/v1/responses", json!({"model": "embed"})).unwrap_err(),
        NoPrice::OnlyEmbeddings.into()
    );
}

#[test]
fn a_request_that_its_reply_would_repeat_past_what_a_leg_holds_is_refused() {
    let large = "x".repeat(6 << 20);
    let tools = json!({"stream": true, "tools": [{"type": "function", "description": large}]});
    assert!(matches!(quote("/v1/responses", tools), Err(Unserved::EchoTooLong(_))));
    assert!(quote("/v1/responses", json!({"stream": true, "input": large})).is_ok());
}

#[test]
fn a_route_can_drop_only_its_version_on_the_way_upstream() {
    let manifest = manifest();
    let route = manifest.document().route("POST", "/v1/chat/completions").unwrap();
    assert_eq!(
        route.upstream_path("/v1/chat/completions?beta=true"),
        "/chat/completions?beta=true"
    );
}

#[test]
fn a_price_that_would_be_wrong_in_silence_is_no_manifest() {
    for (from, to, problem) in [
        (
            ", max_input_tokens = 200, max_output_tokens = 50",
            "",
            "a flat price needs `max_input_tokens`",
        ),
        (", cache_write = '5' }]", " }]", "a tier must state exactly the rates"),
        ("output = '10', ", "", "need both `output` and `max_output_tokens`"),
        (
            "uses = { web_search",
            "uses = { web_serach",
            "no reply counts the uses of \"web_serach\"",
        ),
        ("'/chat/completions'", "'/cheap/chat/completions'", "can only be \"/chat/completions\""),
        ("verifier = 2", "verifier = 1", "need `verifier = 2`"),
    ] {
        let error = Document::parse(&text(OFFER).replace(from, to)).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}

#[test]
fn version_1_prices_as_it_always_did() {
    let offer = "routes = [{ path = '/v1/chat/completions', forward = 'keyed' }]
        models.flat.flat = '0.01'
        models.metered.rates = { input = '2', output = '10', max_input_tokens = 9_000, max_output_tokens = 9 }";
    let old = sign(text(offer).replace("verifier = 2", "verifier = 1"));
    let mut call = Call::post("/v1/chat/completions", r#"{"model":"metered","provider":{}}"#);
    call.headers.insert("anthropic-workspace-id".into(), "w".into());
    let quote = old.quote(&call).unwrap();
    let reply = br#"{"choices":[{"message":{}}],"usage":{"prompt_tokens":1000000,"completion_tokens":1,"total_tokens":2000000}}"#;
    let reply = Api::Chat.read_under(old.document().verifier(), false, reply).unwrap();
    assert_eq!((quote.price(Some(&reply)), quote.is_answered_by("other")), (Some(2_000_010), true));
    assert!(old.document().check_current().is_err());
}
