//! The shapes of real coding agents' requests, which `scripts/coding-agents` records.

use std::{collections::BTreeSet, fs};

use earnest_llm::{Api, Ask};
use serde_json::Value;

/// All that a manifest would have to allow or price for one agent.
fn needs(agent: &str) -> Vec<String> {
    let file = format!("{}/tests/agents/{agent}.jsonl", env!("CARGO_MANIFEST_DIR"));
    let mut needs = BTreeSet::new();
    for line in fs::read_to_string(file).unwrap().lines() {
        let request: Value = serde_json::from_str(line).unwrap();
        let api = Api::for_errors_at(request["path"].as_str().unwrap());
        let ask = Ask::read(api, request["body"].to_string().as_bytes()).unwrap();
        needs.extend(ask.features.into_iter().chain(ask.hosted_tools.into_keys()));
        needs.extend(ask.modes.into_values().chain(ask.stored));
    }
    needs.into_iter().collect()
}

#[test]
fn an_agent_needs_nothing_of_a_manifest_but_what_the_provider_bills_apart() {
    for agent in ["claude-code", "claude-code-terminal", "codex", "codex-terminal", "agents-sdk"] {
        assert_eq!(needs(agent), [""; 0], "{agent}");
    }
    assert_eq!(needs("codex-web-search"), ["web_search"]);
    assert_eq!(needs("opencode"), ["flex"]);
}
