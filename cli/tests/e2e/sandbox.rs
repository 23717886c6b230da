//! `earnest sandbox`, as a script drives it.

use std::{fs, path::Path, process::Stdio, time::Duration};

use earnest_buyer::State;
use earnest_sandbox::{
    Client, Endpoints,
    provider::{Model, Provider},
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tokio::{
    net::TcpListener,
    process::{Child, Command},
};

use crate::support::{CHAT, EARNEST, MESSAGES, QUICK_AUDIT, earnest, receipt_id, request};

const UPSTREAM_KEY: &str = "sk-outside-6f1c0a9b7d3e45f2";

struct Running {
    process: Child,
    client: Client,
}

impl Running {
    async fn start(dir: &Path, options: &str) -> Self {
        let mut command = Command::new(EARNEST);
        command.args(["sandbox", "--dir"]).arg(dir).args(options.split_whitespace());
        command
            .env("UPSTREAM_API_KEY", UPSTREAM_KEY)
            .env("EARNEST_LOG", "debug")
            .stderr(Stdio::null());
        let mut process = command.kill_on_drop(true).spawn().unwrap();
        let endpoints: Endpoints = loop {
            assert_eq!(process.try_wait().unwrap(), None, "the sandbox did not start");
            match fs::read(dir.join("sandbox.json")) {
                Ok(json) => break serde_json::from_slice(&json).unwrap(),
                Err(_) => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        };
        assert!(endpoints.trust.is_absolute());
        Self { process, client: Client::new(&endpoints.buyer, &endpoints.api_key).unwrap() }
    }

    async fn terminate(mut self) {
        kill_process(Pid::from_raw(self.process.id().unwrap() as i32).unwrap(), Signal::TERM)
            .unwrap();
        assert!(self.process.wait().await.unwrap().success());
        assert!(self.client.status().await.is_err(), "the buyer outlived the sandbox");
    }
}

#[tokio::test]
async fn started_again_on_its_folder_it_carries_on_with_the_same_pool_and_deal() {
    let dir = tempfile::tempdir().unwrap();
    let item = |n: u32| json!({"request": request(&format!("Which number has ticket {n}?"), false), "answer": (7 * n).to_string(), "grader": "number"});
    let pool = dir.path().join("pool.jsonl");
    fs::write(&pool, (1..300).map(|n| format!("{}\r\n", item(n))).collect::<String>()).unwrap();
    let options = format!("--pool {} {QUICK_AUDIT}", pool.display());

    let first = Running::start(dir.path(), &options).await;
    assert_eq!(first.client.status().await.unwrap().state, State::Screening);
    let id =
        receipt_id(&first.client.post(CHAT).json(&request("Hello", false)).send().await.unwrap());
    let before = first.client.status().await.unwrap();
    first.terminate().await;

    let second = Running::start(dir.path(), &options).await;
    assert_eq!(json!(second.client.status().await.unwrap()), json!(before));
    assert!(
        second
            .client
            .get(&format!("/earnest/receipts/{id}"))
            .send()
            .await
            .unwrap()
            .status()
            .is_success()
    );
    while second.client.status().await.unwrap().released <= before.released {
        let next = receipt_id(
            &second.client.post(MESSAGES).json(&request("Hello", false)).send().await.unwrap(),
        );
        assert_eq!(next.split('-').next(), id.split('-').next());
    }
    second.terminate().await;
}

#[tokio::test]
async fn an_outside_upstreams_key_is_in_no_receipt_log_book_or_error() {
    let (dir, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let provider = Provider::new(outside.path(), UPSTREAM_KEY, Model::simulated(&[], 1)).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, ca) =
        (listener.local_addr().unwrap().port(), provider.ca_path().display().to_string());
    tokio::spawn(provider.serve(listener));
    let options = format!(
        "--upstream https://localhost:{port}/v1 --upstream-ca {ca} --model simulated-1 --no-audit"
    );

    let sandbox = Running::start(dir.path(), &options).await;
    let mut seen = Vec::new();
    for path in [CHAT, MESSAGES] {
        let id = receipt_id(
            &sandbox.client.post(path).json(&request("Hello", false)).send().await.unwrap(),
        );
        seen.push(
            sandbox
                .client
                .get(&format!("/earnest/receipts/{id}"))
                .send()
                .await
                .unwrap()
                .bytes()
                .await
                .unwrap()
                .to_vec(),
        );
        let refused = sandbox
            .client
            .post(path)
            .json(&request("simulate status=401", false))
            .send()
            .await
            .unwrap();
        assert_eq!(
            (refused.status().as_u16(), refused.headers()["earnest-unattested"].as_bytes()),
            (401, &b"true"[..])
        );
        seen.push(refused.bytes().await.unwrap().to_vec());
    }
    sandbox.terminate().await;
    seen.extend(
        dir.path().read_dir().unwrap().filter_map(|entry| fs::read(entry.unwrap().path()).ok()),
    );
    assert!(!seen.iter().any(|bytes| String::from_utf8_lossy(bytes).contains(UPSTREAM_KEY)));
}

#[tokio::test]
async fn settings_that_cannot_work_are_refused_with_their_cause() {
    let dir = tempfile::tempdir().unwrap();
    let pool = dir.path().join("pool.jsonl");
    fs::write(&pool, "\n{\"answer\": \"1\"}\n").unwrap();
    for (options, cause) in [
        (format!("--pool {}", pool.display()), "line 2"),
        ("--p0 0.5 --p1 0.6".into(), "0 < p1 < p0 < 1"),
        ("--price 0,5".into(), "not a decimal"),
    ] {
        let output = earnest(
            ["sandbox", "--dir", dir.path().to_str().unwrap()]
                .into_iter()
                .chain(options.split(' ')),
        )
        .await;
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && message.contains(cause), "{message}");
    }
}
