//! What a call costs, at worst and exactly.

use earnest_harness::Unserved;
use earnest_llm::{Call, Completion, Usage};
use earnest_money::{NoPrice, Quote};
use serde_json::{Value, json};

use crate::support::{sign, text};

const OFFER: &str = "
limits.request_bytes = 500
models.flat = { flat = '0.01', extras.web_search = '0.5', max_input_tokens = 1_000, max_output_tokens = 200_000, enforced_upstream = true }
routes = [
  { path = '/v1/chat/completions', forward = 'keyed' },
  { path = '/v1/responses/input_tokens', forward = 'keyed', price = '0' },
  { path = '/tool', forward = 'open', price = '0.25', headers = ['accept'] },
]
[models.metered.rates]
input = '3'
output = '15'
cache_read = '0.3'
cache_write = '3.75'
cache_write_1h = '6'
max_input_tokens = 100_000
max_output_tokens = 1_000
";

fn quote(call: &Call) -> Result<Quote, Unserved> {
    sign(text(OFFER)).quote(call)
}

fn chat(body: Value) -> Result<Quote, Unserved> {
    quote(&Call::post("/v1/chat/completions", body.to_string()))
}

#[test]
fn a_flat_price_counts_choices_and_extras() {
    let body = json!({"model": "flat", "n": 3, "tools": [{"type": "web_search_20250305"}]});
    let quote = chat(body).unwrap();
    assert_eq!((quote.worst_case, quote.price(None)), (530_000, Some(530_000)));
}

#[test]
fn each_kind_of_token_has_its_rate_and_the_sum_rounds_up_once() {
    let quote = chat(json!({"model": "metered"})).unwrap();
    let usage = Usage {
        input: 1_000,
        output: 100,
        cache_read: 11,
        cache_write: 2,
        cache_write_1h: 5,
        cache_write_12h: 0,
    };
    let price =
        |usage| quote.price(Some(&Completion { passes: vec![usage], ..Completion::default() }));
    // 3000 + 1500 + 3.3 + 7.5 + 30
    assert_eq!(price(usage), Some(4_541));
    assert_eq!(quote.price(Some(&Completion::default())), None);
    assert_eq!(price(Usage { output: u64::MAX, ..usage }), Some(quote.worst_case));
}

#[test]
fn the_worst_case_follows_the_body_up_to_the_models_limits() {
    let short = json!({"model": "metered", "max_tokens": 10});
    let bytes = short.to_string().len() as u64;
    assert_eq!(chat(short).unwrap().worst_case, (bytes + 2048) * 6 + 10 * 15);
    let image = json!([{"role": "user", "content": [{"type": "image_url"}]}]);
    let unbounded = json!({"model": "metered", "max_tokens": 1_000_000, "messages": image});
    assert_eq!(chat(unbounded).unwrap().worst_case, 100_000 * 6 + 1_000 * 15);
}

#[test]
fn what_has_no_price_is_not_served() {
    let refusal = |body| chat(body).unwrap_err();
    let on_sale = vec!["flat".into(), "metered".into()];
    assert_eq!(refusal(json!({"model": "other"})), Unserved::Model("other".into(), on_sale));
    assert_eq!(refusal(json!({"model": "metered", "stream": true})), NoPrice::NoUsage.into());
    assert_eq!(
        refusal(json!({"model": "flat", "audio": {}})),
        NoPrice::Features(vec!["audio".into()]).into()
    );
    assert_eq!(refusal(json!({"model": "x".repeat(500)})), Unserved::TooLarge(500));
}

#[test]
fn a_route_below_an_apis_takes_nothing_stored() {
    let count = |tool: Value| {
        let body = json!({"model": "flat", "tools": [tool]}).to_string();
        quote(&Call::post("/v1/responses/input_tokens", body)).map(|quote| quote.worst_case)
    };
    let sandboxed = |container| json!({"type": "code_interpreter", "container": container});
    assert_eq!(count(json!({"type": "web_search"})), Ok(0));
    for tool in [
        json!({"type": "file_search", "vector_store_ids": ["id"]}),
        sandboxed(json!("id")),
        sandboxed(json!({"file_ids": ["id"]})),
    ] {
        assert_eq!(count(tool), Err(Unserved::Stored("id".into())));
    }
}

#[test]
fn a_route_serves_its_own_path_and_headers() {
    let with = |name: &str, value: &str| Call {
        headers: [(name.into(), value.into())].into(),
        ..Call::post("/tool", "")
    };
    assert_eq!(quote(&with("accept", "a/b")).unwrap().worst_case, 250_000);
    assert_eq!(quote(&with("accept", "a\r\nb")).unwrap_err(), Unserved::Header("accept".into()));
    assert_eq!(quote(&with("cookie", "a")).unwrap_err(), Unserved::Header("cookie".into()));
    let queried = quote(&Call::post("/tool?admin=1", "")).unwrap_err();
    assert_eq!(queried, Unserved::Route("POST".into(), "/tool?admin=1".into()));
}

#[test]
fn a_reply_that_could_outgrow_its_leg_is_not_served() {
    let many = |limit: u64| json!({"model": "flat", "stream": true, "n": 128, "max_tokens": limit});
    assert!(chat(many(1_310)).is_ok());
    for limit in [0, 1_311] {
        assert_eq!(chat(many(limit)).unwrap_err(), Unserved::ReplyTooLong(1_310));
    }
    let detailed = |model| json!({"model": model, "logprobs": true, "top_logprobs": 20});
    assert!(chat(detailed("metered")).is_ok());
    assert_eq!(chat(detailed("flat")).unwrap_err(), Unserved::ReplyTooLong(21_196));
}
