//! `earnest probe`

use std::{path::PathBuf, process::ExitCode};

use earnest_harness::manifest::{Origin, read_roots, write_roots};
use serde_json::json;

use crate::files;

#[derive(clap::Args)]
pub struct Args {
    /// The upstream, such as https://api.example.com
    url: Origin,
    /// Root certificates in PEM, in place of the public ones
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { url, ca, json }: Args) -> anyhow::Result<ExitCode> {
    let roots = match &ca {
        Some(file) => read_roots(&files::roots(file)?)?,
        None => webpki_root_certs::TLS_SERVER_ROOT_CERTS.to_vec(),
    };
    let probe = earnest_leg::probe(&url.host, url.port, &roots).await;
    let root = probe.as_ref().map(|probe| write_roots([&probe.root]));
    match (&root, json) {
        (Ok(root), true) => println!("{}", json!({"attestable": true, "root": root})),
        (Err(cause), true) => {
            println!("{}", json!({"attestable": false, "cause": cause.to_string()}))
        }
        (Ok(root), false) => {
            print!("{url} can be attested. Put its root in the manifest's `roots`:\n{root}")
        }
        (Err(cause), false) => println!("{url} cannot be attested: {cause}"),
    }
    Ok(if probe.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
