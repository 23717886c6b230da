//! LiteLLM's proxy, with two workers, in front of the same upstream.

use std::{net::TcpListener, process::Stdio, time::Duration};

use anyhow::{Context, ensure};
use earnest_sandbox::{Sandbox, model::SIMULATED};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;
use tokio::process::{Child, Command};

use crate::target::{Target, request};

/// These keep it from fetching anything as it starts.
const LOCAL_SETTINGS: [&str; 5] = [
    "LITELLM_LOCAL_MODEL_COST_MAP",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS",
    "LITELLM_LOCAL_BLOG_POSTS",
    "LITELLM_LOCAL_POLICY_TEMPLATES",
];

pub struct LiteLlm {
    pub target: Target,
    process: Child,
}

impl LiteLlm {
    pub async fn start(sandbox: &Sandbox) -> anyhow::Result<Self> {
        let (upstream, key) =
            (Target::direct(sandbox)?, format!("sk-{}", sandbox.endpoints().api_key));
        let model = json!({"model": format!("openai/{SIMULATED}"), "api_base": format!("{}/v1", upstream.base), "api_key": upstream.key});
        let config = json!({
            "model_list": [{"model_name": SIMULATED, "litellm_params": model}],
            "litellm_settings": {"telemetry": false},
            "general_settings": {"master_key": key},
        });
        let file = sandbox.dir().join("litellm.yaml");
        std::fs::write(&file, config.to_string())?;

        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
        let process = Command::new("litellm")
            .args(["--host", "127.0.0.1", "--port", &port, "--num_workers", "2", "--config"])
            .arg(file)
            .envs(LOCAL_SETTINGS.map(|name| (name, "True")))
            .env("LITELLM_LOG", "ERROR")
            .env(
                "SSL_CERT_FILE",
                sandbox.provider().context("the sandbox has no provider")?.ca_path(),
            )
            .process_group(0)
            .stdout(Stdio::null())
            .stderr(std::fs::File::create(sandbox.dir().join("litellm.log"))?)
            .spawn()
            .context("litellm must be on PATH: scripts/bench installs it")?;
        let mut started =
            Self { target: Target::new(format!("http://127.0.0.1:{port}"), key, "")?, process };

        for _ in 0..240 {
            if started.target.time(&request(0, "bytes=1", false)).await.is_ok() {
                return Ok(started);
            }
            ensure!(
                started.process.try_wait()?.is_none(),
                "{}",
                std::fs::read_to_string(sandbox.dir().join("litellm.log"))?
            );
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        started.target.time(&request(0, "bytes=1", false)).await.map(|_| started)
    }
}

impl Drop for LiteLlm {
    fn drop(&mut self) {
        if let Some(group) = self.process.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}
