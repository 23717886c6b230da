//! The subcommands, one to a file.

mod ask;
mod audit;
mod bond;
mod buyer;
mod calibrate;
mod completions;
mod deal;
#[cfg(feature = "sandbox")]
mod demo;
mod deploy;
mod dispute;
mod doctor;
mod earnings;
mod flags;
mod gate;
mod harness;
mod init;
mod measure;
mod notary;
mod plan;
mod probe;
mod proxy;
#[cfg(feature = "sandbox")]
mod sandbox;
mod shim;
mod suppliers;
mod terminal;
mod upstream;
mod verify;

use std::process::ExitCode;

use crate::service::Service;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Watch a purchase, its audit and its payment, with no network or keys
    #[cfg(feature = "sandbox")]
    Demo(demo::Args),
    /// Run everything on this machine, with play money, until stopped
    #[cfg(feature = "sandbox")]
    Sandbox(Box<sandbox::Args>),
    /// Buy one verified answer, and show its checks and its cost
    Ask(ask::Args),
    /// Check receipts and dispute bundles, offline
    Verify(verify::Args),
    /// Find questions that a model passes only with effort, and write its profile
    Calibrate(Box<calibrate::Args>),
    /// Audit an endpoint's effort directly, with no seller
    Audit(Box<audit::Args>),
    /// Make the key and the settings of a notary, a seller or a buyer
    #[command(subcommand)]
    Init(Box<init::Role>),
    /// Check a role's settings, money and connections, and say how to fix what is wrong
    Doctor(doctor::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Work on a manifest's graphs
    #[command(subcommand)]
    Harness(harness::Command),
    /// Wrap an MCP server, so that each of its tool calls gets an id and a signed receipt
    Shim(shim::Args),
    /// Hold a report's claims against the receipts of the calls that they cite
    Gate(gate::Args),
    /// Serve agents a local LLM API that pays, verifies and audits
    Buyer(Service),
    /// Sell an upstream's calls, with receipts
    Proxy(Service),
    /// Witness sellers' calls, and rule on disputes
    Notary(Service),
    /// Tell whether an upstream can be attested, with no real key
    Probe(probe::Args),
    /// Deploy an escrow contract
    Deploy(deploy::Args),
    /// Show a seller's bond, add to it or take it out
    Bond(bond::Args),
    /// List deals, or close and settle one by hand
    Deal(deal::Args),
    /// Take a bad receipt or a deficit to a notary and the contract
    Dispute(dispute::Args),
    /// Show what a seller has earned, and withdraw it
    Earnings(earnings::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            #[cfg(feature = "sandbox")]
            Self::Demo(args) => demo::run(args).await,
            #[cfg(feature = "sandbox")]
            Self::Sandbox(args) => sandbox::run(*args).await,
            Self::Verify(args) => verify::run(args).await,
            Self::Calibrate(args) => calibrate::run(*args).await,
            Self::Audit(args) => audit::run(*args).await,
            Self::Init(role) => init::run(*role).await,
            Self::Doctor(args) => doctor::run(args).await,
            Self::Completions(args) => completions::run(args),
            Self::Harness(command) => harness::run(command),
            Self::Shim(args) => shim::run(args),
            Self::Gate(args) => gate::run(args),
            Self::Ask(args) => ask::run(args).await,
            Self::Buyer(service) => buyer::run(service).await,
            Self::Proxy(service) => proxy::run(service).await,
            Self::Notary(service) => notary::run(service).await,
            Self::Probe(args) => probe::run(args).await,
            Self::Deploy(args) => deploy::run(args).await,
            Self::Bond(args) => bond::run(args).await,
            Self::Deal(args) => deal::run(args).await,
            Self::Dispute(args) => dispute::run(args).await,
            Self::Earnings(args) => earnings::run(args).await,
        }
    }

    /// What is logged unless `EARNEST_LOG` says otherwise.
    pub fn log_filter(&self) -> &'static str {
        match self {
            Self::Ask(_) => "error,earnest=warn",
            #[cfg(feature = "sandbox")]
            Self::Demo(_) => "off",
            _ => "error,earnest=info",
        }
    }
}
