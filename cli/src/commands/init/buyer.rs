//! `earnest init buyer`

use std::{net::SocketAddr, path::PathBuf};

use earnest_buyer::{API_KEY_VARIABLE, Config};
use earnest_evidence::trust::{Trust, TrustFormat};
use earnest_money::Usd;
use earnest_signed::Address;
use url::Url;

use super::{
    draft::{Draft, random_token},
    presets::{Escrow, Roots},
    quoted,
};
use crate::{
    commands::{
        flags::{Beacon, PUBLIC_DRAND},
        upstream::{UPSTREAM_HELP, Upstream},
    },
    files,
};

#[derive(clap::Args)]
#[command(
    after_help = "Take the notary's file and the escrow's address from those you trust, not from the seller."
)]
pub struct Args {
    /// The seller's proxy
    #[arg(long, value_name = "URL")]
    proxy: Url,
    /// The seller's account
    #[arg(long, value_name = "ADDRESS")]
    seller: Address,
    /// The most to spend in all
    #[arg(long, value_name = "DOLLARS")]
    budget: Usd,
    /// The most that one call may cost at worst [default: the budget]
    #[arg(long, value_name = "DOLLARS")]
    ceiling: Option<Usd>,
    #[arg(long, required = true, help = format!("Whose answers to accept: {UPSTREAM_HELP}. May be repeated"))]
    upstream: Vec<Upstream>,
    #[command(flatten)]
    roots: Roots,
    /// The public file of a notary to trust. May be repeated
    #[arg(long, value_name = "FILE", default_value = "notary.json")]
    notary: Vec<PathBuf>,
    #[command(flatten)]
    chain: Escrow,
    #[command(flatten)]
    beacon: Beacon,
    /// Where to fetch the beacon's rounds
    #[arg(long, value_name = "URL", env = "EARNEST_DRAND", default_value = PUBLIC_DRAND)]
    drand: Url,
    /// Where to serve agents, on loopback
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:8400")]
    listen: SocketAddr,
}

pub async fn draft(args: Args, draft: &mut Draft) -> anyhow::Result<String> {
    let signer = draft.wallet("buyer.key")?;
    let (rpc, domain) = args.chain.locate(&signer).await?;
    let settings = format!(
        include_str!("buyer.toml.in"),
        listen = quoted(args.listen),
        proxy = quoted(&args.proxy),
        seller = quoted(args.seller),
        budget = quoted(args.budget),
        ceiling = quoted(args.ceiling.unwrap_or(args.budget)),
        rpc = quoted(rpc),
        drand = quoted(&args.drand),
    );
    toml::from_str::<Config>(&settings)?.check()?;

    let roots = args.roots.own()?;
    let trust = Trust {
        format: TrustFormat::V1,
        beacon: args.beacon.chain()?,
        notaries: args.notary.iter().map(|file| files::json(file)).collect::<Result<_, _>>()?,
        upstreams: args.upstream.into_iter().map(|upstream| upstream.url).collect(),
        public_roots: roots.is_none(),
        roots: roots.unwrap_or_default(),
        domain,
    };
    draft.private("buyer.toml", settings);
    draft.public("trust.json", serde_json::to_string_pretty(&trust)? + "\n");
    if std::env::var_os(API_KEY_VARIABLE).is_none() {
        draft.variable(API_KEY_VARIABLE, &format!("earnest-{}", random_token()));
    }
    Ok(format!(
        "The buyer's account is {}. Send it dollars, and then run:\n  earnest doctor buyer\n  earnest buyer\n\
         Agents use http://{}, with {API_KEY_VARIABLE} as their key.",
        signer.address(),
        args.listen,
    ))
}
