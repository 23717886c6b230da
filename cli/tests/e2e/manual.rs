//! The commands in the README and the manual, run as they are written.

use std::fs;

use earnest_sandbox::{Role, model::SIMULATED, provider::Effort};
use mpp::{
    PaymentChallenge, PrivateKeySigner,
    client::{PaymentProvider, TempoProvider},
};

use crate::{
    measure::{KEY, REFERENCE_KEY, serve},
    shell::Shell,
    support::{CHAT, Market, receipt_id, request},
};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Blocks that are not run here: the page, a part of the block, and why.
const NOT_RUN: &[(&str, &str, &str)] = &[
    ("README.md", "scripts/test", "it runs these tests"),
    ("docs/agents.md", "--example agent", "it builds; agents/ask.rs runs the example"),
    ("docs/audit.md", "--example audit_power", "it builds a long simulation"),
    ("docs/audit.md", "cargo bench", "it is a benchmark"),
    ("docs/audit.md", "[--online]", "it is a synopsis, whose forms heartwood.rs runs"),
    ("docs/coding-agents.md", "export BUYER", "it only sets variables"),
    ("docs/coding-agents.md", "claude --model", "scripts/coding-agents runs Claude Code"),
    ("docs/coding-agents.md", "python agent.py", "scripts/coding-agents runs the Agents SDK"),
    ("docs/coding-agents.md", "scripts/coding-agents", "it installs 1 GB of agents"),
    ("docs/contracts.md", "cargo test", "it runs tests"),
    ("docs/leg.md", "cargo test", "it runs tests"),
    ("docs/leg.md", "cargo fuzz", "it fuzzes for ten minutes"),
    ("docs/money.md", "cargo test", "it runs tests"),
    ("docs/performance.md", "scripts/bench", "it is a benchmark"),
    ("vectors/smollm2/README.md", "llama-server", "it needs a real model"),
];

/// The blocks that have yet to be run, each with its page.
struct Manual {
    left: Vec<(String, String)>,
    /// Text in a block, and what is run in its place.
    stand_ins: Vec<(&'static str, String)>,
}

impl Manual {
    /// Every page but `docs/setup.md`, all of whose blocks `setup.rs` runs.
    fn read() -> Self {
        let docs = fs::read_dir(format!("{ROOT}/docs")).unwrap();
        let docs = docs.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
        let pages = docs.filter(|name| name.ends_with(".md") && name != "docs/setup.md");
        let pages = pages.chain(["README.md", "vectors/smollm2/README.md"].map(String::from));
        let left =
            pages.flat_map(|name| blocks(&name).into_iter().map(move |it| (name.clone(), it)));
        Self { left: left.collect(), stand_ins: Vec::new() }
    }

    /// Removes the first block of `page` that holds `part`.
    fn take(&mut self, page: &str, part: &str) -> String {
        let place = self.left.iter().position(|(name, block)| name == page && block.contains(part));
        self.left.remove(place.unwrap_or_else(|| panic!("{page} has no block with `{part}`"))).1
    }

    /// Takes a block, and makes it reach only this test's own servers.
    fn script(&mut self, page: &str, part: &str) -> String {
        let block = self.take(page, part);
        let block = self.stand_ins.iter().fold(block, |block, (from, to)| block.replace(from, to));
        for url in block.split("://").skip(1) {
            assert!(url.starts_with("127.0.0.1:") || url.starts_with("localhost:"), "{block}");
        }
        assert!(!block.contains("--online"), "this would ask the public drand: {block}");
        block
    }
}

/// A page's text, by its path in the repository.
pub fn page(name: &str) -> String {
    fs::read_to_string(format!("{ROOT}/{name}")).unwrap()
}

/// The commands of each shell block on a page. In a `console` block they are the lines after `$`.
pub fn blocks(name: &str) -> Vec<String> {
    let commands = |fenced: &str| match fenced.split_once('\n')? {
        ("sh" | "bash" | "shell", script) => Some(script.to_owned()),
        ("console", session) => {
            Some(session.split_inclusive('\n').filter_map(|line| line.strip_prefix("$ ")).collect())
        }
        _ => None,
    };
    page(name).split("```").skip(1).step_by(2).filter_map(commands).collect()
}

async fn assert_prints(shell: &mut Shell, script: &str, parts: &[&str]) {
    let said = shell.succeed(script).await;
    assert!(parts.iter().all(|part| said.contains(part)), "{script}\n{said}");
}

/// Pays for a call as a stock MPP client, with the buyer's key, and gives its receipt's name.
async fn stock_purchase(market: &Market) -> String {
    let (endpoints, http) = (market.endpoints(), reqwest::Client::new());
    let call = || http.post(format!("{}{CHAT}", endpoints.proxy)).json(&request("Hello", false));
    let unpaid = call().send().await.unwrap();
    let offers = unpaid.headers().get_all("www-authenticate").iter();
    let mut offers = offers.map(|it| PaymentChallenge::from_header(it.to_str().unwrap()).unwrap());
    let charge = offers.find(|offer| offer.intent.as_str() == "charge").unwrap();

    let key = PrivateKeySigner::from_bytes(&market.key_of(Role::Buyer).secret().into()).unwrap();
    let payer = TempoProvider::new(key, &endpoints.rpc).unwrap();
    let payer = payer.with_expected_chain_id(market.escrow().domain().chain_id);
    let credential = mpp::format_authorization(&payer.pay(&charge).await.unwrap()).unwrap();
    receipt_id(&call().header("authorization", credential).send().await.unwrap())
}

/// Runs the blocks that need no sandbox, or start their own.
fn on_their_own(manual: &mut Manual) -> impl Future<Output = ()> + use<> {
    let cases = [
        ("README.md", "earnest sandbox", &["chat.completion", "\nvalid: "][..]),
        ("docs/dashboard.md", "--html", &["\nvalid: "]),
        ("docs/harness.md", "earnest sandbox", &["flowchart TD", "\"fabricated\""]),
        ("docs/harness.md", "earnest shim", &["\"a.txt\":\"unchecked\""]),
        ("docs/buying.md", "earnest verify", &["> Hello", "\nvalid: "]),
        ("vectors/smollm2/README.md", "earnest verify", &["the bundle proves a deficit"]),
    ]
    .map(|(page, part, prints)| (manual.script(page, part), prints));
    async move {
        let mut shell = Shell::new();
        shell.variables.push(("ROOT", ROOT.into()));
        let files = r#"ln -s "$ROOT"/{examples,vectors} shop/trust.json .
            echo a.txt >asked.txt; echo '{"claims": [], "unchecked": ["a.txt"]}' >report.json"#;
        shell.succeed(files).await;
        for (script, prints) in cases {
            assert_prints(&mut shell, &script, prints).await;
        }
    }
}

/// Runs the blocks that take a running sandbox, a provider or a seller for granted.
async fn in_a_sandbox(manual: &mut Manual) {
    let mut market = Market::start("--anvil --no-audit --cheat overcharge").await;
    market.hold_cheat(true);
    let (endpoints, mut shell) = (market.endpoints().clone(), Shell::new());
    shell.dir = market.dir().into();
    let (reseller, _) = serve(&shell.dir, KEY, Effort::Full).await;
    let (provider, _) = serve(&shell.dir, REFERENCE_KEY, Effort::Full).await;
    let audit = format!("earnest audit --drand {} --trust trust.json --delay 1", endpoints.drand);
    manual.stand_ins = vec![
        ("http://127.0.0.1:8402", endpoints.proxy.clone()),
        ("https://seller.example", endpoints.proxy),
        ("https://reseller.example", reseller),
        ("https://provider.example", provider),
        ("NAME", SIMULATED.into()),
        ("5f0c…", "$RECEIPT".into()),
        ("earnest audit", audit),
        ("verify audit.json", "verify audit.json --trust trust.json".into()),
    ];
    shell.variables.extend([
        ("SSL_CERT_FILE", "provider-ca.pem".into()),
        ("UPSTREAM_API_KEY", REFERENCE_KEY.into()),
        ("REFERENCE_API_KEY", REFERENCE_KEY.into()),
    ]);
    shell.succeed("ln -s . play").await;
    // `before` and `after` are what the page's text has its reader do.
    let mut run = async |before: &str, page, part, after: &str, prints: &[&str]| {
        let script = format!("{before}\n{}\n{after}", manual.script(page, part));
        assert_prints(&mut shell, &script, prints).await;
    };
    let agree = "exec < <(yes)";

    run(agree, "docs/money.md", "earnest bond add", "", &["Done."]).await;
    let as_sdks = r#"curl -fsS "$OPENAI_BASE_URL/models" -H "authorization: Bearer $OPENAI_API_KEY"
        curl -fsS "$ANTHROPIC_BASE_URL/v1/models" -H "x-api-key: $ANTHROPIC_API_KEY""#;
    run("", "docs/agents.md", "OPENAI_BASE_URL", as_sdks, &[SIMULATED]).await;
    run("", "docs/agents.md", "earnest ask", "", &["Merkle tree?", "\nvalid: "]).await;
    run("", "docs/operations.md", "/earnest/ready", "", &["\"notary\":true"]).await;

    market.kill(Role::Buyer).await;
    run("", "docs/pools.md", "earnest calibrate", "", &["wrote profile.json"]).await;
    let key = format!("UPSTREAM_API_KEY={KEY}");
    run(&key, "docs/audit.md", "earnest audit", "", &["EFFORT_CONFIRMED", "\nvalid: "]).await;

    let link = format!("RECEIPT={}", stock_purchase(&market).await);
    run(&link, "docs/stock-clients.md", "curl -o", "", &["\nvalid: "]).await;
    // The sandbox's seller cheats only once it has seen the sandbox's buyer buy.
    market.revive(Role::Buyer).await.unwrap();
    receipt_id(&market.chat("Hello").await);
    market.hold_cheat(false);
    let forged =
        format!("{}/earnest/receipts/{}", market.endpoints().proxy, stock_purchase(&market).await);
    market.kill(Role::Buyer).await;
    let fetch = format!("curl -fsS -o receipt.json {forged}; {agree}");
    run(&fetch, "docs/stock-clients.md", "earnest dispute", "", &["verdict: "]).await;
}

#[tokio::test]
async fn every_block_of_commands_works_or_is_named_with_a_reason() {
    let mut manual = Manual::read();
    for (page, part, _reason) in NOT_RUN {
        manual.take(page, part);
    }
    manual.stand_ins.push(("/data", ".".into()));
    let alone = on_their_own(&mut manual);
    tokio::join!(alone, in_a_sandbox(&mut manual));
    assert!(manual.left.is_empty(), "run these, or add them to NOT_RUN: {:#?}", manual.left);
}
