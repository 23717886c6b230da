//! A sandbox in a temporary folder, and the calls that most tests make.

use std::{
    ffi::OsStr,
    ops::{Deref, DerefMut},
    path::Path,
    process::Output,
};

use earnest_buyer::{Stage, Status};
use earnest_sandbox::{Balances, Options, Role, Sandbox, model::SIMULATED};
use reqwest::Response;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

pub const EARNEST: &str = env!("CARGO_BIN_EXE_earnest");
pub const CHAT: &str = "/v1/chat/completions";
pub const MESSAGES: &str = "/v1/messages";

/// The sandbox's default price of a request.
pub const PRICE: u64 = 1_000;

/// An audit with a short screen, and a challenge for each request.
pub const QUICK_AUDIT: &str = "--p0 0.6 --p1 0.2 --challenge-rate 1 --budget 2";

/// A running sandbox. If the test fails, the processes' logs are printed.
pub struct Market {
    sandbox: Sandbox,
    /// The balances before anything was bought.
    pub opening: Balances,
    _dir: TempDir,
}

impl Market {
    /// Starts a sandbox with these command-line options.
    pub async fn start(options: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let options = Options::parse(options.split_whitespace()).unwrap();
        let sandbox = Sandbox::start(Path::new(EARNEST), dir.path(), &options).await.unwrap();
        Self { opening: sandbox.balances().await.unwrap(), sandbox, _dir: dir }
    }

    /// Sends a request to the buyer, as an agent would.
    pub async fn send(&self, path: &str, body: &Value) -> Response {
        self.client().post(path).json(body).send().await.unwrap()
    }

    /// Asks the simulated model over Chat Completions.
    pub async fn chat(&self, prompt: &str) -> Response {
        self.send(CHAT, &request(prompt, false)).await
    }

    pub async fn status(&self) -> Status {
        self.client().status().await.unwrap()
    }

    /// The receipt file of a verified response.
    pub async fn receipt(&self, id: &str) -> Value {
        let response = self.client().get(&format!("/earnest/receipts/{id}")).send().await.unwrap();
        response.error_for_status().unwrap().json().await.unwrap()
    }

    /// How many calls have reached the provider.
    pub fn upstream_calls(&self) -> u64 {
        self.provider().unwrap().served()
    }

    /// Closes every deal, and waits until the chain has settled them.
    pub async fn settle(&self) -> Status {
        self.client().post("/earnest/close").send().await.unwrap().error_for_status().unwrap();
        let settled =
            |status: &Status| status.deals.iter().all(|deal| deal.stage == Stage::Settled);
        self.client().wait_for(settled).await.unwrap()
    }

    /// Settles, and asserts that the chain moved exactly what the buyer's books say.
    pub async fn settle_and_reconcile(&self) -> Status {
        let status = self.settle().await;
        assert_eq!(self.balances().await.unwrap(), self.opening.after(&status), "{status:#?}");
        status
    }
}

impl Deref for Market {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for Market {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}

impl Drop for Market {
    fn drop(&mut self) {
        for role in Role::ALL.into_iter().filter(|_| std::thread::panicking()) {
            let log = std::fs::read_to_string(self.dir().join(role.log_file())).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- {role}\n{}", lines[lines.len().saturating_sub(40)..].join("\n"));
        }
    }
}

/// A body that both Chat Completions and Messages take.
pub fn request(prompt: &str, stream: bool) -> Value {
    let messages = [json!({"role": "user", "content": prompt})];
    json!({"model": SIMULATED, "max_tokens": 1024, "stream": stream, "messages": messages})
}

pub fn receipt_id(response: &Response) -> String {
    let id = response.headers().get("earnest-receipt");
    id.unwrap_or_else(|| panic!("no receipt: {response:?}")).to_str().unwrap().into()
}

/// The status and the message of an error response.
pub async fn error_of(response: Response) -> (u16, String) {
    let status = response.status().as_u16();
    let body: Value = response.json().await.unwrap();
    (
        status,
        body["error"]["message"].as_str().unwrap_or_else(|| panic!("not an error: {body}")).into(),
    )
}

/// Runs `earnest` to its end.
pub async fn earnest(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Output {
    Command::new(EARNEST).args(arguments).kill_on_drop(true).output().await.unwrap()
}

/// What a command printed, as JSON.
pub fn printed(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("not JSON: {output:?}"))
}
