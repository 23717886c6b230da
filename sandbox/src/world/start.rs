//! Starting the services, funding both sides, and starting the processes.

use std::{
    collections::HashMap,
    fs::{self, File},
    io,
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};
use earnest_escrow::{Escrow, Params};
use earnest_evidence::{beacon, item::Item, pool_file};
use earnest_proxy::Proxy;
use earnest_signed::Signer;
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::sync::CancellationToken;

use super::{ENDPOINTS, Endpoints, Sandbox};
use crate::{
    Client, Options, Role,
    beacon::Beacon,
    chain::{Anvil, Chain, PATH_USD, provision},
    cheat::{Forger, Trigger},
    files::write_private,
    layout::{Layout, MANIFEST, TRUST},
    process::Process,
    provider::{Model, Provider},
    setup::{Setup, http},
    upstream::Upstream,
};

/// The play money that each side starts with, and that the seller bonds besides: a million dollars.
const FUNDS: u64 = 1_000_000_000_000;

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
                (Upstream::external(origin, options.upstream_ca.as_deref()).await?, None)
            }
            None => {
                let provider = provider(&dir, &setup, options, &pool, &trigger)?;
                services.spawn(provider.clone().serve(listen(setup.provider).await?));
                (Upstream::embedded(&provider, &setup)?, Some(provider))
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
        let processes = start_roles(program, &layout, &trigger, &mut services).await?;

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
) -> anyhow::Result<Provider> {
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
    Ok(provider)
}

/// Starts each role as a process, except a seller that forges, which joins `services`.
async fn start_roles(
    program: &Path,
    layout: &Layout<'_>,
    trigger: &Trigger,
    services: &mut JoinSet<()>,
) -> anyhow::Result<HashMap<Role, Process>> {
    let mut processes = HashMap::new();
    for role in Role::ALL {
        if role == Role::Proxy {
            if let Some(manifest) = layout.supplier_manifest()? {
                let serving = layout.start_supplier(&manifest, FUNDS / 2).await?;
                services.spawn(report("the supplier", serving));
            }
            if let Some(cheat) = layout.options.cheat.filter(|cheat| !cheat.is_skimming()) {
                let manifest = fs::read_to_string(layout.dir.join(MANIFEST))?;
                let secrets = layout.secrets(&layout.document()?)?;
                let forger = |honest| Forger::new(honest, cheat, trigger.clone());
                let proxy =
                    Proxy::start_wrapped(&layout.proxy()?, manifest, secrets, forger).await?;
                let listener = listen(layout.setup.proxy).await?;
                services
                    .spawn(report("the proxy", proxy.serve(listener, CancellationToken::new())));
                continue;
            }
        }
        let mut process = process(program, layout, role)?;
        process.start().await?;
        processes.insert(role, process);
    }
    Ok(processes)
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
        if !bound.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::AddrInUse) {
            break;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
        bound = TcpListener::bind(address).await;
    }
    bound.with_context(|| format!("cannot listen on {address}"))
}

async fn report(name: &str, service: impl Future<Output = io::Result<()>>) {
    if let Err(cause) = service.await {
        tracing::error!(%cause, "{name} has stopped");
    }
}
