//! The example harnesses, sold in the sandbox, and the demo's cheats on them.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Market, earnest, error_of, printed, receipt_id};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/harness");

/// Streams a model's reply to the request, and then fails unless the reply is short.
const STREAMED: &str = r#"
[[routes]]
path = "/streamed"
price = "0.001"
output = "out"
nodes.transform.out.value = "size(answer.text) < 100 ? answer.text : answer.too_long"
[routes.nodes.leg.answer]
upstream = "model"
path = "/v1/chat/completions"
body = '{"model": "m", "stream": true, "messages": [{"role": "user", "content": request}]}'
"#;

fn example(name: &str) -> String {
    fs::read_to_string(format!("{EXAMPLES}/{name}")).unwrap()
}

/// A request for the first `count` of the example's packages.
fn packages(count: usize) -> Value {
    let mut request: Value = serde_json::from_str(&example("packages.json")).unwrap();
    request["packages"].as_array_mut().unwrap().truncate(count);
    request
}

/// Starts a sandbox that is given each manifest by its option.
async fn market(manifests: [(&str, String); 2]) -> Market {
    let (dir, mut options) = (tempfile::tempdir().unwrap(), "--no-audit".to_owned());
    for (index, (option, text)) in manifests.into_iter().enumerate() {
        let file = dir.path().join(format!("{index}.toml"));
        fs::write(&file, text).unwrap();
        options += &format!(" {option} {}", file.display());
    }
    Market::start(&options).await
}

/// The answer, and its receipt's id.
async fn buy(market: &Market, path: &str, request: &Value) -> (Value, String) {
    let response = market.send(path, request).await;
    assert!(response.status().is_success(), "{:?}", response.text().await);
    let id = receipt_id(&response);
    (response.json().await.unwrap(), id)
}

#[tokio::test]
async fn a_verdict_and_an_audit_are_sold_and_an_unfinished_graph_is_not() {
    let verdict = example("verdict.toml") + STREAMED;
    let market = market([("--harness", verdict), ("--harness", example("audit.toml"))]).await;
    for (question, verdict) in
        [("Is 97 prime?", "yes"), ("Is 91 prime?", "no"), ("Why?", "unclear")]
    {
        let (answer, _) = buy(&market, "/verdict", &json!({"question": question})).await;
        assert_eq!(answer, json!({"verdict": verdict}));
    }

    let (audit, _) = buy(&market, "/audit", &packages(100)).await;
    let verdicts = Vec::from_iter(audit["verdicts"].as_object().unwrap().values());
    assert_eq!(verdicts[..96], ["verified"; 96]);
    assert_eq!(verdicts[96..], ["missing", "unchecked", "contradicts", "fabricated"]);
    let claims = audit["claims"].to_string();
    assert!(claims.contains("SIM-") && !claims.contains("INVENTED"), "{claims}");

    assert_eq!(buy(&market, "/streamed", &json!("simulate bytes=4")).await.0, "This");
    for (path, request, status, cause) in [
        ("/verdict", json!({}), 400, "at node \"answer\": there is no field \"question\""),
        (
            "/streamed",
            json!("simulate events=3 cut_after=2"),
            422,
            "complete check failed at node \"answer\"",
        ),
        ("/streamed", json!("simulate bytes=200"), 422, "expression check failed at node \"out\""),
        ("/streamed", json!("simulate status=500"), 502, "its upstream answered with status 500"),
    ] {
        let (code, message) = error_of(market.send(path, &request).await).await;
        assert!(code == status && message.contains(cause), "{request}: {code} {message}");
    }
    assert_eq!(market.settle_and_reconcile().await.spent, 3 * 2_000 + 50_000 + 1_000);
}

#[tokio::test]
async fn no_fabricated_finding_reaches_the_second_sellers_model() {
    // Each seller also has a route with the gate open, to show what the gate keeps out.
    let with_open_route = |name| {
        let text = example(name);
        let route = text[text.find("[[routes]]").unwrap()..].replace("block", "annotate");
        text + &route.replace("\"/audit", "\"/open/audit").replace("\"/rem", "\"/open/rem")
    };
    let (outer, inner) = (with_open_route("remediation.toml"), with_open_route("audit.toml"));
    let market = market([("--harness", outer), ("--supplier", inner)]).await;

    let (open, _) = buy(&market, "/open/remediation", &packages(10)).await;
    assert_eq!(open["plan"].as_str().unwrap().matches("SIM-INVENTED").count(), 2, "{open}");
    let (gated, id) = buy(&market, "/remediation", &packages(100)).await;
    let (plan, findings) = (gated["plan"].as_str().unwrap(), gated["findings"].as_array().unwrap());
    assert!(!findings.is_empty() && !gated.to_string().contains("INVENTED"), "{gated}");
    assert_eq!(plan.matches("SIM-").count(), findings.len());
    assert_eq!(gated["not_verified"].as_array().unwrap().len(), 4);

    // The whole chain is in the one receipt, and is checked offline against the buyer's trust file.
    let receipt = market.receipt(&id).await;
    assert!(receipt["purchase"]["legs"]["audit/lookups[99].osv"].is_object());
    let file = market.dir().join("receipt.json");
    fs::write(&file, receipt.to_string()).unwrap();
    let trust = market.endpoints().trust.as_os_str();
    let output = earnest(["verify".as_ref(), file.as_os_str(), "--trust".as_ref(), trust]).await;
    assert!(output.status.success(), "{output:?}");
}

#[tokio::test]
async fn each_cheat_on_a_harness_is_caught_at_its_node() {
    for (cheat, check, node) in [
        ("skip-step", "graph", "lookups[0].osv"),
        ("tamper-transform", "output", "verdict"),
        ("fabricate-tool", "request", "lookups[0].osv"),
    ] {
        let output = earnest(["demo", "--json", "--cheat", cheat]).await;
        assert!(output.status.success(), "{output:?}");
        let status = printed(&output);
        assert_eq!(status["caught"], check, "{status}");
        assert!(status["detail"].as_str().unwrap().contains(&format!("node {node:?}")), "{status}");
        assert!(status["slashed"].as_u64() > Some(0), "{status}");
    }
}

#[tokio::test]
async fn check_draws_a_valid_manifest_and_names_the_line_of_an_invalid_one() {
    let output = earnest(["harness", "check", &format!("{EXAMPLES}/audit.toml")]).await;
    let chart = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && chart.starts_with("flowchart TD\n"), "{chart}");
    assert!(chart.contains("r0-report --> r0-checked"), "{chart}");

    let text = example("verdict.toml").replace("answer.text", "anser.text");
    let line = 1 + text.lines().position(|line| line.contains("anser")).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    let output = earnest(["harness", "check", file.path().to_str().unwrap()]).await;
    assert_eq!(output.status.code(), Some(1));
    let expected = format!("line {line}: word reads \"anser\", and nothing has that name\n");
    assert!(String::from_utf8_lossy(&output.stderr).ends_with(&expected), "{output:?}");
}
