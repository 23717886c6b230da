//! What a seller sees of the request features that buyers are refused.

use std::fs;

use earnest_escrow::method::paths;
use earnest_sandbox::{Client, Role};

use crate::{
    money::rig::free_address,
    support::{Market, error_of},
};

#[tokio::test]
async fn plain_names_are_logged_once_and_counted_and_reports_are_throttled() {
    let (mut market, monitor) = (Market::start("--no-audit").await, free_address());
    let settings =
        format!("EARNEST_PROXY__MONITOR={monitor}\nEARNEST_PROXY__LIMITS__UNPAID_PER_SECOND=2");
    fs::write(market.dir().join(".env"), settings).unwrap();
    market.kill_and_revive(Role::Proxy).await;
    let stranger = Client::new(&market.endpoints().proxy, "").unwrap();
    let report =
        async |names: &[&str]| stranger.post(paths::WANTED).json(names).send().await.unwrap();

    let (longest, too_long) = ("x".repeat(64), "x".repeat(65));
    let mixed = ["tools.web_search-2", "", "two words", "a\"}\nforged 1", "é", &longest, &too_long];
    for names in [&mixed[..], &mixed[..1], &[""; 32]] {
        assert_eq!(report(names).await.text().await.unwrap(), "null");
    }
    assert_eq!(error_of(report(&["many"; 33]).await).await, (400, "send at most 32 names".into()));

    let metrics = Client::new(&format!("http://{monitor}"), "").unwrap().get("/metrics");
    let metrics = metrics.send().await.unwrap().text().await.unwrap();
    let counts = metrics.lines().filter_map(|line| line.strip_prefix("earnest_proxy_wanted_total"));
    let expected = [r#"{name="tools.web_search-2"} 2"#, &format!(r#"{{name="{longest}"}} 1"#)];
    assert_eq!(counts.collect::<Vec<_>>(), expected);
    let log = market.read_file(&Role::Proxy.log_file());
    let lines = ["a buyer wants", "tools.web_search-2"].map(|part| log.matches(part).count());
    assert_eq!(lines, [2, 1], "{log}");

    for _ in 0..200 {
        if report(&[]).await.status() == 429 {
            return;
        }
    }
    panic!("the reports were never throttled");
}
