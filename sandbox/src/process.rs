//! The notary, the proxy and the buyer as child processes.

use std::{
    fmt,
    fs::{self, File},
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, bail};
use tokio::{
    net::TcpStream,
    process::{Child, Command},
};

/// How long a process has to start listening, and to finish its work when it is told to stop.
const START: Duration = Duration::from_secs(60);
const STOP: Duration = Duration::from_secs(8);

/// One of the three processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// `earnest notary`
    Notary,
    /// `earnest proxy`
    Proxy,
    /// `earnest buyer`
    Buyer,
}

impl Role {
    /// All three, in the order that they start.
    pub const ALL: [Self; 3] = [Self::Notary, Self::Proxy, Self::Buyer];

    /// The name of its settings' file in the sandbox's folder.
    pub fn config_file(self) -> String {
        format!("{self}.toml")
    }

    /// The name of its key's file.
    pub fn key_file(self) -> String {
        format!("{self}.key")
    }

    /// The name of its log.
    pub fn log_file(self) -> String {
        format!("{self}.log")
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Notary => "notary",
            Self::Proxy => "proxy",
            Self::Buyer => "buyer",
        })
    }
}

/// A process that can be started and stopped any number of times.
pub(crate) struct Process {
    command: Command,
    role: Role,
    address: SocketAddr,
    log: PathBuf,
    child: Option<Child>,
}

impl Process {
    /// Each process is given its own `secrets` and no other's.
    pub(crate) fn new(
        program: &Path,
        dir: &Path,
        role: Role,
        address: SocketAddr,
        secrets: Vec<(String, String)>,
    ) -> Self {
        let mut command = Command::new(program);
        command
            .args([&role.to_string(), "--config", &role.config_file(), "--until-stdin-closes"])
            .current_dir(dir)
            .env_remove("UPSTREAM_API_KEY")
            .envs(secrets)
            // In its own process group, so that Ctrl-C reaches only the sandbox, which stops each
            // process in order.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .kill_on_drop(true);
        Self { command, role, address, log: dir.join(role.log_file()), child: None }
    }

    /// Starts it, and waits until it listens. If it fails, the error has the end of its log.
    pub(crate) async fn start(&mut self) -> anyhow::Result<()> {
        let (role, address) = (self.role, self.address);
        // After a kill, the last sandbox's processes take a moment to see that it has gone.
        let vacated = async {
            while TcpStream::connect(address).await.is_ok() {
                pause().await
            }
        };
        tokio::time::timeout(STOP, vacated)
            .await
            .ok()
            .with_context(|| format!("{address} is in use, so the {role} cannot start"))?;

        let log = File::options().append(true).create(true).open(&self.log)?;
        let logged = log.metadata()?.len() as usize;
        let child = self.child.insert(
            self.command.stderr(log).spawn().with_context(|| format!("cannot start the {role}"))?,
        );
        let listening = async {
            while child.try_wait()?.is_none() {
                if TcpStream::connect(address).await.is_ok() {
                    return Ok(());
                }
                pause().await;
            }
            let log = fs::read(&self.log)?;
            bail!("the {role} did not start: {}", String::from_utf8_lossy(&log[logged..]).trim())
        };
        tokio::time::timeout(START, listening)
            .await
            .with_context(|| format!("the {role} is not listening"))?
    }

    /// Lets it finish its work, and kills it if that takes too long.
    pub(crate) async fn stop(&mut self) {
        if let Some(child) = &mut self.child {
            drop(child.stdin.take());
            let _ = tokio::time::timeout(STOP, child.wait()).await;
        }
        self.kill().await;
    }

    pub(crate) async fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill().await;
        }
    }

    pub(crate) fn id(&self) -> Option<u32> {
        self.child.as_ref()?.id()
    }
}

async fn pause() {
    tokio::time::sleep(Duration::from_millis(10)).await;
}
