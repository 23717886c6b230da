//! The README's walk through the sandbox, run as it is written.

use std::path::Path;

use tokio::process::Command;

use crate::support::EARNEST;

#[tokio::test]
async fn the_readmes_commands_end_in_a_valid_receipt() {
    let readme =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../README.md")).unwrap();
    let mut blocks = readme.split("```sh\n").filter_map(|rest| Some(rest.split_once("```")?.0));
    let walk = blocks.find(|block| block.starts_with("earnest sandbox")).unwrap();

    let dir = tempfile::tempdir().unwrap();
    let path = format!(
        "{}:{}",
        Path::new(EARNEST).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let script = format!("trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n{walk}");
    let mut shell = Command::new("bash");
    let output = shell
        .args(["-ec", &script])
        .env("PATH", path)
        .current_dir(dir.path())
        .output()
        .await
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("chat.completion") && printed.contains("\nvalid: "), "{output:?}");
}
