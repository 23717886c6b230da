//! What is done with users' files: receipts, pools and tool logs.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, ensure};
use earnest_buyer::{Stage, Status};
use earnest_evidence::pool_file;
use earnest_sandbox::model::SIMULATED;
use serde_json::{Value, json};

use crate::{
    EARNEST, milliseconds, percentile, sandbox,
    target::{Target, request},
};

const RECEIPTS: usize = 500;

pub async fn verify() -> anyhow::Result<()> {
    let (sandbox, dir) = sandbox("--no-audit").await?;
    let (buyer, folder) = (Target::buyer(&sandbox)?, dir.path().join("receipts"));
    fs::create_dir(&folder)?;
    for n in 0..RECEIPTS {
        let receipt = buyer.receipt(&request(1 << 10, "bytes=2048", false)).await?;
        fs::write(folder.join(format!("{n}.json")), receipt)?;
    }
    let large = buyer.receipt(&request(8 << 20, "bytes=2048", false)).await?;
    fs::write(dir.path().join("large.json"), large)?;
    sandbox.stop().await;

    let verify = |what: &str, threads: &str| {
        let mut verify = earnest(dir.path(), &format!("verify {what} --trust trust.json"));
        time(verify.env("RAYON_NUM_THREADS", threads))
    };
    let single = (0..9).map(|n| verify(&format!("receipts/{n}.json"), "1"));
    let single = percentile(&mut single.collect::<Result<Vec<_>, _>>()?, 50);
    let (serial, parallel) = (verify("receipts", "1")?, verify("receipts", "0")?);
    println!("One small receipt, with the process's start: {single:.1} ms.");
    println!("One for a request of 8 MB: {:.0} ms.", verify("large.json", "1")?);
    println!(
        "A folder of {RECEIPTS}: {:.2} ms each on one core, and {:.1} times as fast on all.",
        serial / RECEIPTS as f64,
        serial / parallel
    );
    Ok(())
}

/// The wait includes the sandbox's start, the beacon's next round and the screen.
pub async fn pools() -> anyhow::Result<()> {
    println!(
        "| Items | Read JSON Lines | Read CSV | From start to a screened deal |\n|---|---|---|---|"
    );
    let dir = tempfile::tempdir()?;
    let (lines, table) = (dir.path().join("pool.jsonl"), dir.path().join("pool.csv"));
    for items in [1_000, 100_000] {
        let prompt = |n| format!("{} Which number comes after {n}?", "Some context. ".repeat(30));
        let line = |n: u32| {
            let request =
                json!({"model": SIMULATED, "messages": [{"role": "user", "content": prompt(n)}]});
            format!("{}\n", json!({"request": request, "answer": n + 1, "grader": "number"}))
        };
        let row = |n: u32| format!("{SIMULATED},{},{},number\n", prompt(n), n + 1);
        fs::write(&lines, (0..items).map(line).collect::<String>())?;
        let rows: String = (0..items).map(row).collect();
        fs::write(&table, format!("model,prompt,answer,grader\n{rows}"))?;
        let read = |file| {
            let started = Instant::now();
            pool_file::read(file).map(|_| milliseconds(started))
        };
        let (read_lines, read_table, started) = (read(&lines)?, read(&table)?, Instant::now());

        let (sandbox, _dir) = sandbox(&format!("--p0 0.7 --pool {}", lines.display())).await?;
        let screened = |status: &Status| status.deals.iter().any(|it| it.stage == Stage::Active);
        sandbox.client().wait_for(screened).await?;
        println!(
            "| {items} | {read_lines:.0} ms | {read_table:.0} ms | {:.1?} |",
            started.elapsed()
        );
        sandbox.stop().await;
    }
    Ok(())
}

/// The MCP server is `sed`, which turns each call into its own result.
pub fn gate() -> anyhow::Result<()> {
    println!(
        "| Calls | A call through the shim | The shim's restart | The gate |\n|---|---|---|---|"
    );
    for calls in [10, 20_000] {
        let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let shim = || earnest(dir.path(), "shim --log log --");
        let answer = r#"s|"method":"tools/call","params"|"result"|"#;
        let mut server = shim()
            .args(["sed", "-u", answer])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (mut input, output) =
            server.stdin.take().zip(server.stdout.take()).context("no pipes")?;
        let (mut output, mut claims, mut times) =
            (BufReader::new(output).lines(), Vec::new(), Vec::new());
        for id in 0..calls {
            let (subject, result) = (format!("package-{id}"), "No known flaws. ".repeat(20));
            let content = [json!({"type": "text", "text": result})];
            let params =
                json!({"name": "look_up", "arguments": {"name": subject}, "content": content});
            let call =
                json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
            let started = Instant::now();
            input.write_all(format!("{call}\n").as_bytes())?;
            let answer: Value = serde_json::from_str(&output.next().context("no answer")??)?;
            times.push(milliseconds(started));
            let call = &answer["result"]["_meta"]["earnest/call-id"];
            claims.push(json!({"subject": subject, "call": call, "result": result}));
        }
        drop(input);
        server.wait()?;

        fs::write(dir.path().join("report"), json!({"claims": claims}).to_string())?;
        let (call, restart) = (percentile(&mut times, 50), time(shim().arg("true"))?);
        let gate = time(&mut earnest(dir.path(), "gate report --log log"))?;
        println!("| {calls} | {call:.2} ms | {restart:.0} ms | {gate:.0} ms |");
    }
    Ok(())
}

fn earnest(dir: &Path, arguments: &str) -> Command {
    let mut command = Command::new(EARNEST);
    command.args(arguments.split(' ')).current_dir(dir).stdin(Stdio::null()).stdout(Stdio::null());
    command
}

fn time(command: &mut Command) -> anyhow::Result<f64> {
    let started = Instant::now();
    ensure!(command.status()?.success(), "{command:?} failed");
    Ok(milliseconds(started))
}
