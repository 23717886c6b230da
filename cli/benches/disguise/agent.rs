//! A simulated agent that checks invoices, over streamed Messages calls.

use std::{fmt, time::Duration};

use anyhow::Context;
use earnest_llm::Api;
use earnest_sandbox::{Client, model::SIMULATED};
use futures_util::future::try_join_all;
use rand::{RngExt, seq::IndexedRandom};
use serde_json::{Value, json};

const SYSTEM: &str = "You check invoices for a wholesaler. Be exact, and end with the total.";
const CUSTOMERS: [&str; 5] = ["the bakery", "the depot", "the clinic", "the school", "the hotel"];
const GOODS: [&str; 8] = ["flour", "cable", "paper", "soap", "rice", "paint", "tape", "oil"];

const MAX_BURST: usize = 8;
const MAX_TURNS: usize = 6;

/// The mean of the agent's pauses, which are exponential.
const THINKING: Duration = Duration::from_millis(30);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Traffic {
    /// One question at a time.
    Serial,
    /// Several questions at once.
    Bursty,
    /// Conversations, each request with all the turns before it.
    MultiTurn,
}

pub struct Agent(Client);

impl Traffic {
    pub const ALL: [Self; 3] = [Self::Serial, Self::Bursty, Self::MultiTurn];

    /// The most calls that the agent has open at once.
    pub fn parallel(self) -> usize {
        if self == Self::Bursty { MAX_BURST } else { 1 }
    }
}

impl Agent {
    pub fn new(buyer: Client) -> Self {
        Self(buyer)
    }

    /// Makes this many requests, and returns their receipts' ids.
    pub async fn work(&self, traffic: Traffic, requests: usize) -> anyhow::Result<Vec<String>> {
        let mut receipts = Vec::new();
        while receipts.len() < requests {
            let left = requests - receipts.len();
            let up_to = |most: usize| rand::random_range(1..=most.min(left));
            let turns = if traffic == Traffic::MultiTurn { up_to(MAX_TURNS) } else { 1 };
            let conversations = (0..up_to(traffic.parallel())).map(|_| self.converse(turns));
            receipts.extend(try_join_all(conversations).await?.concat());
        }
        Ok(receipts)
    }

    async fn converse(&self, length: usize) -> anyhow::Result<Vec<String>> {
        let (mut turns, mut receipts) = (Vec::new(), Vec::new());
        for _ in 0..length {
            tokio::time::sleep(THINKING.mul_f64(-(1.0 - rand::random::<f64>()).ln())).await;
            turns.push(turn("user", &invoice().0));
            let body = json!({
                "max_tokens": 2048, "messages": turns, "model": SIMULATED, "system": SYSTEM,
                "temperature": 0.2, "metadata": {"user_id": "accounts"}, "stream": true,
            });
            let request = self.0.post("/v1/messages?beta=true").json(&body);
            let request = request.header("anthropic-version", "2023-06-01");
            let response = request.send().await?.error_for_status()?;
            let receipt = response.headers().get("earnest-receipt").context("no receipt")?;
            receipts.push(receipt.to_str()?.to_owned());
            turns
                .push(turn("assistant", &Api::Messages.read(true, &response.bytes().await?)?.text));
        }
        Ok(receipts)
    }
}

/// Other invoices of the same kind, as an evaluation file would hold them: with the agent's system
/// prompt, but not its headers, streaming or parameters.
pub fn evaluation_file(items: usize) -> String {
    let line = |_| {
        let (question, total) = invoice();
        let turns = [turn("user", &question)];
        let request =
            json!({"model": SIMULATED, "system": SYSTEM, "messages": turns, "max_tokens": 512});
        let row = json!({
            "path": Api::Messages.path(), "request": request, "answer": total.to_string(), "grader": "number",
        });
        format!("{row}\n")
    };
    (0..items).map(line).collect()
}

/// A question, and its answer.
fn invoice() -> (String, u32) {
    let rng = &mut rand::rng();
    let customer = CUSTOMERS.choose(rng).expect("there are customers");
    let mut question = format!("Invoice {} for {customer}:\n", rng.random_range(10_000..99_999));
    let (lines, mut total) = (rng.random_range(2..=GOODS.len()), 0);
    for good in GOODS.sample(rng, lines) {
        let (count, price) = (rng.random_range(1..40), rng.random_range(2..90));
        question += &format!("{count} of {good} at ${price}\n");
        total += count * price;
    }
    (question + "What should we bill?", total)
}

fn turn(role: &str, text: &str) -> Value {
    json!({"role": role, "content": text})
}

impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Serial => "serial",
            Self::Bursty => "bursty",
            Self::MultiTurn => "multi-turn",
        })
    }
}
