//! `earnest doctor`

mod buyer;
mod checkup;
mod notary;
mod seller;
mod shared;

use std::{path::Path, process::ExitCode};

use anyhow::ensure;
use clap::ValueEnum;
use serde::Serialize;
use serde_json::json;

use self::checkup::Checkup;
use crate::identity::Identity;

#[derive(clap::Args)]
#[command(
    after_help = "It spends nothing, and may run beside the processes. Exit status: 0 if all is well, 1 if not."
)]
pub struct Args {
    /// Whose set-up to check [default: each role with settings in this folder]
    role: Option<Role>,
    #[command(flatten)]
    identity: Identity,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
enum Role {
    Notary,
    #[value(alias = "proxy")]
    Seller,
    Buyer,
}

pub async fn run(Args { role, identity, json }: Args) -> anyhow::Result<ExitCode> {
    ensure!(role.is_some() || !identity.is_given(), "name the role that these flags are for");
    let is_here = |role: &Role| Path::new(role.process()).with_extension("toml").exists();
    let roles = match role {
        Some(role) => vec![role],
        None => Role::value_variants().iter().copied().filter(is_here).collect(),
    };
    ensure!(!roles.is_empty(), "this folder has no role's settings; `earnest init` makes them");

    let mut findings = Vec::new();
    for role in roles {
        let mut checkup = Checkup::new(role, !json);
        // Each stops at a failure that its later checks depend on.
        match role {
            Role::Notary => notary::examine(&identity, &mut checkup).await,
            Role::Seller => seller::examine(&identity, &mut checkup).await,
            Role::Buyer => buyer::examine(&identity, &mut checkup).await,
        };
        findings.extend(checkup.findings);
    }
    let ok = findings.iter().all(|finding| finding.ok);
    if json {
        println!("{:#}", json!({"ok": ok, "checks": findings}));
    }
    Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Role {
    /// The command that runs it, which also names its files.
    fn process(self) -> &'static str {
        match self {
            Self::Notary => "notary",
            Self::Seller => "proxy",
            Self::Buyer => "buyer",
        }
    }
}
