//! Real servers, each in front of or running `tests/servers/upstream.mjs`.

use std::{fs, path::Path, process::Stdio, time::Duration};

use tempfile::TempDir;
use tokio::{
    net::TcpStream,
    process::{Child, Command},
};

use super::{KEY, Rig, pki::Pki, reserve};

#[derive(Clone, Copy, Debug)]
pub enum Program {
    /// With these directives added to its server block.
    Nginx(&'static str),
    HaProxy,
    Caddy,
    Node,
    Bun,
}

/// A running server, which ends when this is dropped.
pub struct Running {
    pub port: u16,
    children: Vec<Child>,
    folder: TempDir,
}

impl Program {
    pub async fn rig(self, pki: Pki) -> (Rig, Running) {
        let running = self.start(&pki).await;
        (Rig::new(pki, running.port).await, running)
    }

    pub async fn start(self, pki: &Pki) -> Running {
        println!("starting {self:?}");
        let (_reserved, port) = reserve();
        let mut running = Running { port, children: Vec::new(), folder: TempDir::new().unwrap() };
        running.write("chain.pem", &pki.chain_pem);
        running.write("key.pem", &pki.key_pem);
        running.write("both.pem", &format!("{}{}", pki.chain_pem, pki.key_pem));
        running.write("upstream.mjs", include_str!("../../servers/upstream.mjs"));

        let direct = format!("upstream.mjs {port} chain.pem key.pem");
        let (program, arguments, config) = match self {
            Self::Nginx(extra) => {
                let config = include_str!("../../servers/nginx.conf").replace("@EXTRA@", extra);
                ("nginx", "-p . -e stderr -c config", Some(config))
            }
            Self::HaProxy => {
                ("haproxy", "-f config", Some(include_str!("../../servers/haproxy.cfg").into()))
            }
            Self::Caddy => (
                "caddy",
                "run --adapter caddyfile --config config",
                Some(include_str!("../../servers/Caddyfile").into()),
            ),
            Self::Node => ("node", direct.as_str(), None),
            Self::Bun => ("bun", direct.as_str(), None),
        };
        if let Some(config) = config {
            let (_reserved, backend) = reserve();
            running.run("node", &format!("upstream.mjs {backend}"), backend).await;
            running.write(
                "config",
                &config
                    .replace("@PORT@", &port.to_string())
                    .replace("@BACKEND@", &backend.to_string()),
            );
        }
        running.run(program, arguments, port).await;
        running
    }
}

impl Running {
    fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    /// Starts a program, and waits until it listens.
    async fn run(&mut self, program: &str, arguments: &str, port: u16) {
        let folder = self.folder.path();
        let tools = Path::new(env!("CARGO_MANIFEST_DIR")).join("../.tools/bin");
        let log = folder.join(format!("{program}.log"));
        let mut child =
            Command::new(if program == "node" { program.into() } else { tools.join(program) })
                .args(arguments.split(' '))
                .current_dir(folder)
                .envs([("XDG_CONFIG_HOME", folder), ("XDG_DATA_HOME", folder)])
                .envs([("KEY", KEY), ("DO_NOT_TRACK", "1")])
                .stdout(Stdio::null())
                .stderr(fs::File::create(&log).unwrap())
                .kill_on_drop(true)
                .spawn()
                .unwrap_or_else(|error| {
                    panic!("cannot run {program} ({error}); run scripts/tools/servers.sh")
                });
        while TcpStream::connect(("127.0.0.1", port)).await.is_err() {
            assert!(
                child.try_wait().unwrap().is_none(),
                "{program} exited: {}",
                fs::read_to_string(&log).unwrap()
            );
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        self.children.push(child);
    }
}
