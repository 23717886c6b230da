//! `earnest probe`

use std::{path::PathBuf, process::ExitCode};

use earnest_evidence::public_roots;
use earnest_harness::manifest::{read_roots, write_roots};
use earnest_leg::Probe;
use serde_json::json;

use super::upstream::{UPSTREAM_HELP, Upstream, warning};
use crate::files;

#[derive(clap::Args)]
#[command(
    after_help = "It sends an empty request with a made-up key. Exit status: 1 if the upstream cannot \
    be attested or answers 403, and otherwise 0."
)]
pub struct Args {
    #[arg(help = UPSTREAM_HELP)]
    upstream: Upstream,
    /// Root certificates in PEM, in place of the public ones
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { upstream, ca, json }: Args) -> anyhow::Result<ExitCode> {
    let roots = match &ca {
        Some(file) => read_roots(&files::roots(file)?)?,
        None => webpki_root_certs::TLS_SERVER_ROOT_CERTS.to_vec(),
    };
    let (url, api) = (&upstream.url, upstream.apis[0]);
    let Probe { root, status, .. } = match upstream.probe(api, &roots).await {
        Ok(probe) => probe,
        Err(cause) => {
            match json {
                true => println!("{}", json!({"attestable": false, "cause": cause.to_string()})),
                false => println!("{url} cannot be attested: {cause}"),
            }
            return Ok(ExitCode::FAILURE);
        }
    };
    let roots = if ca.is_some() { vec![root.clone()] } else { public_roots::for_manifest(&root) };
    let (called, warning) = (format!("{url}{}", upstream.path(api.path())), warning(status));
    if json {
        let report = json!({
            "attestable": true, "url": called, "status": status, "warning": warning,
            "root": write_roots([&root]), "roots": write_roots(&roots),
        });
        println!("{report}");
    } else {
        // The verdict comes last, since the public roots fill several screens.
        println!("{}{url} can be attested. Those are the manifest's `roots`.", write_roots(&roots));
        let warning = warning.map(|warning| format!(": {warning}")).unwrap_or_default();
        println!("With a made-up key, {called} answers {status}{warning}.");
    }
    Ok(if status == 403 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
