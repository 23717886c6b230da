//! `earnest init seller`

use std::{net::SocketAddr, path::PathBuf};

use anyhow::Context;
use earnest_evidence::trust::TrustedNotary;
use earnest_harness::manifest::{Document, Origin, VERIFIER_VERSION, write_roots};
use earnest_llm::headers::KeyHeader;
use earnest_money::Usd;
use earnest_proxy::Secrets;

use super::{
    draft::Draft,
    presets::{Escrow, Roots, UPSTREAM_HELP, Upstream},
    quoted,
};
use crate::files;

#[derive(clap::Args)]
#[command(
    after_help = "The environment or .env must have EARNEST_NOTARY_TOKEN, and the upstream's key in \
    EARNEST_UPSTREAM_KEY_ANTHROPIC, _OPENAI, _OPENROUTER or, for a URL, _CUSTOM."
)]
pub struct Args {
    #[arg(long, help = format!("What to resell: {UPSTREAM_HELP}"))]
    upstream: Upstream,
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
    /// A model to sell, as the upstream names it. May be repeated
    #[arg(long, required = true)]
    model: Vec<String>,
    /// One price for any call, in place of rates
    #[arg(long, value_name = "DOLLARS", required_unless_present = "input_rate")]
    price: Option<Usd>,
    #[command(flatten)]
    rates: Option<Rates>,
}

#[derive(clap::Args)]
#[group(conflicts_with = "price", requires_all = ["input_rate", "output_rate", "max_input_tokens", "max_output_tokens"])]
struct Rates {
    /// The price of a million input tokens
    #[arg(long, value_name = "DOLLARS", required = false)]
    input_rate: Usd,
    /// The price of a million output tokens
    #[arg(long, value_name = "DOLLARS", required = false)]
    output_rate: Usd,
    /// The most input that the model takes
    #[arg(long, value_name = "COUNT", required = false)]
    max_input_tokens: u32,
    /// The most output that the model writes
    #[arg(long, value_name = "COUNT", required = false)]
    max_output_tokens: u32,
}

pub async fn draft(args: Args, draft: &mut Draft) -> anyhow::Result<String> {
    let signer = draft.wallet("proxy.key")?;
    let (seller, name) = (signer.address(), args.upstream.name);
    let key_length = Secrets::from_environment(signer.clone(), [name])?.upstream_keys[name].len();
    let roots = match args.roots.own()? {
        Some(roots) => roots,
        None => public_root(&args.upstream.url).await?,
    };
    let manifest = args.manifest(&roots, key_length)?;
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
    fn manifest(&self, roots: &str, key_length: usize) -> anyhow::Result<String> {
        let notary: TrustedNotary = files::json(&self.notary)?;
        let Upstream { name, url, apis } = &self.upstream;
        let route = |path| format!("\n[[routes]]\npath = \"{path}\"\nforward = \"{name}\"\n");
        let mut routes: String = apis.iter().map(|api| route(api.path())).collect();
        for path in apis.iter().filter_map(|api| api.counting_path()) {
            routes += &(route(path) + "price = \"0\"\n");
        }
        let KeyHeader { name: header, prefix } = apis[0].key_header();
        let price = self.price()?;
        let models = self.model.iter().map(|model| format!("{} = {{ {price} }}\n", quoted(model)));
        Ok(format!(
            include_str!("manifest.toml.in"),
            verifier = VERIFIER_VERSION,
            roots = roots,
            notary = toml::to_string(&notary.listing())?,
            name = name,
            url = quoted(url),
            header = header,
            prefix = prefix,
            length = key_length,
            models = models.collect::<String>(),
            routes = routes,
        ))
    }

    fn price(&self) -> anyhow::Result<String> {
        Ok(match &self.rates {
            Some(Rates { input_rate, output_rate, max_input_tokens, max_output_tokens }) => {
                format!(
                    "rates = {{ input = \"{input_rate}\", output = \"{output_rate}\", \
                     max_input_tokens = {max_input_tokens}, max_output_tokens = {max_output_tokens} }}"
                )
            }
            None => format!("flat = \"{}\"", self.price.context("give --price or rates")?),
        })
    }
}

async fn public_root(url: &Origin) -> anyhow::Result<String> {
    let probe = earnest_leg::probe(&url.host, url.port, webpki_root_certs::TLS_SERVER_ROOT_CERTS);
    let probe = probe.await.with_context(|| {
        format!("{url} cannot be attested; if its certificate is not a public one, give --ca")
    })?;
    Ok(write_roots([&probe.root]))
}
