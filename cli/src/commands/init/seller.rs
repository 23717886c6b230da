//! `earnest init seller`

use std::{net::SocketAddr, path::PathBuf};

use anyhow::Context;
use earnest_evidence::{public_roots, trust::TrustedNotary};
use earnest_harness::manifest::{Document, VERIFIER_VERSION, write_roots};
use earnest_leg::CredentialShape;
use earnest_llm::Api;
use earnest_proxy::Secrets;

use super::{
    draft::Draft,
    models::{self, Models},
    presets::{Escrow, Roots},
    quoted,
};
use crate::{
    commands::upstream::{Upstream, warning},
    files,
};

#[derive(clap::Args)]
#[group(skip)]
#[command(
    after_help = "The environment or .env must have EARNEST_NOTARY_TOKEN, and the upstream's key in \
    EARNEST_UPSTREAM_KEY_NAME, where NAME is the preset's in capitals or, for a URL, CUSTOM."
)]
pub struct Args {
    #[command(flatten)]
    sold: models::Args,
    #[command(flatten)]
    roots: Roots,
    /// The notary's public file
    #[arg(long, value_name = "FILE", default_value = "notary.json")]
    notary: PathBuf,
    #[command(flatten)]
    chain: Escrow,
    /// Where to listen
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:8402")]
    listen: SocketAddr,
    /// The name in payment challenges, usually the public host
    #[arg(long, value_name = "NAME", default_value = "localhost")]
    realm: String,
}

pub async fn draft(args: Args, draft: &mut Draft) -> anyhow::Result<String> {
    let (upstream, models) = (&args.sold.upstream, args.sold.models()?);
    let signer = draft.wallet("proxy.key")?;
    let (seller, name) = (signer.address(), upstream.name);
    let key_length = Secrets::from_environment(signer.clone(), [name])?.upstream_keys[name].len();
    let roots = match args.roots.own()? {
        Some(roots) => roots,
        None => find_roots(upstream, models.apis[0]).await?,
    };
    let manifest = args.manifest(&models, &roots, key_length)?;
    Document::parse(&manifest).context("these flags give no valid manifest")?;
    let (rpc, domain) = args.chain.locate(&signer).await?;
    let settings = format!(
        include_str!("proxy.toml.in"),
        listen = quoted(args.listen),
        realm = quoted(&args.realm),
        rpc = quoted(rpc),
        escrow = quoted(domain.contract),
    );
    draft.private("proxy.toml", settings);
    draft.public("manifest.toml", manifest);
    Ok(format!(
        "The seller's account is {seller}. Send it dollars, and then run:\n  \
         earnest bond add AMOUNT\n  earnest doctor seller\n  earnest proxy"
    ))
}

impl Args {
    fn manifest(&self, models: &Models, roots: &str, key_length: usize) -> anyhow::Result<String> {
        let notary: TrustedNotary = files::json(&self.notary)?;
        let upstream = &self.sold.upstream;
        let mut routes: String =
            models.apis.iter().map(|api| route(upstream, api.path())).collect();
        for path in models.apis.iter().filter_map(|api| api.counting_path()) {
            routes += &(route(upstream, path) + "price = \"0\"\n");
        }
        let CredentialShape { header, prefix, length } = upstream.credential(key_length);
        Ok(format!(
            include_str!("manifest.toml.in"),
            verifier = VERIFIER_VERSION,
            roots = roots,
            notary = toml::to_string(&notary.listing())?,
            name = upstream.name,
            url = quoted(&upstream.url),
            header = header,
            prefix = prefix,
            length = length,
            models = models.tables,
            routes = routes,
        ))
    }
}

fn route(upstream: &Upstream, path: &str) -> String {
    let mapping = match upstream.path(path) {
        same if same == path => String::new(),
        other => format!("upstream_path = \"{other}\"\n"),
    };
    format!("\n[[routes]]\npath = \"{path}\"\n{mapping}forward = \"{}\"\n", upstream.name)
}

async fn find_roots(upstream: &Upstream, api: Api) -> anyhow::Result<String> {
    let url = &upstream.url;
    let probe = upstream.probe(api, webpki_root_certs::TLS_SERVER_ROOT_CERTS).await;
    let probe = probe.with_context(|| {
        format!("{url} cannot be attested; if its certificate is not a public one, give --ca")
    })?;
    if let Some(warning) = warning(probe.status) {
        eprintln!("note: {url} answers {}: {warning}", probe.status);
    }
    Ok(write_roots(&public_roots::for_manifest(&probe.root)))
}
