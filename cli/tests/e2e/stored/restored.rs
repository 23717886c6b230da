//! A sandbox that carries on from stored books, keys and chain, on new ports.

use std::{fs, path::Path};

use earnest_sandbox::{Options, Role, Sandbox};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    process::Command,
    task::JoinSet,
};

use super::{copy_of, read_json, stored};
use crate::{
    money::rig::{Postgres, free_address, until},
    support::{EARNEST, QUICK_AUDIT, printed},
};

/// Its chain, beacon and provider run. Its three processes wait to be started.
pub struct Restored {
    pub sandbox: Sandbox,
    /// The stored folder.
    folder: String,
    relay: JoinSet<()>,
    _postgres: Option<Postgres>,
    _dir: TempDir,
}

impl Restored {
    /// Restores `books/NAME`.
    pub async fn from(name: &str) -> Self {
        let folder = format!("books/{name}");
        let dir = copy_of(&folder);
        let (here, there) = (|file| dir.path().join(file), |file| stored(&folder).join(file));

        // A sandbox starts its processes, which must not act on the books before the test has.
        let books = ["buyer.sqlite", "proxy.sqlite"];
        remove_books(dir.path());
        move_to_new_ports(&here("setup.json"));
        let options = Options::parse(QUICK_AUDIT.split_whitespace()).unwrap();
        let mut sandbox = Sandbox::start(Path::new(EARNEST), dir.path(), &options).await.unwrap();
        for role in Role::ALL {
            sandbox.kill(role).await;
        }
        remove_books(dir.path());
        for file in books.into_iter().chain(["buyer.key", "proxy.key", "notary.key"]) {
            if there(file).exists() {
                fs::write(here(file), fs::read(there(file)).unwrap()).unwrap();
            }
        }
        update_trust(&there("trust.json"), &here("trust.json"));

        let dump = there("proxy.sql");
        let postgres = if dump.exists() { Some(postgres_from(&dump).await) } else { None };
        let url = postgres.as_ref().map(|postgres| postgres.url.clone());
        let restored =
            Self { sandbox, folder, relay: JoinSet::new(), _postgres: postgres, _dir: dir };
        if let Some(url) = url {
            restored.configure(Role::Proxy, |settings| settings["books"] = url.into());
        }
        restored
    }

    pub async fn start(&mut self, role: Role) {
        self.sandbox.revive(role).await.unwrap();
    }

    /// Has the notary answer at its old address too, where the old deals' signed manifest sends the
    /// seller for a ruling. Another run of the same test may hold that port for a while.
    pub async fn keep_notarys_old_address(&mut self) {
        let [old, new] = [&stored(&self.folder), &self.sandbox.dir().to_owned()]
            .map(|dir| read_json(dir.join("setup.json"))["notary"].as_str().unwrap().to_owned());
        let bind = async || TcpListener::bind(&old).await.ok();
        let listener = until("the notary's old port is free", bind).await;
        self.relay.spawn(async move {
            while let Ok((mut caller, _)) = listener.accept().await {
                if let Ok(mut notary) = TcpStream::connect(&new).await {
                    tokio::spawn(async move { copy_bidirectional(&mut caller, &mut notary).await });
                }
            }
        });
    }

    /// Changes a process's settings, for its next start.
    pub fn configure(&self, role: Role, change: impl FnOnce(&mut toml::Table)) {
        let file = self.sandbox.dir().join(role.config_file());
        let mut settings = fs::read_to_string(&file).unwrap().parse().unwrap();
        change(&mut settings);
        fs::write(file, settings.to_string()).unwrap();
    }

    /// What the release said of these books, in `said/NAME.json`.
    pub fn said(&self, name: &str) -> Value {
        read_json(stored(&self.folder).join(format!("said/{name}.json")))
    }

    /// What a command prints with `--json`. It must succeed.
    pub async fn run(&self, arguments: &str) -> Value {
        let mut command = Command::new(EARNEST);
        command.args(arguments.split(' ')).arg("--json").current_dir(self.sandbox.dir());
        let output = command.output().await.unwrap();
        assert!(output.status.success(), "{arguments}: {output:?}");
        printed(&output)
    }

    /// What the buyer serves at a path.
    pub async fn get(&self, path: &str) -> Value {
        let response = self.sandbox.client().get(path).send().await.unwrap();
        assert_eq!(response.status(), 200, "{path}: {:?}", response.text().await);
        response.json().await.unwrap()
    }

    /// The verdict on a receipt or a bundle, which must be valid.
    pub async fn verify(&self, file: &Value) -> Value {
        fs::write(self.sandbox.dir().join("checked.json"), file.to_string()).unwrap();
        self.run("verify checked.json --trust trust.json").await
    }
}

impl Drop for Restored {
    fn drop(&mut self) {
        for role in Role::ALL.into_iter().filter(|_| std::thread::panicking()) {
            let log = fs::read_to_string(self.sandbox.dir().join(role.log_file()));
            eprintln!("--- {role}\n{}", log.unwrap_or_default());
        }
    }
}

fn remove_books(dir: &Path) {
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        if entry.file_name().to_string_lossy().contains(".sqlite") {
            fs::remove_file(entry.path()).unwrap();
        }
    }
}

fn move_to_new_ports(file: &Path) {
    let (mut setup, mut taken) = (read_json(file), Vec::new());
    for service in ["chain", "beacon", "provider", "notary", "proxy", "buyer"] {
        let address = std::iter::repeat_with(free_address).find(|it| !taken.contains(it)).unwrap();
        taken.push(address);
        setup[service] = json!(address);
    }
    fs::write(file, setup.to_string()).unwrap();
}

/// Replaces the sandbox's `new` trust file with the `old` one, as its owner would have kept it up:
/// with the notary's and the provider's new addresses, and with the notary's term renewed.
fn update_trust(old: &Path, new: &Path) {
    let (mut trust, moved) = (read_json(old), read_json(new));
    trust["notaries"][0]["address"] = moved["notaries"][0]["address"].clone();
    trust["notaries"][0]["not_after"] = json!(1_u64 << 40);
    trust["upstreams"].as_array_mut().unwrap().push(moved["upstreams"][0].clone());
    fs::write(new, trust.to_string()).unwrap();
}

async fn postgres_from(dump: &Path) -> Postgres {
    let postgres = Postgres::start().await;
    let mut psql = Command::new("psql");
    psql.args(["--no-psqlrc", "--set=ON_ERROR_STOP=1", &postgres.url, "--file"]).arg(dump);
    let output = psql.output().await.expect("psql is not on PATH: run scripts/tools/postgres.sh");
    assert!(output.status.success(), "{output:?}");
    postgres
}
