//! A notary's checks.

use anyhow::{Context, ensure};
use earnest_notary::{Config, Host, NotaryKey};
use rustix::process::{Resource, getrlimit};
use tokio::net::TcpStream;

use super::{Checkup, shared::FIX_SETTINGS};
use crate::identity::Identity;

pub async fn examine(identity: &Identity, checkup: &mut Checkup) -> Option<()> {
    let settings = checkup.check("settings", FIX_SETTINGS, async {
        let (config, key): (Config, NotaryKey) = identity.load("notary")?;
        config.check()?;
        Ok((config, format!("rules as {}", key.address())))
    });
    let Config { hosts, tokens, limits, .. } = settings.await?;

    for Host { name, port, .. } in hosts {
        let fix = "Correct `hosts`, or let this machine reach it.";
        let reached = checkup.check("upstream", fix, async {
            let stream = TcpStream::connect((&*name, port)).await;
            let address = stream.with_context(|| format!("{name}:{port}"))?.peer_addr()?;
            Ok(((), format!("{name} answers at {address}")))
        });
        reached.await;
    }

    let fix = "Raise the hard limit (systemd's LimitNOFILE), or lower `limits.links_per_token`.";
    let files = checkup.check("files", fix, async {
        let links = u64::from(limits.links_per_token) * tokens.len() as u64;
        let needed = 2 * links + u64::from(limits.visitors);
        let allowed = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let detail = format!("{allowed} may be open, and the limits need {needed}");
        ensure!(needed <= allowed, detail);
        Ok(((), detail))
    });
    files.await
}
