//! `earnest calibrate` and `earnest audit`.

use std::{fs, path::Path, process::Output};

use earnest_evidence::calibrate::Profile;
use earnest_sandbox::{
    Role,
    model::SIMULATED,
    provider::{Effort, HOST, Model, Provider},
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, process::Command};

use crate::support::{EARNEST, Market, PRICE, printed};

const KEY: &str = "sk-direct-0b5d1e7c9a3f4862";
const REFERENCE_KEY: &str = "sk-reference-77c2e90d41ab5f36";

/// Serves the simulated model at this effort, under the CA in `dir`, and gives its URL.
async fn serve(dir: &Path, key: &str, effort: Effort) -> (String, Provider) {
    let provider = Provider::new(dir, key, Model::simulated(&[], 1)).unwrap();
    let provider = provider.with_effort(move |_| async move { effort });
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{HOST}:{}/v1", listener.local_addr().unwrap().port());
    tokio::spawn(provider.clone().serve(listener));
    (url, provider)
}

/// Runs `earnest` in `dir`, and asserts its exit status and that it shows no key.
async fn run(dir: &Path, arguments: &str, status: i32) -> Output {
    let mut command = Command::new(EARNEST);
    command.args(arguments.split_whitespace()).current_dir(dir).kill_on_drop(true);
    command.env("UPSTREAM_API_KEY", KEY).env("REFERENCE_API_KEY", REFERENCE_KEY);
    let output = command.output().await.unwrap();
    assert_eq!(output.status.code(), Some(status), "{arguments}: {output:?}");
    assert!(!format!("{output:?}").contains(KEY));
    output
}

#[track_caller]
fn assert_says(output: &Output, words: &str) {
    let said = [&output.stdout[..], &output.stderr].concat();
    assert!(String::from_utf8_lossy(&said).contains(words), "{output:?}");
}

#[tokio::test]
async fn a_reference_profile_is_measured_directly_and_only_where_there_is_a_gap() {
    let dir = tempfile::tempdir().unwrap();
    let calibrate = async |url: &str, status| {
        let options = "--api messages --ca provider-ca.pem --json";
        run(dir.path(), &format!("calibrate {url} --model m {options}"), status).await
    };
    let (skimming, _) = serve(dir.path(), KEY, Effort::Skim).await;
    assert_says(&calibrate(&skimming, 1).await, "passes too few with effort");
    let (other_key, _) = serve(dir.path(), REFERENCE_KEY, Effort::Full).await;
    assert_says(&calibrate(&other_key, 2).await, "check the key in UPSTREAM_API_KEY");
    assert_says(&calibrate("http://user:secret@127.0.0.1", 2).await, "may hold no password");
    assert!(!dir.path().join("profile.json").exists());

    let (honest, provider) = serve(dir.path(), KEY, Effort::Full).await;
    let output = calibrate(&honest, 0).await;
    assert_says(&output, &format!("cost: {} calls", provider.served()));
    let profile = Profile::from_json(&fs::read(dir.path().join("profile.json")).unwrap()).unwrap();
    assert_eq!(json!(profile), printed(&output));
    assert_eq!(profile.measured_at.unwrap().place + "/v1", honest);
}

#[tokio::test]
async fn calibrating_through_a_seller_pays_once_and_returns_the_deposit() {
    let mut market = Market::start("--budget 2").await;
    market.kill(Role::Buyer).await;
    let calibrate = format!("calibrate --model {SIMULATED} --json");
    let first = run(market.dir(), &calibrate, 0).await;
    assert_says(&first, "calibrating: ");
    assert_eq!(printed(&first)["measured_at"]["place"], market.endpoints().proxy);
    let calls = market.upstream_calls();
    assert_says(&first, &format!("cost: {calls} calls"));
    assert_eq!(market.balances().await.unwrap().buyer, market.opening.buyer - calls * PRICE);

    let again = run(market.dir(), &calibrate, 0).await;
    assert_eq!((printed(&again), market.upstream_calls()), (printed(&first), calls));
}

#[tokio::test]
async fn a_direct_audit_finds_a_skimmer_and_its_bundle_verifies_offline() {
    // Only its beacon and its trust file are used.
    let market = Market::start("--no-audit").await;
    let (dir, drand) = (market.dir(), &market.endpoints().drand);
    let (honest, provider) = serve(dir, KEY, Effort::Full).await;
    let (skimming, _) = serve(dir, KEY, Effort::SkimPadded).await;
    let (reference, _) = serve(dir, REFERENCE_KEY, Effort::Full).await;
    let audit = async |options: String, status| {
        let common = "--model m --items 30 --delay 1 --ca provider-ca.pem --trust trust.json";
        run(dir, &format!("audit {options} {common} --json"), status).await
    };

    let no_beacon = audit(format!("{honest} --p0 0.7 --drand {drand}/nowhere"), 2).await;
    assert_says(&no_beacon, "with no beacon there is no audit");
    assert_eq!((dir.join("audit.json").exists(), provider.served()), (false, 0));

    for (options, status, verdict) in [
        (format!("{honest} --p0 0.7"), 0, "EFFORT_CONFIRMED"),
        (format!("{honest} --compare-to {reference} --api responses"), 0, "NO_EVIDENCE_OF_DEFICIT"),
        (format!("{skimming} --p0 0.7"), 1, "EFFORT_DEFICIT"),
        (format!("{skimming} --compare-to {reference} --compare-model n"), 1, "EFFORT_DEFICIT"),
    ] {
        let result = printed(&audit(format!("{options} --drand {drand}"), status).await);
        assert_eq!(result["verdict"], verdict);
        let report = printed(&run(dir, "verify audit.json --trust trust.json --json", 0).await);
        for (name, value) in result.as_object().unwrap() {
            assert_eq!(&report[name], value);
        }
    }

    let verified = run(dir, "verify audit.json --trust trust.json", 0).await;
    assert_says(&verified, "no notary ties them to the endpoint");
    assert_says(&run(dir, "verify audit.json", 1).await, "is not the trusted one");
    let text = fs::read_to_string(dir.join("audit.json")).unwrap();
    assert!(!text.contains(KEY) && !text.contains(REFERENCE_KEY));
    let mut bundle: Value = serde_json::from_str(&text).unwrap();
    let reply = bundle["transcript"][0]["reference_reply"]["body"].as_str().unwrap();
    assert_eq!(serde_json::from_str::<Value>(reply).unwrap()["model"], "n");
    bundle["result"]["verdict"] = "EFFORT_CONFIRMED".into();
    fs::write(dir.join("audit.json"), bundle.to_string()).unwrap();
    let edited = run(dir, "verify audit.json --trust trust.json", 1).await;
    assert_says(&edited, "the result does not follow from the transcript");
}
