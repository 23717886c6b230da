//! An agent that pays and verifies in its own process, with no buyer server.
//!
//! `cargo run -p earnest-buyer --example agent -- DIR MODEL PROMPT`
//!
//! `DIR` has `buyer.toml`, `buyer.key` and the trust file. A sandbox's folder will do.

use std::{error::Error, fs, io::Write, path::Path, time::Duration};

use earnest_buyer::{Buyer, Config, Inputs, Part, Stage};
use earnest_harness::{
    Call, Usd,
    api::{Api, Reader},
};
use serde_json::json;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [dir, model, prompt] = &arguments[..] else {
        return Err("usage: agent DIR MODEL PROMPT".into());
    };
    run(Path::new(dir), model, prompt, &mut std::io::stdout()).await
}

/// Buys one streamed answer, and takes the deposit back whatever comes of it.
pub async fn run(
    dir: &Path,
    model: &str,
    prompt: &str,
    out: &mut impl Write,
) -> Result<(), Box<dyn Error>> {
    let mut config: Config = toml::from_str(&fs::read_to_string(dir.join("buyer.toml"))?)?;
    // Books belong to one process, and the budget counts over their life.
    config.books = dir.join("agent.sqlite").display().to_string();
    let inputs = Inputs {
        signer: fs::read_to_string(dir.join("buyer.key"))?.trim().parse()?,
        trust: serde_json::from_slice(&fs::read(dir.join(&config.trust))?)?,
        pool: Vec::new(),
        profile: None,
    };
    let buyer = Buyer::start(config, inputs).await?;

    let asked = ask(&buyer, model, prompt, out).await;

    buyer.close_deals();
    while buyer.status().await?.deals.iter().any(|deal| deal.stage != Stage::Settled) {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    buyer.shut_down().await;
    asked
}

async fn ask(
    buyer: &Buyer,
    model: &str,
    prompt: &str,
    out: &mut impl Write,
) -> Result<(), Box<dyn Error>> {
    let messages = [json!({"role": "user", "content": prompt})];
    let body = json!({"model": model, "max_tokens": 1024, "stream": true, "messages": messages});
    let mut reply = buyer.buy(Call::post(Api::Chat.path(), body.to_string()));
    let mut reader = Reader::new(Api::Chat, true);
    loop {
        match reply.next().await? {
            Part::Head(_, receipt) => writeln!(out, "receipt: {receipt}")?,
            // These are proven to come from the upstream, though the answer may yet break off.
            Part::Body(events) => write!(out, "{}", ".".repeat(reader.push(&events)?.len()))?,
            Part::End(answer) => {
                let text = answer.completion.unwrap_or_default().text;
                return Ok(writeln!(out, "\n{text}\ncost: {}", Usd(answer.price))?);
            }
        }
    }
}
