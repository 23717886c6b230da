//! `earnest shim` between the official MCP client and a real server, and `earnest gate` on its log.

use std::{fs, path::Path, process::Output};

use serde_json::{Value, json};
use tokio::process::Command;

use crate::{
    shell::Shell,
    support::{EARNEST, earnest, printed},
};

/// Reads files through the shim, and returns each result.
async fn read_files(dir: &Path, log: &str, paths: &[&str]) -> Vec<Value> {
    let call = |path| json!({"name": "read_text_file", "arguments": {"path": path}});
    let output = Command::new("mcp-node")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/mcp_client.cjs"))
        .arg(paths.iter().map(call).collect::<Value>().to_string())
        .args([EARNEST, "shim", "--log", log, "--", "mcp-server-filesystem"])
        .arg(dir)
        .kill_on_drop(true)
        .output();
    let output = output.await.expect("mcp-node is missing: run scripts/tools/mcp.sh");
    serde_json::from_value(printed(&output)).unwrap()
}

async fn gate(log: &str, report: &str, options: &[&str]) -> Output {
    let file = format!("{log}.report");
    fs::write(&file, report).unwrap();
    earnest(["gate", &file, "--log", log].iter().chain(options)).await
}

#[tokio::test]
async fn an_agents_report_is_held_against_its_real_tool_calls() {
    let dir = tempfile::tempdir().unwrap();
    let [ini, iniconfig, gone, skipped, log, subjects] =
        &["ini", "iniconfig", "gone", "skipped", "calls.jsonl", "subjects"]
            .map(|name| dir.path().join(name).display().to_string());
    fs::write(ini, r#"{"version": "1.3.8"}"#).unwrap();
    fs::write(iniconfig, "two").unwrap();

    // Two shims at once share the log and its key.
    let (first, second) = ([&**ini, gone], [&**iniconfig]);
    let (first, second) =
        tokio::join!(read_files(dir.path(), log, &first), read_files(dir.path(), log, &second));
    let [ini_call, gone_call, iniconfig_call] = [&first[0], &first[1], &second[0]].map(|result| {
        let id = result["_meta"]["earnest/call-id"].as_str().unwrap();
        assert_eq!(result["content"][1]["text"], format!("call id: {id}"));
        id
    });
    assert_eq!(
        (&second[0]["content"][0]["text"], &first[1]["isError"]),
        (&json!("two"), &json!(true))
    );

    let claim = |subject, call, result| json!({"subject": subject, "call": call, "result": result});
    let claims = [
        claim(ini, ini_call, json!({"version": "1.3.8"})),
        claim(iniconfig, iniconfig_call, json!("two")),
        claim(gone, gone_call, Value::Null),
    ];
    let honest = json!({"claims": claims, "unchecked": [skipped]}).to_string();
    fs::write(subjects, [&**ini, iniconfig, gone, skipped, "forgotten"].join("\n")).unwrap();
    let output = gate(log, &honest, &["--subjects", subjects]).await;
    let verdicts = json!({
        ini: "verified", iniconfig: "verified", gone: "tool_error", skipped: "unchecked", "forgotten": "missing",
    });
    assert_eq!((output.status.code(), &printed(&output)["verdicts"]), (Some(0), &verdicts));

    for (call, result, verdict) in [
        ("call_0000000000000000", "two", "fabricated"),
        (iniconfig_call, "two", "fabricated"),
        (ini_call, "two", "contradicts"),
    ] {
        let report = json!({"claims": [claim(ini, call, json!(result))]}).to_string();
        let output = gate(log, &report, &[]).await;
        assert_eq!(output.status.code(), Some(1));
        let passed = printed(&output);
        assert_eq!((&passed["verdicts"][ini], &passed["claims"]), (&json!(verdict), &json!([])));
    }

    let cut = gate(log, &honest[..honest.len() - 1], &[]).await;
    assert_eq!((cut.status.code(), &printed(&cut)["claims"]), (Some(1), &json!([])));
    fs::write(log, fs::read_to_string(log).unwrap().replace("1.3.8", "1.3.9")).unwrap();
    let edited = gate(log, &honest.replace("1.3.8", "1.3.9"), &[]).await;
    assert_eq!((edited.status.code(), &*edited.stdout), (Some(1), &[][..]));
    assert!(String::from_utf8_lossy(&edited.stderr).contains("is not signed by the shim's key"));
}

#[tokio::test]
async fn the_shim_exits_as_its_server_does_and_spares_a_file_that_is_not_a_log() {
    let dir = tempfile::tempdir().unwrap();
    let log = dir.path().join("log").display().to_string();
    let shim = || earnest(["shim", "--log", &log, "--", "sh", "-c", "echo not json; exit 7"]);
    let output = shim().await;
    assert_eq!((output.status.code(), &*output.stdout), (Some(7), &b"not json\n"[..]));

    fs::write(&log, r#"{"format":"earnest/tool-receipt/1","prev"#).unwrap();
    assert_eq!(shim().await.status.code(), Some(7));
    assert_eq!(fs::read_to_string(&log).unwrap(), "");
    fs::write(&log, "my notes").unwrap();
    assert_eq!(shim().await.status.code(), Some(2));
    assert_eq!(fs::read_to_string(&log).unwrap(), "my notes");
}

#[tokio::test]
async fn a_result_that_asks_for_input_is_neither_stamped_nor_logged() {
    let call = |id| json!({"id": id, "method": "tools/call", "params": {"name": "deploy"}});
    let asks = r#"{"id": 1, "result": {"resultType": "input_required", "requestState": "a"}}"#;
    let answers = json!({"id": 2, "result": {"resultType": "complete", "content": []}});
    let mut shell = Shell::new();
    let server = format!("read -r _; echo '{asks}'; read -r _; echo '{answers}'");
    fs::write(shell.dir.join("server"), server).unwrap();
    fs::write(shell.dir.join("calls"), format!("{}\n{}\n", call(1), call(2))).unwrap();

    let said = shell.succeed("earnest shim --log log -- bash server <calls").await;
    let (first, second) = said.split_once('\n').unwrap();
    assert_eq!(first, asks);
    assert!(second.contains("call id: "), "{second}");
    assert_eq!(shell.read("log").lines().count(), 1);
}
