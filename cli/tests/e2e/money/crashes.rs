//! SIGKILL and cut links, at seeded moments and under load.
//!
//! `EARNEST_FAULTS` is how many faults the two tests share, and `EARNEST_FAULT_SEED` chooses them.

use std::{collections::HashSet, time::Duration};

use earnest_harness::{Manifest, ReceiptFile, verify};
use earnest_llm::Api;
use earnest_sandbox::{Client, Role};
use futures_util::future::join_all;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::rig::{Books, reconcile, until};
use crate::{
    relay::{Link, Relay},
    support::{CHAT, Market, receipt_id, request},
};

const AGENTS: usize = 4;

/// Longer than any fault, since a party that is away for a whole window does lose money.
const WINDOW: &str = "--dispute-window 20";

#[tokio::test(flavor = "multi_thread")]
async fn an_unaudited_deal_adds_up_after_every_fault() {
    survive("--no-audit", 4).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_audited_deal_adds_up_after_every_fault() {
    survive("--p0 0.6 --p1 0.2 --challenge-rate 0.25", 25).await;
}

/// A whole answer, as the agent saw it.
struct Seen {
    prompt: String,
    receipt: String,
    text: String,
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill(Role),
    Cut(Wire),
}

#[derive(Clone, Copy, Debug)]
enum Wire {
    BuyerToProxy,
    ProxyToNotary,
    BuyerToChain,
    ProxyToChain,
}

const FAULTS: [Fault; 7] = [
    Fault::Kill(Role::Buyer),
    Fault::Kill(Role::Proxy),
    Fault::Kill(Role::Notary),
    Fault::Cut(Wire::BuyerToProxy),
    Fault::Cut(Wire::ProxyToNotary),
    Fault::Cut(Wire::BuyerToChain),
    Fault::Cut(Wire::ProxyToChain),
];

/// Before one fault in `renewal`, the buyer is told to close its deal.
async fn survive(options: &str, renewal: u32) {
    let setting =
        |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (count, seed): (u64, u64) =
        (setting("EARNEST_FAULTS", 14) / 2, setting("EARNEST_FAULT_SEED", 1));
    let mut rng = StdRng::seed_from_u64(seed);
    // A pool is as large as the budget could need, and takes a while to make.
    let budget = 3 + count / 8;
    let mut market = Market::start(&format!("{options} {WINDOW} --budget {budget}")).await;
    let wires = wire(&mut market).await;
    let client = market.client().clone();
    receipt_id(&market.chat("Hello").await);

    let done = CancellationToken::new();
    let agents: Vec<_> =
        (0..AGENTS).map(|n| tokio::spawn(agent(client.clone(), n, done.clone()))).collect();
    // Each kind comes once in every round, so that even a short run has them all.
    let mut round = Vec::new();
    for _ in 0..count {
        if round.is_empty() {
            round.extend(FAULTS);
        }
        // A fault is only worth having while calls are being answered.
        let before = market.status().await.requests;
        until("calls are answered again", async || {
            (market.status().await.requests > before).then_some(())
        })
        .await;
        sleep(Duration::from_millis(rng.random_range(0..200))).await;
        // Deals open and close under faults too.
        if rng.random_ratio(1, renewal) {
            client.post("/earnest/close").send().await.unwrap();
            sleep(Duration::from_millis(rng.random_range(0..2_500))).await;
        }
        let fault = round.swap_remove(rng.random_range(0..round.len()));
        inflict(&mut market, &wires, fault, &mut rng).await;
    }
    done.cancel();
    let seen: Vec<_> = join_all(agents).await.into_iter().flat_map(Result::unwrap).collect();

    let status = reconcile(&market).await;
    assert_eq!((status.failed_check.as_deref(), status.refunded, status.slashed), (None, 0, 0));
    check_receipts(&market, &seen).await;
    // Every agent retried until it had its answer, so each request that was paid for was seen once.
    assert_eq!(status.requests, seen.len() as u64 + 1);
    let void = "SELECT COUNT(*) AS n FROM orders WHERE state = 'unanswered'";
    println!(
        "{options}: {count} faults, {} deals, {} answers, {} challenges, {} orders ended unpaid, {} upstream calls",
        status.deals.len(),
        status.requests,
        status.challenges,
        Books::of(&market, Role::Buyer).await.count(void).await,
        market.upstream_calls(),
    );
}

/// Puts a relay on each [`Wire`].
async fn wire(market: &mut Market) -> [Relay; 4] {
    let (notary, rpc) = (market.setting_of(Role::Notary, "listen"), &market.endpoints().rpc);
    let wires = [
        Relay::to(&market.endpoints().proxy).await,
        Relay::to(&notary).await,
        Relay::to(rpc).await,
        Relay::to(rpc).await,
    ];
    let url = |wire: Wire| wires[wire as usize].url();
    market.set_setting(Role::Buyer, "proxy", &url(Wire::BuyerToProxy));
    market.edit_file(
        "manifest.toml",
        &notary,
        url(Wire::ProxyToNotary).trim_start_matches("http://"),
    );
    market.set_setting(Role::Buyer, "rpc", &url(Wire::BuyerToChain));
    market.set_setting(Role::Proxy, "rpc", &url(Wire::ProxyToChain));
    market.kill_and_revive(Role::Proxy).await;
    market.kill_and_revive(Role::Buyer).await;
    wires
}

async fn inflict(market: &mut Market, wires: &[Relay; 4], fault: Fault, rng: &mut StdRng) {
    let mut pause = || sleep(Duration::from_millis(rng.random_range(0..300)));
    match fault {
        Fault::Kill(role) => {
            market.kill(role).await;
            pause().await;
            market.revive(role).await.unwrap();
        }
        // First only answers are lost, which leaves the caller in doubt, and then everything.
        Fault::Cut(wire) => {
            let relay = &wires[wire as usize];
            relay.set(Link::Mute);
            pause().await;
            relay.cut(Link::Down);
            pause().await;
            relay.cut(Link::Up);
        }
    }
}

/// Asks one new question after another, plain and streamed, and retries each as an SDK would.
async fn agent(client: Client, name: usize, done: CancellationToken) -> Vec<Seen> {
    let mut seen = Vec::new();
    while !done.is_cancelled() {
        let (prompt, streamed) =
            (format!("Question {} of agent {name}", seen.len()), seen.len() % 2 == 1);
        let mut retries = 0_u32..;
        let (receipt, text) = loop {
            let retry = retries.next().unwrap();
            assert!(retry < 1_000, "{prompt} was never answered");
            let call = client.post(CHAT).header("x-stainless-retry-count", retry);
            let answer = async {
                let response = call.json(&request(&prompt, streamed)).send().await.ok()?;
                let receipt = receipt_id(response.error_for_status_ref().ok()?);
                Some((receipt, Api::Chat.read(streamed, &response.bytes().await.ok()?).ok()?.text))
            };
            match answer.await {
                Some(answer) => break answer,
                None => sleep(Duration::from_millis(100)).await,
            }
        };
        seen.push(Seen { prompt, receipt, text });
        sleep(Duration::from_millis(20)).await;
    }
    seen
}

/// Each answer has a receipt of its own on file, which verifies, for that prompt and that text.
async fn check_receipts(market: &Market, seen: &[Seen]) {
    assert_eq!(seen.iter().map(|seen| &seen.receipt).collect::<HashSet<_>>().len(), seen.len());
    for Seen { prompt, receipt, text } in seen {
        let file: ReceiptFile = serde_json::from_value(market.receipt(receipt).await).unwrap();
        let manifest = Manifest::open(file.manifest, &file.domain).unwrap();
        let verified = verify(&manifest, &file.purchase).unwrap();
        assert!(String::from_utf8_lossy(&file.purchase.call.body).contains(prompt), "{receipt}");
        assert_eq!(&verified.answer().completion.as_ref().unwrap().text, text, "{receipt}");
    }
}
