//! Stored manifests, profiles and pools are still understood.

use std::fs;

use serde_json::Value;
use tokio::process::Command;

use super::{read_json, stored};
use crate::support::{EARNEST, Market, earnest, printed};

#[tokio::test]
async fn manifests_open_with_all_their_routes() {
    for (name, count) in [("manifests/plain.toml", 4), ("manifests/graphs.toml", 7)] {
        let file = stored(name);
        let output = earnest(["harness".as_ref(), "check".as_ref(), file.as_os_str()]).await;
        assert!(output.status.success(), "{output:?}");
        let chart = String::from_utf8(output.stdout).unwrap();
        let manifest: toml::Table = fs::read_to_string(file).unwrap().parse().unwrap();
        let paths = manifest["routes"].as_array().unwrap().iter().map(|route| &route["path"]);
        let drawn =
            paths.filter(|path| chart.contains(&format!("POST {}", path.as_str().unwrap())));
        assert_eq!(drawn.count(), count, "{chart}");
    }
}

/// Audits the sandbox's provider, asserts that it bet on a stored profile's rates, and gives its file.
async fn audit_by(profile: &str, market: &Market, questions: [&str; 2]) -> Value {
    let setup = read_json(market.dir().join("setup.json"));
    let provider = setup["provider"].as_str().unwrap().replace("127.0.0.1", "https://localhost");
    let mut audit = Command::new(EARNEST);
    audit
        .args(["audit", &provider, "--ca", "provider-ca.pem", "--items", "10", "--json"])
        .args(["--drand", &market.endpoints().drand, "--trust", "trust.json", "--delay", "1"])
        .args(questions)
        .arg("--profile")
        .arg(stored(profile))
        .env("UPSTREAM_API_KEY", setup["provider_key"].as_str().unwrap());
    let output = audit.current_dir(market.dir()).output().await.unwrap();
    assert!(printed(&output)["asked"].as_u64() > Some(0), "{output:?}");

    let (audit, rates) = (read_json(market.dir().join("audit.json")), read_json(stored(profile)));
    assert_eq!([&audit["plan"]["p0"], &audit["plan"]["p1"]], [&rates["p0"], &rates["p1"]]);
    audit
}

#[tokio::test]
async fn profiles_set_an_audits_rates_and_pools_give_all_their_questions() {
    let market = Market::start("--no-audit").await;
    audit_by("profiles/generated.json", &market, ["--model", "simulated-1"]).await;

    for name in ["pools/questions.jsonl", "pools/questions.csv"] {
        let pool = stored(name).display().to_string();
        let audit = audit_by("profiles/own-questions.json", &market, ["--pool", &pool]).await;
        assert_eq!(audit["plan"]["pool_size"], 80, "{name}");
        let text = fs::read_to_string(pool).unwrap();
        let cells: Vec<_> = text.split([',', '"']).collect();
        for entry in audit["transcript"].as_array().unwrap() {
            assert!(cells.contains(&entry["item"]["answer"].as_str().unwrap()), "{name}: {entry}");
        }
    }
}
