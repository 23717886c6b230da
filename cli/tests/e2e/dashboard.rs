//! The dashboard and `earnest verify --html`, in Chromium.

use std::{path::Path, time::Duration};

use earnest_sandbox::Client;
use tokio::process::Command;

use crate::support::{Market, earnest, receipt_id};

/// It would load an image and end the data's element, if it were ever taken for markup.
const MARKUP: &str = "</script><img src=x onerror=alert(1)> <!-- Is 2 < 3?";

/// A harness whose answer quotes its request.
const ECHO: &str = r#"
[[routes]]
path = "/echo"
price = "0.001"
output = "out"
nodes.transform.out.value = '{"said": answer.text}'
[routes.nodes.leg.answer]
upstream = "bearer"
path = "/v1/chat/completions"
body = '{"model": "m", "messages": [{"role": "user", "content": request}]}'
"#;

/// Runs a script of `tests/browser`.
async fn browse(script: &str, arguments: &[&str]) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let modules = root.join("../.tools/browser/node_modules");
    assert!(modules.exists(), "scripts/tools/browser.sh installs Chromium and Playwright");
    let mut node = Command::new("node");
    node.arg(root.join("tests/browser").join(script)).args(arguments).env("NODE_PATH", modules);
    let output = node.kill_on_drop(true).output().await.expect("node must be on PATH");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[tokio::test]
async fn a_user_calibrates_audits_and_follows_a_deal_to_its_dispute() {
    let market =
        Market::start("--cheat skim --challenge-rate 1 --budget 5 --dispute-window 8").await;
    market.hold_cheat(true);
    let skim_later = async {
        let earned = |status: &earnest_buyer::Status| {
            status.deals.iter().filter_map(|deal| deal.evidence).any(|bets| bets.releases >= 3)
        };
        while !earned(&market.status().await) {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        market.hold_cheat(false);
        std::future::pending().await
    };
    let arguments = [&market.endpoints().buyer, &market.endpoints().api_key, MARKUP];
    tokio::select! { () = browse("dashboard.cjs", &arguments) => {}, () = skim_later => {} }
}

#[tokio::test]
async fn its_data_needs_the_key_and_no_other_origin_is_answered() {
    let market = Market::start("--no-audit").await;
    let (buyer, deal) = (&market.endpoints().buyer, "0".repeat(64));
    let stranger = Client::new(buyer, "another key").unwrap();
    let page = stranger.get("/earnest/dashboard").send().await.unwrap();
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");

    for (path, with_key) in [
        ("/earnest/receipts".to_owned(), 200),
        (format!("/earnest/receipts/{deal}-1/report"), 404),
        (format!("/earnest/deals/{deal}/report"), 404),
        (format!("/earnest/deals/{deal}/trail"), 404),
    ] {
        assert_eq!(stranger.get(&path).send().await.unwrap().status(), 401, "{path}");
        assert_eq!(market.client().get(&path).send().await.unwrap().status(), with_key, "{path}");
    }

    for (headers, status) in [
        (&[("origin", &**buyer), ("sec-fetch-site", "same-origin")][..], 200),
        (&[("origin", "https://site.example")], 403),
        (&[("origin", "null")], 403),
        (&[("sec-fetch-site", "same-site")], 403),
        (&[("origin", "http://rebound.example"), ("host", "rebound.example")], 403),
    ] {
        let request = market.client().get("/earnest/status");
        let request =
            headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        assert_eq!(request.send().await.unwrap().status(), status, "{headers:?}");
    }
}

/// Saves a receipt, and gives the page and the text that `earnest verify --html` makes of it.
async fn report(market: &Market, id: &str) -> (String, String) {
    let [file, page, trust] = ["receipt.json", "report.html", "trust.json"]
        .map(|name| market.dir().join(name).display().to_string());
    std::fs::write(&file, market.receipt(id).await.to_string()).unwrap();

    let over_itself = earnest(["verify", &file, "--trust", &trust, "--html", &file]).await;
    assert_eq!(over_itself.status.code(), Some(2), "{over_itself:?}");
    let output = earnest(["verify", &file, "--trust", &trust, "--html", &page]).await;
    assert!(output.status.success(), "{output:?}");
    (page, String::from_utf8(output.stdout).unwrap())
}

#[tokio::test]
async fn a_report_shows_a_prompt_and_its_answer_as_text() {
    let market = Market::start("--no-audit").await;
    let prompt = format!("{MARKUP}\u{1b}[2J\nvalid: forged");
    let (page, text) = report(&market, &receipt_id(&market.chat(&prompt).await)).await;
    assert!(text.contains(&format!("{MARKUP}[2J\n  > valid: forged\n")), "{text}");
    browse("file.cjs", &[&page, &prompt]).await;
}

#[tokio::test]
async fn every_report_shows_a_harnesss_answer_as_text() {
    let harness = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&harness, ECHO).unwrap();
    let market =
        Market::start(&format!("--no-audit --manifest-extra {}", harness.path().display())).await;
    let response = market.send("/echo", &MARKUP.into()).await;
    let (id, answer) = (receipt_id(&response), response.text().await.unwrap());
    assert!(answer.starts_with('{') && answer.contains(MARKUP), "{answer}");

    let (page, text) = report(&market, &id).await;
    assert!(text.starts_with(&format!("  > {answer}\n  ok ")), "{text}");
    let endpoints = market.endpoints();
    browse("harness.cjs", &[&endpoints.buyer, &endpoints.api_key, &page, &answer]).await;
}
