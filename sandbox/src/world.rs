//! Starting and stopping the whole sandbox.

use std::{
    collections::HashMap,
    fs::{self, File},
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use earnest_buyer::Status;
use earnest_escrow::{Escrow, Params};
use earnest_evidence::{beacon, item::Item, pool_file};
use earnest_harness::{Address, Signer, manifest::Origin};
use earnest_proxy::Proxy;
use serde::{Deserialize, Serialize};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::sync::CancellationToken;

use crate::{
    Client, Options, Role,
    beacon::Beacon,
    chain::{Anvil, Chain, PATH_USD, provision},
    cheat::{Forger, Trigger},
    files::{Layout, MANIFEST, TRUST, Upstream, http, write_private},
    process::Process,
    provider::{self, Model, Provider},
    setup::Setup,
};

const ENDPOINTS: &str = "sandbox.json";

/// The play money that each side starts with, and that the seller bonds besides: a million dollars.
const FUNDS: u64 = 1_000_000_000_000;

/// A running sandbox. Dropping it kills its processes.
pub struct Sandbox {
    dir: PathBuf,
    endpoints: Endpoints,
    client: Client,
    escrow: Escrow,
    buyer: Address,
    provider: Option<Provider>,
    trigger: Trigger,
    processes: HashMap<Role, Process>,
    /// The chain, the beacon, the provider, and a seller that forges.
    _services: JoinSet<()>,
    anvil: Option<Anvil>,
    _lock: File,
}

/// How to reach a sandbox. This is its `sandbox.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Endpoints {
    /// The buyer's URL.
    pub buyer: String,
    /// The proxy's URL.
    pub proxy: String,
    /// The key that the buyer asks of an agent.
    pub api_key: String,
    /// The trust file's absolute path.
    pub trust: PathBuf,
    /// A model that is on sale.
    pub model: String,
    /// The chain's JSON-RPC URL.
    pub rpc: String,
    /// The beacon's URL.
    pub drand: String,
}

/// Where the money is on chain, in millionths of a dollar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Balances {
    /// In the buyer's account, or its to withdraw.
    pub buyer: u64,
    /// In the seller's account, or its to withdraw.
    pub seller: u64,
    /// The seller's bond.
    pub bond: u64,
}

impl Balances {
    /// What these become, by a buyer's books, once all its deals are settled. Gas is left out.
    pub fn after(self, status: &Status) -> Self {
        let paid = status.spent - status.refunded;
        Self {
            buyer: self.buyer + status.slashed - paid,
            seller: self.seller + paid,
            bond: self.bond - status.slashed,
        }
    }
}

impl Sandbox {
    /// Starts everything in `dir`, where an earlier sandbox may have run. `program` is `earnest`.
    pub async fn start(program: &Path, dir: &Path, options: &Options) -> anyhow::Result<Self> {
        let skims = options.cheat.is_some_and(|cheat| cheat.is_skimming());
        ensure!(
            !skims || options.upstream.is_none(),
            "only the sandbox's own provider can be made to skim"
        );
        let pool = options
            .pool
            .as_ref()
            .map(|file| pool_file::read(file).with_context(|| file.display().to_string()));
        let pool = pool.transpose()?.unwrap_or_default();
        let (dir, lock) =
            claim(dir).with_context(|| format!("cannot use the folder {}", dir.display()))?;
        let mut setup = Setup::load_or_create(&dir)?;
        let client = Client::new(http(setup.buyer)?.as_str(), &setup.api_key)?;
        let trigger = Trigger::new(client.clone());

        let mut services = JoinSet::new();
        let beacon = Beacon::open(&dir)?;
        let drand = beacon.chain().clone();
        services.spawn(report("the beacon", beacon.serve(listen(setup.beacon).await?)));
        let anvil = if options.anvil {
            ensure!(
                setup.escrow.is_none(),
                "--anvil needs a new folder, since its chain is not kept"
            );
            Some(Anvil::start(setup.chain.port()).await?)
        } else {
            services
                .spawn(report("the chain", Chain::open(&dir)?.serve(listen(setup.chain).await?)));
            None
        };
        let escrow = escrow(&dir, &mut setup, anvil.as_ref(), &drand, options).await?;
        let (upstream, provider) = match &options.upstream {
            Some(origin) => {
                (Upstream::outside(origin, options.upstream_ca.as_deref()).await?, None)
            }
            None => {
                let (upstream, provider) = provider(&dir, &setup, options, &pool, &trigger)?;
                services.spawn(provider.clone().serve(listen(setup.provider).await?));
                (upstream, Some(provider))
            }
        };

        let layout = Layout {
            dir: &dir,
            options,
            setup: &setup,
            upstream: &upstream,
            domain: escrow.domain(),
            beacon: &drand,
            pool: &pool,
        };
        layout.write()?;
        let mut processes = HashMap::new();
        for role in Role::ALL {
            if role == Role::Proxy
                && let Some(manifest) = layout.supplier_manifest()?
            {
                let serving = layout.start_supplier(&manifest, FUNDS / 2).await?;
                services.spawn(report("the supplier", serving));
            }
            match options.cheat.filter(|cheat| role == Role::Proxy && !cheat.is_skimming()) {
                Some(cheat) => {
                    let (manifest, secrets) = (
                        fs::read_to_string(dir.join(MANIFEST))?,
                        layout.secrets(&layout.document()?)?,
                    );
                    let forger = |honest| Forger::new(honest, cheat, trigger.clone());
                    let proxy =
                        Proxy::start_wrapped(&layout.proxy()?, manifest, secrets, forger).await?;
                    services.spawn(report(
                        "the proxy",
                        proxy.serve(listen(setup.proxy).await?, CancellationToken::new()),
                    ));
                }
                None => {
                    processes
                        .entry(role)
                        .or_insert(process(program, &layout, role)?)
                        .start()
                        .await?
                }
            }
        }

        let url = |address| format!("http://{address}");
        let endpoints = Endpoints {
            buyer: url(setup.buyer),
            proxy: url(setup.proxy),
            api_key: setup.api_key.clone(),
            trust: dir.join(TRUST),
            model: layout.models().swap_remove(0),
            rpc: url(setup.chain),
            drand: url(setup.beacon),
        };
        write_private(&dir.join(ENDPOINTS), serde_json::to_string_pretty(&endpoints)?)?;
        let buyer = setup.buyer_key.parse::<Signer>()?.address();
        Ok(Self {
            dir,
            endpoints,
            client,
            escrow,
            buyer,
            provider,
            trigger,
            processes,
            _services: services,
            anvil,
            _lock: lock,
        })
    }

    /// Its folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// How to reach it.
    pub fn endpoints(&self) -> &Endpoints {
        &self.endpoints
    }

    /// A client for its buyer.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// The escrow, with the seller's key.
    pub fn escrow(&self) -> &Escrow {
        &self.escrow
    }

    /// Its anvil, unless it runs on the embedded chain.
    pub fn anvil(&self) -> Option<&Anvil> {
        self.anvil.as_ref()
    }

    /// Its provider, unless it sells an outside upstream.
    pub fn provider(&self) -> Option<&Provider> {
        self.provider.as_ref()
    }

    /// Keeps the seller honest for now, or lets it begin to cheat.
    pub fn hold_cheat(&self, held: bool) {
        self.trigger.hold(held);
    }

    /// Reads the two sides' money from the chain, until two readings agree: either may be withdrawing.
    pub async fn balances(&self) -> anyhow::Result<Balances> {
        let (escrow, seller) = (&self.escrow, self.escrow.account());
        let wealth = async |account| {
            anyhow::Ok(escrow.token_balance(account).await? + escrow.credit(account).await?)
        };
        let mut last = None;
        loop {
            let bond = escrow.bond_of(seller).await?.total;
            let balances =
                Balances { buyer: wealth(self.buyer).await?, seller: wealth(seller).await?, bond };
            if last.replace(balances) == Some(balances) {
                return Ok(balances);
            }
        }
    }

    /// A process's id, while it runs.
    pub fn process_id(&self, role: Role) -> Option<u32> {
        self.processes.get(&role)?.id()
    }

    /// Ends a process with SIGKILL.
    pub async fn kill(&mut self, role: Role) {
        if let Some(process) = self.processes.get_mut(&role) {
            process.kill().await;
        }
    }

    /// Starts a process that has been killed.
    pub async fn revive(&mut self, role: Role) -> anyhow::Result<()> {
        self.processes
            .get_mut(&role)
            .context("a seller that forges is not a process")?
            .start()
            .await
    }

    /// Stops the processes, each after those that need it, and lets them finish their work.
    pub async fn stop(mut self) {
        let _ = fs::remove_file(self.dir.join(ENDPOINTS));
        for role in Role::ALL.iter().rev() {
            if let Some(process) = self.processes.get_mut(role) {
                process.stop().await;
            }
        }
    }
}

/// Makes the folder ours, and removes any word that an earlier sandbox is ready.
fn claim(dir: &Path) -> anyhow::Result<(PathBuf, File)> {
    fs::create_dir_all(dir)?;
    let lock = File::create(dir.join("sandbox.lock"))?;
    lock.try_lock().ok().context("another sandbox is running there")?;
    let _ = fs::remove_file(dir.join(ENDPOINTS));
    Ok((dir.canonicalize()?, lock))
}

/// The escrow with the seller's key. The first time, it is deployed, and both sides are funded.
async fn escrow(
    dir: &Path,
    setup: &mut Setup,
    anvil: Option<&Anvil>,
    beacon: &beacon::Chain,
    options: &Options,
) -> anyhow::Result<Escrow> {
    let (rpc, seller) = (http(setup.chain)?, setup.seller_key.parse::<Signer>()?);
    if let Some(contract) = setup.escrow {
        return Ok(Escrow::connect(rpc, contract, &seller).await?);
    }
    let dispute_window = options.dispute_window;
    let params = Params {
        beacon: beacon.hash,
        beacon_genesis: beacon.genesis,
        beacon_period: beacon.period,
        beacon_margin: 1,
        dispute_window,
        unbond_delay: 3 * dispute_window,
    };
    let mut funds =
        vec![(setup.buyer_key.parse::<Signer>()?.address(), FUNDS), (seller.address(), 2 * FUNDS)];
    if options.supplier.is_some() {
        funds.extend(setup.supply_keys()?.map(|key| (key.address(), FUNDS)));
    }
    let funder = anvil.map_or_else(Signer::generate, |anvil| anvil.funder.clone());
    let contract = provision(rpc.clone(), &funder, anvil.and(Some(PATH_USD)), params, &funds)
        .await?
        .domain()
        .contract;
    let escrow = Escrow::connect(rpc, contract, &seller).await?;
    escrow.bond(FUNDS).await?;
    setup.escrow = Some(contract);
    setup.save(dir)?;
    Ok(escrow)
}

fn provider(
    dir: &Path,
    setup: &Setup,
    options: &Options,
    pool: &[Item],
    trigger: &Trigger,
) -> anyhow::Result<(Upstream, Provider)> {
    let model = match &options.model_url {
        Some(url) => Model::local(url)?,
        None => Model::simulated(pool, rand::random()),
    };
    let mut provider = Provider::new(dir, &setup.provider_key, model)?;
    if let Some(cheat) = options.cheat {
        let trigger = trigger.clone();
        provider = provider.with_effort(move |_| {
            let trigger = trigger.clone();
            async move { cheat.effort(&trigger).await }
        });
    }
    let origin =
        Origin { host: provider::HOST.into(), port: setup.provider.port(), prefix: String::new() };
    let roots = fs::read_to_string(provider.ca_path())?;
    Ok((Upstream { origin, roots, key: setup.provider_key.clone() }, provider))
}

fn process(program: &Path, layout: &Layout, role: Role) -> anyhow::Result<Process> {
    let Layout { dir, setup, .. } = layout;
    let (address, environment) = match role {
        Role::Notary => (setup.notary, Vec::new()),
        Role::Proxy => (setup.proxy, layout.secrets(&layout.document()?)?.environment()),
        Role::Buyer => {
            (setup.buyer, vec![(earnest_buyer::API_KEY_VARIABLE.into(), setup.api_key.clone())])
        }
    };
    Ok(Process::new(program, dir, role, address, environment))
}

/// A child that another thread is starting holds the ports that `Setup` probed, until it execs.
async fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let mut bound = TcpListener::bind(address).await;
    for _ in 0..40 {
        if !bound.as_ref().is_err_and(|error| error.kind() == std::io::ErrorKind::AddrInUse) {
            break;
        }
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        bound = TcpListener::bind(address).await;
    }
    bound.with_context(|| format!("cannot listen on {address}"))
}

async fn report(name: &str, service: impl Future<Output = std::io::Result<()>>) {
    if let Err(cause) = service.await {
        tracing::error!(%cause, "{name} has stopped");
    }
}
