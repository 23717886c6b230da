//! The demo's cheats on a harness: each is played on one of the examples.

use std::path::Path;

use anyhow::ensure;
use earnest_sandbox::{Cheat, Options, Sandbox};
use serde_json::{Value, json};

use super::story::Story;

const VERDICT: &str = include_str!("verdict.toml");
const AUDIT: &str = include_str!("audit.toml");

/// A sandbox that sells the examples.
pub fn options(cheat: Cheat, dir: &Path) -> anyhow::Result<Options> {
    let mut options = Options { cheat: Some(cheat), ..Options::parse(["--no-audit"])? };
    for (name, manifest) in [("verdict.toml", VERDICT), ("audit.toml", AUDIT)] {
        std::fs::write(dir.join(name), manifest)?;
        options.harness.push(dir.join(name));
    }
    Ok(options)
}

/// Buys once from the seller while it is honest, and once when it cheats.
pub async fn buy(sandbox: &Sandbox, cheat: Cheat, story: &Story) -> anyhow::Result<()> {
    let package = |n| json!({"name": format!("sample-{n:03}"), "version": "1.0.0"});
    let (path, request) = match cheat {
        Cheat::TamperTransform => ("/verdict", json!({"question": "Is 97 prime?"})),
        _ => {
            let packages: Value = (1..=12).map(package).collect();
            ("/audit", json!({"ecosystem": "npm", "packages": packages}))
        }
    };
    let ask = || sandbox.client().post(path).json(&request).send();

    sandbox.hold_cheat(true);
    story.harness_answer(path, &ask().await?.error_for_status()?.json().await?);
    sandbox.hold_cheat(false);
    story.cheat_begins();
    ensure!(!ask().await?.status().is_success(), "the forged answer reached the agent");
    Ok(())
}
