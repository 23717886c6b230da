//! A running sandbox: reaching it, reading its money, and stopping it.

mod start;

use std::{
    collections::HashMap,
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::Context;
use earnest_buyer::Status;
use earnest_escrow::Escrow;
use earnest_signed::Address;
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use crate::{Client, Role, chain::Anvil, cheat::Trigger, process::Process, provider::Provider};

const ENDPOINTS: &str = "sandbox.json";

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
