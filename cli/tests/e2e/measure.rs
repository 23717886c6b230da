//! `earnest calibrate` and `earnest audit`.

use std::{fs, path::Path, process::Output, sync::Arc};

use axum::{Json, Router, http::StatusCode, routing::post};
use earnest_evidence::{calibrate::Profile, pool_file};
use earnest_sandbox::{
    Role,
    model::SIMULATED,
    provider::{Effort, HOST, Model, Provider},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, process::Command};

use crate::support::{CHAT, EARNEST, Market, PRICE, printed, request};

pub const KEY: &str = "sk-direct-0b5d1e7c9a3f4862";
pub const REFERENCE_KEY: &str = "sk-reference-77c2e90d41ab5f36";

/// Serves the simulated model at this effort, under the CA in `dir`, and gives its URL.
pub async fn serve(dir: &Path, key: &str, effort: Effort) -> (String, Provider) {
    let provider = Provider::new(dir, key, Model::simulated(&[], 1)).unwrap();
    let provider = provider.with_effort(move |_| async move { effort });
    (listen(&provider).await, provider)
}

async fn listen(provider: &Provider) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{HOST}:{}/v1", listener.local_addr().unwrap().port());
    tokio::spawn(provider.clone().serve(listener));
    url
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

#[tokio::test]
async fn a_sample_shapes_the_questions_and_a_pool_replaces_them() {
    let market = Market::start("--no-audit").await;
    let (dir, drand) = (market.dir(), &market.endpoints().drand);
    let mut sample = request("Hello", false);
    (sample["reasoning_effort"], sample["temperature"]) = ("high".into(), 1.into());
    fs::write(dir.join("sample.json"), sample.to_string()).unwrap();
    let rows: String =
        (1..=60).map(|n| format!("m,Who has ticket {n}?,{},number\n", 7 * n)).collect();
    fs::write(dir.join("pool.csv"), format!("model,prompt,answer,grader\n{rows}")).unwrap();

    let model = Model::simulated(&pool_file::read(dir.join("pool.csv")).unwrap(), 1);
    let asked = Arc::new(Mutex::new(Vec::new()));
    let seen = asked.clone();
    let provider = Provider::new(dir, KEY, model).unwrap().with_effort(move |call| {
        seen.lock().push(String::from_utf8_lossy(&call.body).into_owned());
        async { Effort::Full }
    });
    let endpoint = format!("{} --ca provider-ca.pem", listen(&provider).await);
    let audit = format!(
        "audit {endpoint} --profile profile.json --drand {drand} --trust trust.json --delay 1 --json"
    );

    for (source, mark, mismatch) in [
        ("--sample sample.json", r#""temperature":1"#, "other reasoning settings"),
        ("--pool pool.csv", "Who has ticket", "goes with --pool"),
    ] {
        run(dir, &format!("calibrate {endpoint} {source}"), 0).await;
        let calibration = asked.lock().len();
        assert_says(&run(dir, &format!("{audit} --model m"), 2).await, mismatch);
        let result = printed(&run(dir, &format!("{audit} {source}"), 0).await);
        assert_eq!(result["verdict"], "EFFORT_CONFIRMED");

        let bodies = std::mem::take(&mut *asked.lock());
        assert_eq!(bodies.len(), calibration + 60);
        assert_eq!(bodies.iter().find(|body| !body.contains(mark)), None);
    }
}

#[tokio::test]
async fn a_call_is_repeated_after_a_5xx_or_a_429_and_the_error_is_never_graded() {
    let market = Market::start("--no-audit").await;
    let (dir, drand) = (market.dir(), &market.endpoints().drand);
    let pool = "model,prompt,answer,grader\nm,Twice 2?,4,number\nm,Half of 8?,4,number\n";
    fs::write(dir.join("pool.csv"), pool).unwrap();
    // It answers with each of these in turn, and always with the right answer.
    let statuses = Arc::new(Mutex::new(vec![503, 429, 200, 400].into_iter()));
    let left = statuses.clone();
    let answer = async move || {
        let choice = json!({"index": 0, "message": {"content": "4"}, "finish_reason": "stop"});
        let status = StatusCode::from_u16(left.lock().next().unwrap()).unwrap();
        (status, Json(json!({"object": "chat.completion", "choices": [choice]})))
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route(CHAT, post(answer))).into_future());
    let audit = format!(
        "audit {url} --pool pool.csv --items 1 --p0 0.7 --drand {drand} --trust trust.json --delay 1"
    );

    run(dir, &audit, 0).await;
    assert_eq!(statuses.lock().as_slice(), [400]);
    let bundle: Value = serde_json::from_str(&market.read_file("audit.json")).unwrap();
    assert_eq!((&bundle["result"]["asked"], &bundle["result"]["passed"]), (&json!(1), &json!(1)));

    assert_says(&run(dir, &format!("{audit} --out other.json"), 2).await, "400 Bad Request");
    assert!(!dir.join("other.json").exists());
}
