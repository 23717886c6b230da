//! `earnest probe`, and the same check when a proxy starts.

use earnest_harness::manifest::Document;
use earnest_sandbox::Role;

use crate::support::{Market, earnest, printed};

#[tokio::test]
async fn an_upstream_is_attestable_only_under_its_own_root() {
    let (mut market, other) =
        (Market::start("--no-audit").await, Market::start("--no-audit").await);
    let manifest =
        |market: &Market| std::fs::read_to_string(market.dir().join("manifest.toml")).unwrap();
    let roots = |market: &Market| Document::parse(&manifest(market)).unwrap().roots;
    let url = Document::parse(&manifest(&market)).unwrap().upstreams["bearer"].url.to_string();
    let ca = market.provider().unwrap().ca_path().display().to_string();

    let attested = earnest(["probe", &url, "--ca", &ca, "--json"]).await;
    assert_eq!(
        (attested.status.code(), &printed(&attested)["attestable"]),
        (Some(0), &true.into())
    );
    let refused = earnest(["probe", &url, "--json"]).await;
    let cause = printed(&refused)["cause"].to_string();
    assert!(refused.status.code() == Some(1) && cause.contains("certificate"), "{cause}");

    let mut edited: toml::Table = manifest(&market).parse().unwrap();
    edited["roots"] = roots(&other).into();
    market.kill(Role::Proxy).await;
    std::fs::write(market.dir().join("manifest.toml"), edited.to_string()).unwrap();
    let error = market.revive(Role::Proxy).await.unwrap_err().to_string();
    assert!(error.contains("cannot be used") && error.contains("certificate"), "{error}");
}
