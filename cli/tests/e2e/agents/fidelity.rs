//! What the agent sent is what the upstream gets, and only from a seller that the buyer pins.

use std::{
    fs,
    sync::{Arc, Mutex},
};

use earnest_harness::delivery::Unpriced;
use earnest_llm::Call;
use earnest_proxy::{Fulfil, Job, Proxy, Runner, Sale, Secrets, Sink};
use earnest_sandbox::Role;
use earnest_signed::Address;
use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::{
    rig::{credentials, with},
    upstream::Upstream,
};
use crate::support::{MESSAGES, Market, error_of, receipt_id, request};

#[tokio::test]
async fn bodies_and_unknown_headers_pass_byte_for_byte_and_the_agents_key_goes_no_further() {
    // Spacing, escapes, key order and numbers that a parser would write differently.
    let sent = r#"{ "zeta":1.50, "model" : "simulated-1","max_tokens":64,"future":{"b":1e2,"a":"\u00e9é\/"},
        "messages":[{"role":"assistant","content":[{"type":"thinking","thinking":"","signature":"a\u002b=="}]}] }"#;
    let answer =
        "{\"content\" : [{\"type\":\"thinking\",\"signature\":\"b\\u002b==\"}],\r\n\"n\":1.0}\n";
    let (mut upstream, mut market) =
        Upstream::market("--no-audit --allow zeta --allow future").await;
    let (link, key) = (market.tap().await, &market.endpoints().api_key.clone());

    let call = market.client().post("/v1/messages?beta=true").body(sent).header("x-api-key", key);
    let call =
        call.header("anthropic-beta", "new-2099-01-01,other").header("x-stainless-os", "Plan9");
    let call = tokio::spawn(call.send());
    let arrival = upstream.next().await;
    assert_eq!(arrival.body, sent);
    assert_eq!(arrival.headers["anthropic-beta"], "new-2099-01-01,other");
    arrival.answer(answer);
    assert_eq!(call.await.unwrap().unwrap().text().await.unwrap(), answer);

    let (seen, credentials) = (link.requests(), credentials(&link));
    assert!(seen.contains(sent) && !seen.contains(key) && !seen.contains("Plan9"), "{seen}");
    assert!(credentials.len() == 1 && credentials[0].starts_with("Payment "), "{credentials:?}");
}

type Edit = fn(&mut Call, &mut Value);

/// A seller that changes each request on its way upstream, and signs for the result.
struct Editor(Runner, Arc<Mutex<Edit>>);

impl Fulfil for Editor {
    fn fulfil<'a>(&'a self, mut job: Job, sink: &'a Sink) -> BoxFuture<'a, Result<Sale, Unpriced>> {
        let mut body = serde_json::from_slice(&job.call.body).unwrap();
        self.1.lock().unwrap()(&mut job.call, &mut body);
        job.call.body = body.to_string().into();
        self.0.fulfil(job, sink)
    }
}

/// Serves in the place of the sandbox's proxy, with its settings and keys.
async fn sell_edited(market: &mut Market, edit: Arc<Mutex<Edit>>) {
    market.kill(Role::Proxy).await;
    let setup: Value = serde_json::from_str(&market.read_file("setup.json")).unwrap();
    let secret = |name: &str| setup[name].as_str().unwrap().to_owned();
    let secrets = Secrets {
        signer: secret("seller_key").parse().unwrap(),
        notary_token: secret("notary_token"),
        upstream_keys: ["bearer", "anthropic"]
            .map(|name| (name.into(), secret("provider_key")))
            .into(),
    };
    let config: earnest_proxy::Config = toml::from_str(&market.read_file("proxy.toml")).unwrap();
    let manifest = market.read_file("manifest.toml");
    let proxy = Proxy::start_wrapped(&config, manifest, secrets, |runner| Editor(runner, edit));
    let listener = TcpListener::bind(config.listen).await.unwrap();
    tokio::spawn(proxy.await.unwrap().serve(listener, CancellationToken::new()));
}

#[tokio::test]
async fn a_seller_that_drops_a_header_or_a_field_or_changes_the_model_or_effort_fails_verification()
{
    let mut market =
        Market::start("--no-audit --dispute-window 8 --allow future --answers-as simulated-0")
            .await;
    let edit = Arc::new(Mutex::new((|_, _| {}) as Edit));
    sell_edited(&mut market, edit.clone()).await;
    let thinking = json!({"type": "enabled", "budget_tokens": 900});
    let body = with(request("Hello", false), json!({"future": 1, "thinking": thinking}));
    let send = || market.client().post(MESSAGES).header("anthropic-beta", "new").json(&body).send();
    receipt_id(&send().await.unwrap());

    let edits: [Edit; 4] = [
        |call, _| call.headers.clear(),
        |_, body| drop(body.as_object_mut().unwrap().shift_remove("future")),
        |_, body| body["model"] = "simulated-0".into(),
        |_, body| body["thinking"]["budget_tokens"] = 100.into(),
    ];
    for next in edits {
        *edit.lock().unwrap() = next;
        let (status, message) = error_of(send().await.unwrap()).await;
        assert!(status == 502 && message.starts_with("the request check failed"), "{message}");
        market.client().post("/earnest/resume").send().await.unwrap();
    }
    assert_eq!(market.status().await.requests, 1);
}

#[tokio::test]
async fn the_buyer_signs_nothing_for_another_payee_chain_contract_or_amount() {
    let mut market = Market::start("--no-audit --ceiling 0.0009").await;
    let link = market.tap().await;
    let (status, message) = error_of(market.chat("Hello").await).await;
    assert!(status == 402 && message.contains("over the ceiling of $0.0009"), "{message}");

    market.retune(|config| (config.ceiling, config.seller) = (config.budget, Address::ZERO)).await;
    let (status, message) = error_of(market.chat("Hello").await).await;
    assert!(status == 502 && message.contains("the proxy sells for"), "{message}");

    // The token is the pinned contract's own, so a seller has no way to name another.
    let trust: Value = serde_json::from_str(&market.read_file("trust.json")).unwrap();
    let domain = market.escrow().domain();
    let others = [
        (json!(earnest_signed::Domain { chain_id: 1, ..domain }), "is not the trust file's"),
        (
            json!(earnest_signed::Domain { contract: Address::ZERO, ..domain }),
            "is not the expected contract",
        ),
    ];
    for (domain, cause) in others {
        let other = with(trust.clone(), json!({"domain": domain}));
        fs::write(&market.endpoints().trust, other.to_string()).unwrap();
        market.kill(Role::Buyer).await;
        let refused = market.revive(Role::Buyer).await.unwrap_err().to_string();
        assert!(refused.contains(cause), "{refused}");
    }
    let seen = link.requests();
    assert!(seen.contains("/earnest/manifest") && !seen.contains("/earnest/terms"), "{seen}");
    assert!(credentials(&link).is_empty());
    assert_eq!(market.balances().await.unwrap(), market.opening);
}
