//! What a sandbox can be told.

use std::path::PathBuf;

use clap::{Args, FromArgMatches};
use earnest_buyer::Ratio;
use earnest_harness::manifest::Origin;
use earnest_money::Usd;

use crate::Cheat;

/// What a sandbox can be told.
#[derive(Clone, Debug, Args)]
pub struct Options {
    /// Have the seller cheat, from the buyer's first real request on
    #[arg(long, value_name = "KIND")]
    pub cheat: Option<Cheat>,
    /// Sell an outside HTTPS upstream, whose key is in UPSTREAM_API_KEY
    #[arg(long, value_name = "URL", requires = "model", conflicts_with = "model_url")]
    pub upstream: Option<Origin>,
    /// The upstream's root certificate, in PEM, if it is not a public one
    #[arg(long, value_name = "FILE", requires = "upstream")]
    pub upstream_ca: Option<PathBuf>,
    /// The name of a model to sell; may be repeated
    #[arg(long, value_name = "NAME")]
    pub model: Vec<String>,
    /// Another name that the upstream's replies give the models on sale; may be repeated
    #[arg(long, value_name = "NAME")]
    pub answers_as: Vec<String>,
    /// A request field or tool to allow beyond those known to be safe, or * for all; may be repeated
    #[arg(long, value_name = "NAME")]
    pub allow: Vec<String>,
    /// Put a local plain-HTTP model behind the sandbox's provider
    #[arg(long, value_name = "URL")]
    pub model_url: Option<String>,
    /// The price of a request
    #[arg(long, value_name = "USD", default_value = "0.001")]
    pub price: Usd,
    /// TOML to add to the seller's manifest: more models, upstreams or routes
    #[arg(long, value_name = "FILE")]
    pub manifest_extra: Option<PathBuf>,
    /// Also sell the routes of this manifest, with its upstreams moved to the sandbox's; may be repeated
    #[arg(long, value_name = "FILE")]
    pub harness: Vec<PathBuf>,
    /// Run a second seller with the routes of this manifest, for a harness to buy from
    #[arg(long, value_name = "FILE", requires = "harness", conflicts_with = "cheat")]
    pub supplier: Option<PathBuf>,
    /// The most that the buyer may spend
    #[arg(long, value_name = "USD", default_value = "100")]
    pub budget: Usd,
    /// The most that one request may cost [default: the budget]
    #[arg(long, value_name = "USD")]
    pub ceiling: Option<Usd>,
    /// How many calls an audited deal has room for at once [default: 64]
    #[arg(long, value_name = "N")]
    pub parallel_calls: Option<u64>,
    /// Pay for each verified receipt at once, with no challenges
    #[arg(long, conflicts_with_all = ["pool", "p0", "p1", "challenge_rate"])]
    pub no_audit: bool,
    /// The buyer's own questions, as JSON Lines or CSV
    #[arg(long, value_name = "FILE")]
    pub pool: Option<PathBuf>,
    /// The promised pass rate [default: found by calibration]
    #[arg(long, value_name = "RATE")]
    pub p0: Option<Ratio>,
    /// The pass rate that counts as degraded [default: half of p0]
    #[arg(long, value_name = "RATE", requires = "p0")]
    pub p1: Option<Ratio>,
    /// The difficulty of generated questions, from 0 to 9, when p0 is given [default: 3]
    #[arg(long, value_name = "N", requires = "p0")]
    pub difficulty: Option<u8>,
    /// Challenges for each request, on average [default: 0.04]
    #[arg(long, value_name = "RATE")]
    pub challenge_rate: Option<Ratio>,
    /// Run on Foundry's anvil in Tempo mode, from PATH. Its chain ends with the sandbox
    #[arg(long)]
    pub anvil: bool,
    /// The escrow's dispute window, fixed when the folder is first used
    #[arg(long, value_name = "SECONDS", default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..1_000_000))]
    pub dispute_window: u32,
}

impl Options {
    /// Reads options as the command line gives them.
    pub fn parse<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Result<Self, clap::Error> {
        let command = Self::augment_args(clap::Command::new("sandbox").no_binary_name(true));
        Self::from_arg_matches(&command.try_get_matches_from(arguments)?)
    }
}
