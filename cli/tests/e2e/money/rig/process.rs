//! Servers that a test starts beside the sandbox's own.

use std::{
    fs::{self, File},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    process::{Child, Command, Stdio},
};

use earnest_sandbox::Role;
use rustix::process::{Pid, Resource, Rlimit, Signal, geteuid, getrlimit, kill_process, prlimit};
use serde_json::Value;
use tempfile::TempDir;

use super::until;
use crate::support::{EARNEST, Market};

/// A child that is killed when dropped.
pub struct Process {
    child: Child,
    stop: Signal,
}

/// A new PostgreSQL cluster on loopback.
pub struct Postgres {
    pub url: String,
    _server: Process,
    _dir: TempDir,
}

/// A port below those of sandboxes and of outgoing connections.
pub fn free_address() -> SocketAddr {
    let bind = || TcpListener::bind((Ipv4Addr::LOCALHOST, rand::random_range(10_000..15_000)));
    std::iter::repeat_with(bind).take(1000).flatten().next().unwrap().local_addr().unwrap()
}

impl Process {
    /// Starts `command`, and waits until it listens on `address`.
    pub async fn start(command: &mut Command, address: SocketAddr) -> Self {
        let name = command.get_program().display().to_string();
        let child = command.stdout(Stdio::null()).spawn();
        let child = child.unwrap_or_else(|error| panic!("{name}: {error}; see scripts/tools"));
        let mut process = Self { child, stop: Signal::KILL };
        until("the process listens", async || {
            assert_eq!(process.child.try_wait().unwrap(), None, "{name} has ended");
            TcpStream::connect(address).ok()
        })
        .await;
        process
    }

    /// One more buyer or proxy in the sandbox's folder, from the settings in the file `config`.
    pub async fn earnest(market: &Market, role: Role, config: &str) -> Self {
        let setup: Value = serde_json::from_str(&market.read_file("setup.json")).unwrap();
        let secret = |name: &str| setup[name].as_str().unwrap();
        let settings: toml::Table = market.read_file(config).parse().unwrap();
        let log = File::options().append(true).open(market.dir().join(role.log_file())).unwrap();
        // With this signal ignored, a write past the file size limit fails as on a full disk.
        let mut command = Command::new("sh");
        command
            .args(["-c", r#"trap '' XFSZ; exec "$@""#, "sh", EARNEST])
            .args([&role.to_string(), "--config", config, "--until-stdin-closes"])
            .env("EARNEST_API_KEY", secret("api_key"))
            .env("EARNEST_NOTARY_TOKEN", secret("notary_token"))
            .env("EARNEST_UPSTREAM_KEY_BEARER", secret("provider_key"))
            .env("EARNEST_UPSTREAM_KEY_ANTHROPIC", secret("provider_key"))
            .current_dir(market.dir())
            .stdin(Stdio::piped())
            .stderr(log);
        Self::start(&mut command, settings["listen"].as_str().unwrap().parse().unwrap()).await
    }

    /// Simulates a full disk, on which every write to a file fails, the log included. Or ends that.
    pub fn fill_disk(&self, full: bool) {
        let usual = getrlimit(Resource::Fsize);
        let limit = if full { Rlimit { current: Some(0), ..usual } } else { usual };
        prlimit(Some(Pid::from_child(&self.child)), Resource::Fsize, limit).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = kill_process(Pid::from_child(&self.child), self.stop);
            let _ = self.child.wait();
        }
    }
}

impl Postgres {
    pub async fn start() -> Self {
        let (dir, address) = (tempfile::tempdir().unwrap(), free_address());
        let command = |program: &str| {
            // PostgreSQL refuses to run as root. In a user namespace it has another id, and can still read the checkout.
            let mut command = Command::new(if geteuid().is_root() { "unshare" } else { program });
            if geteuid().is_root() {
                command.args(["--user", "--map-user=65534", "--map-group=65534", program]);
            }
            command.current_dir(dir.path()).args(["-D", "data"]);
            command
        };
        let mut init = command("initdb");
        init.args(["--username=earnest", "--auth=trust", "--no-sync", "--no-locale"]);
        let made = tokio::process::Command::from(init).output().await;
        let made = made.expect("initdb is not on PATH: run scripts/tools/postgres.sh");
        assert!(made.status.success(), "{made:?}");

        let log = dir.path().join("log");
        let mut serve = command("postgres");
        serve.args(["-h", "127.0.0.1", "-k", "", "-p", &address.port().to_string()]);
        let mut server = Process::start(serve.stderr(File::create(&log).unwrap()), address).await;
        // This takes its backends and its shared memory with it.
        server.stop = Signal::QUIT;
        until("PostgreSQL is ready", async || {
            fs::read_to_string(&log).unwrap().contains("ready to accept connections").then_some(())
        })
        .await;
        Self { url: format!("postgres://earnest@{address}/postgres"), _server: server, _dir: dir }
    }
}
