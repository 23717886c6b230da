//! What an operator relies on: readiness, metrics, logs, TLS and shutdown.

use std::{fs, net::TcpListener, time::Duration};

use earnest_sandbox::{
    Client, Role,
    provider::{HOST, Model, Provider},
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::{
    shell::Shell,
    support::{MESSAGES, Market, PRICE, earnest, receipt_id, request},
};

const PROMPT: &str = "a-prompt-that-no-log-may-hold";

/// Restarts the processes with a monitor each, and the fullest log that Earnest writes, in JSON.
async fn watch(market: &mut Market) -> [Client; 3] {
    let held = Role::ALL.map(|_| TcpListener::bind("127.0.0.1:0").unwrap());
    let addresses = held.map(|listener| listener.local_addr().unwrap());
    let mut dotenv = "EARNEST_LOG=info,earnest=trace\r\nEARNEST_LOG_FORMAT=json\r\n".to_owned();
    for (role, address) in Role::ALL.into_iter().zip(addresses) {
        dotenv += &format!("EARNEST_{}__MONITOR={address}\r\n", role.to_string().to_uppercase());
    }
    fs::write(market.dir().join(".env"), format!("\u{feff}{dotenv}")).unwrap();
    for role in Role::ALL {
        market.kill(role).await;
        fs::remove_file(market.dir().join(role.log_file())).unwrap();
        market.revive(role).await.unwrap();
    }
    addresses.map(|address| Client::new(&format!("http://{address}"), "").unwrap())
}

/// Waits until `/earnest/ready` says this of one check.
async fn await_check(monitor: &Client, name: &str, held: bool) {
    let waiting = async {
        loop {
            let response = monitor.get("/earnest/ready").send().await.unwrap();
            let status = response.status();
            if response.json::<Value>().await.unwrap()["checks"][name] == held {
                return assert!(held || status == 503);
            }
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.expect(name);
}

fn terminate(market: &Market, role: Role) {
    let id = Pid::from_raw(market.process_id(role).unwrap() as i32).unwrap();
    kill_process(id, Signal::TERM).unwrap();
}

#[tokio::test]
async fn each_process_can_be_watched_and_its_log_holds_no_prompt_or_secret() {
    let mut market = Market::start("--no-audit").await;
    let [notary, proxy, buyer] = watch(&mut market).await;
    receipt_id(&market.chat(PROMPT).await);
    let refused = market.send(MESSAGES, &json!({"messages": PROMPT})).await;
    assert_eq!(refused.status(), 400);

    for (monitor, check, line) in [
        (&notary, "running", "# TYPE earnest_notary_links gauge"),
        (&proxy, "notary", "earnest_proxy_billed_dollars_total 0.001"),
        (&proxy, "books", r#"earnest_requests_total{kind="call",status="200"} 1"#),
        (&buyer, "buying", "earnest_buyer_requests_total 1"),
    ] {
        await_check(monitor, check, true).await;
        let metrics = monitor.get("/metrics").send().await.unwrap().text().await.unwrap();
        assert!(metrics.lines().any(|given| given == line), "{line} is not in {metrics}");
    }
    market.kill(Role::Notary).await;
    await_check(&proxy, "notary", false).await;
    assert_eq!(market.chat(PROMPT).await.status(), 502);

    let read = |name: &str| fs::read_to_string(market.dir().join(name)).unwrap();
    let setup: Value = serde_json::from_str(&read("setup.json")).unwrap();
    let secrets =
        ["notary_key", "seller_key", "buyer_key", "notary_token", "provider_key", "api_key"]
            .map(|name| setup[name].as_str().unwrap().trim_start_matches("0x"));
    for role in Role::ALL {
        let log = read(&role.log_file());
        assert!(log.contains("listening on"), "{log}");
        for line in log.lines() {
            let event: Value = serde_json::from_str(line).expect(line);
            assert!(event["level"].is_string() && event["message"].is_string(), "{line}");
            assert!(!secrets.iter().chain([&PROMPT]).any(|secret| line.contains(secret)), "{line}");
        }
    }
}

#[tokio::test]
async fn a_stream_in_flight_outlives_a_signal_to_all_three_processes() {
    let market = Market::start("--no-audit").await;
    let mut stream = market.send(MESSAGES, &request("simulate events=20 pause_ms=100", true)).await;
    let first = stream.chunk().await.unwrap().unwrap();
    assert!(first.starts_with(b"event: message_start"), "{first:?}");
    Role::ALL.into_iter().for_each(|role| terminate(&market, role));

    // The buyer lets the closing event out only once the receipt has passed.
    let rest = stream.text().await.unwrap();
    assert!(rest.contains("event: message_stop"), "{rest}");
    assert!(market.client().status().await.is_err());
}

#[tokio::test]
async fn the_proxy_limits_unpaid_requests_and_still_sells() {
    let mut market = Market::start("--no-audit").await;
    fs::write(market.dir().join(".env"), "EARNEST_PROXY__LIMITS__UNPAID_PER_SECOND=1").unwrap();
    market.kill(Role::Proxy).await;
    market.revive(Role::Proxy).await.unwrap();
    receipt_id(&market.chat("Hello").await);

    let stranger = Client::new(&market.endpoints().proxy, "").unwrap();
    let mut statuses = Vec::new();
    while statuses.len() < 100 && statuses.last() != Some(&429) {
        statuses.push(stranger.get("/earnest/manifest").send().await.unwrap().status().as_u16());
    }
    assert_eq!(statuses.last(), Some(&429));
    receipt_id(&market.chat("Hello").await);
    assert_eq!(stranger.get("/earnest/health").send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_buyer_buys_over_the_proxys_own_tls_only_if_it_trusts_the_certificate() {
    let (mut market, mut shell) = (Market::start("--no-audit").await, Shell::new());
    shell.dir = market.dir().into();
    // A provider is made only for its files: a CA, and a certificate and key for `localhost`.
    Provider::new(&shell.dir.join("tls"), "", Model::simulated(&[], 1)).unwrap();
    let tls =
        ["CERTIFICATE", "KEY"].map(|it| format!("EARNEST_PROXY__TLS__{it}=tls/provider.pem\n"));
    fs::write(shell.dir.join(".env"), tls.concat()).unwrap();
    market.kill(Role::Buyer).await;
    market.kill_and_revive(Role::Proxy).await;

    let by_address = market.endpoints().proxy.replace("http:", "https:");
    let by_name = by_address.replace("127.0.0.1", HOST);
    let ask = |roots, proxy| format!("SSL_CERT_FILE={roots} earnest ask Hello --set proxy={proxy}");
    // The first is the upstream's CA, which the trust file has for legs alone.
    for (roots, proxy) in [("provider-ca.pem", &by_name), ("tls/provider-ca.pem", &by_address)] {
        let refusal = shell.refuse(&ask(roots, proxy)).await;
        assert!(refusal.contains("invalid peer certificate"), "{refusal}");
    }
    assert_eq!((market.upstream_calls(), market.balances().await.unwrap()), (0, market.opening));

    let said = shell.succeed(&ask("tls/provider-ca.pem", &by_name)).await;
    assert!(said.contains("You wrote: Hello") && said.contains("\nvalid: "), "{said}");
    assert_eq!(market.balances().await.unwrap().seller, market.opening.seller + PRICE);
}

#[tokio::test]
async fn ask_and_the_shim_keep_keys_to_themselves() {
    let (market, mut shell) = (Market::start("--no-audit").await, Shell::new());
    shell.dir = market.dir().into();
    // This reaches the sandbox's own buyer, but is not a loopback address.
    let listen = market.setting_of(Role::Buyer, "listen").replace("127.0.0.1", "0.0.0.0");
    let refusal = shell.refuse(&format!("earnest ask Hello --set listen={listen}")).await;
    assert!(refusal.contains("listen must be a loopback address"), "{refusal}");

    let keys = "EARNEST_API_KEY=secret UPSTREAM_API_KEY=secret REFERENCE_API_KEY=secret";
    let given = shell.succeed(&format!("{keys} OTHER=passed earnest shim -- env")).await;
    assert!(given.contains("OTHER=passed") && !given.contains("=secret"), "{given}");
}

#[tokio::test]
async fn completions_name_the_commands() {
    let script = String::from_utf8(earnest(["completions", "bash"]).await.stdout).unwrap();
    assert!(script.contains("doctor") && script.contains("--log-format"), "{script}");
}
