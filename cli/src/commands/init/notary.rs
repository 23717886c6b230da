//! `earnest init notary`

use std::net::{IpAddr, SocketAddr};

use anyhow::ensure;
use earnest_evidence::{beacon::Chain, trust::TrustedNotary};
use earnest_notary::NotaryKey;
use earnest_service::unix_time;

use super::{
    draft::{Draft, random_token},
    quoted,
};
use crate::commands::{
    flags::Beacon,
    upstream::{UPSTREAM_HELP, Upstream},
};

const DAY: u64 = 24 * 60 * 60;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, required = true, help = format!("An upstream to relay to: {UPSTREAM_HELP}. May be repeated"))]
    upstream: Vec<Upstream>,
    /// Where to listen
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:7443")]
    listen: SocketAddr,
    /// Where sellers and buyers reach it [default: where it listens]
    #[arg(long, value_name = "HOST:PORT")]
    address: Option<String>,
    /// How long buyers are to trust its keys
    #[arg(long, default_value_t = 365)]
    days: u16,
    #[command(flatten)]
    beacon: Beacon,
}

pub fn draft(args: Args, draft: &mut Draft) -> anyhow::Result<String> {
    ensure!(
        args.address.is_some() || !args.listen.ip().is_unspecified(),
        "give --address: nobody can connect to {}",
        args.listen
    );
    let address = args.address.unwrap_or_else(|| args.listen.to_string());
    let port = address.rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
    ensure!(port.is_some() && !address.contains('/'), "--address must be HOST:PORT");

    let key: NotaryKey = draft.key("notary.key".as_ref(), &NotaryKey::generate().export())?;
    let (token, chain) = (random_token(), args.beacon.chain()?);
    let beacon = match chain == Chain::quicknet() {
        true => String::new(),
        false => format!("\n# The escrow's drand chain.\n[beacon]\n{}", toml::to_string(&chain)?),
    };
    let settings = format!(
        include_str!("notary.toml.in"),
        listen = quoted(args.listen),
        token = quoted(&token),
        hosts = args.upstream.iter().map(host).collect::<String>(),
        beacon = beacon,
    );
    // A day's grace, for a clock that is set right later.
    let (not_before, not_after) = (unix_time() - DAY, unix_time() + u64::from(args.days) * DAY);
    let (seal_key, ruling_key) = (key.seal_key(), key.address());
    let card = TrustedNotary { address, seal_key, ruling_key, not_before, not_after };

    draft.private("notary.toml", settings);
    draft.private("seller.token", token + "\n");
    draft.public("notary.json", serde_json::to_string_pretty(&card)? + "\n");
    Ok("Publish notary.json, and give seller.token to one seller alone. Then run: earnest notary"
        .into())
}

/// A host that is given by its address may be private, since no DNS can redirect it.
fn host(Upstream { url, .. }: &Upstream) -> String {
    let local = url.host == "localhost" || url.host.parse::<IpAddr>().is_ok();
    format!("  {{ name = {}, port = {}, local = {local} }},\n", quoted(&url.host), url.port)
}
