//! The keys, settings and manifest that a sandbox writes for its three processes.

use std::{
    fs,
    io::Write,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use earnest_buyer::AuditConfig;
use earnest_evidence::{
    beacon::Chain,
    item::Item,
    trust::{Trust, TrustFormat, TrustedNotary},
};
use earnest_harness::{
    B256, Domain, Signer, Usd,
    api::{Api, Ask},
    manifest::{Document, Origin, VERIFIER_VERSION, read_roots, write_roots},
};
use earnest_notary::{Host, NotaryKey};
use earnest_proxy::Secrets;
use toml::toml;
use url::Url;

use crate::{Options, Role, harness, model::SIMULATED, setup::Setup};

pub(crate) const MANIFEST: &str = "manifest.toml";
pub(crate) const TRUST: &str = "trust.json";

/// The manifest's names for the one server, by the header that takes its key.
const UPSTREAMS: [&str; 2] = ["bearer", "anthropic"];

/// The server that the seller resells.
pub(crate) struct Upstream {
    pub(crate) origin: Origin,
    /// Its root certificates, in PEM.
    pub(crate) roots: String,
    pub(crate) key: String,
}

/// All that the files are made from.
pub(crate) struct Layout<'a> {
    pub(crate) dir: &'a Path,
    pub(crate) options: &'a Options,
    pub(crate) setup: &'a Setup,
    pub(crate) upstream: &'a Upstream,
    pub(crate) domain: Domain,
    pub(crate) beacon: &'a Chain,
    pub(crate) pool: &'a [Item],
}

impl Upstream {
    /// The upstream that `--upstream` names. With no CA given, its root is found among the public ones.
    pub(crate) async fn outside(origin: &Origin, ca: Option<&Path>) -> anyhow::Result<Self> {
        let key = std::env::var("UPSTREAM_API_KEY").unwrap_or_default().trim().to_owned();
        ensure!(!key.is_empty(), "--upstream needs the upstream's key in UPSTREAM_API_KEY");
        let roots = match ca {
            Some(ca) => {
                let text = fs::read_to_string(ca)
                    .with_context(|| format!("cannot read {}", ca.display()))?;
                let roots = read_roots(text.trim_start_matches('\u{feff}')).unwrap_or_default();
                ensure!(!roots.is_empty(), "{} holds no PEM certificate", ca.display());
                roots
            }
            None => {
                let public = webpki_root_certs::TLS_SERVER_ROOT_CERTS;
                vec![earnest_leg::probe(&origin.host, origin.port, public).await?.root]
            }
        };
        // Written anew, so that a private key in the same file never reaches the manifest.
        let roots = write_roots(&roots);
        // An SDK's base URL often ends in `/v1`, which every route has already.
        let prefix = origin.prefix.trim_end_matches("/v1").into();
        Ok(Self { origin: Origin { prefix, ..origin.clone() }, roots, key })
    }
}

impl Layout<'_> {
    pub(crate) fn write(&self) -> anyhow::Result<()> {
        let setup = self.setup;
        let manifest = self.manifest()?;
        let document = Document::parse(&manifest).context("the manifest is not valid")?;
        let files = [
            (Role::Notary.key_file(), setup.notary_key.clone()),
            (Role::Proxy.key_file(), setup.seller_key.clone()),
            (Role::Buyer.key_file(), setup.buyer_key.clone()),
            (Role::Notary.config_file(), toml::to_string(&self.notary(&document))?),
            (Role::Proxy.config_file(), toml::to_string(&self.proxy()?)?),
            (Role::Buyer.config_file(), toml::to_string(&self.buyer()?)?),
            (TRUST.into(), serde_json::to_string_pretty(&self.trust(&document))?),
            (MANIFEST.into(), manifest),
        ];
        files.into_iter().try_for_each(|(name, text)| write_private(&self.dir.join(name), text))
    }

    /// The models on sale: those named, or else the pool's and the simulated one.
    pub(crate) fn models(&self) -> Vec<String> {
        let mut models = self.options.model.clone();
        if models.is_empty() {
            models.extend(self.pool.iter().filter_map(model_of).chain([SIMULATED.into()]));
        }
        let mut seen = std::collections::HashSet::new();
        models.retain(|model| seen.insert(model.clone()));
        models
    }

    /// What the manifest that has been written says.
    pub(crate) fn document(&self) -> anyhow::Result<Document> {
        Ok(Document::parse(&fs::read_to_string(self.dir.join(MANIFEST))?)?)
    }

    /// The seller's secrets. Each upstream at the sandbox's server is given that server's key.
    pub(crate) fn secrets(&self, document: &Document) -> anyhow::Result<Secrets> {
        let ours = document.upstreams.iter().filter(|(_, it)| it.url == self.upstream.origin);
        Ok(Secrets {
            signer: self.setup.seller_key.parse()?,
            notary_token: self.setup.notary_token.clone(),
            upstream_keys: ours
                .map(|(name, _)| (name.clone(), self.upstream.key.clone()))
                .collect(),
        })
    }

    fn manifest(&self) -> anyhow::Result<String> {
        let supplier = self.supplier_manifest()?.map(|manifest| manifest.digest());
        let manifest = self.manifest_with(&self.options.harness, supplier)?;
        let extra = self.options.manifest_extra.as_deref().map(|file| {
            fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))
        });
        let extra = extra.transpose()?.unwrap_or_default();
        Ok(format!("{manifest}\n{}", extra.trim_start_matches('\u{feff}')))
    }

    /// A manifest with the LLM APIs' routes, and those of `harnesses`.
    pub(crate) fn manifest_with(
        &self,
        harnesses: &[PathBuf],
        supplier: Option<B256>,
    ) -> anyhow::Result<String> {
        let notary: NotaryKey = self.setup.notary_key.parse()?;
        let (address, seal_key) = (self.setup.notary.to_string(), notary.seal_key().to_string());
        let (url, roots) = (self.upstream.origin.to_string(), self.upstream.roots.clone());
        let (length, price) = (self.upstream.key.len() as i64, self.options.price.to_string());
        let limit = self.options.budget.max(Usd(100_000_000)).to_string();
        let models: toml::Table = self
            .models()
            .into_iter()
            .map(|model| (model, toml! { flat = (price.clone()) }.into()))
            .collect();
        let [bearer, anthropic] = UPSTREAMS;
        let (chat, messages, responses) =
            (Api::Chat.path(), Api::Messages.path(), Api::Responses.path());

        let mut manifest = toml! {
            verifier = VERIFIER_VERSION
            roots = roots
            models = models
            limits = { tranche = limit }
            notaries = [{ address = address, seal_key = seal_key, ruling_key = (notary.address().to_string()) }]
            routes = [
                { path = chat, forward = bearer },
                { path = responses, forward = bearer },
                { path = messages, forward = anthropic },
                { path = "/v1/messages/count_tokens", forward = anthropic, price = "0" },
            ]

            [upstreams.bearer]
            url = (url.clone())
            credential = { header = "authorization", prefix = "Bearer ", length = length }

            [upstreams.anthropic]
            url = url
            credential = { header = "x-api-key", prefix = "", length = length }
        };
        for file in harnesses {
            harness::adopt(&mut manifest, file, self.upstream, supplier)?;
        }
        Ok(manifest.to_string())
    }

    fn trust(&self, document: &Document) -> Trust {
        let notaries = document.notaries.iter().map(|notary| TrustedNotary {
            address: notary.address.clone(),
            seal_key: notary.seal_key,
            ruling_key: notary.ruling_key,
            not_before: self.beacon.genesis,
            not_after: self.beacon.genesis + 10 * 365 * 24 * 60 * 60,
        });
        let mut upstreams: Vec<_> =
            document.upstreams.values().map(|upstream| upstream.url.clone()).collect();
        upstreams.dedup();
        Trust {
            format: TrustFormat::V1,
            domain: self.domain,
            beacon: self.beacon.clone(),
            notaries: notaries.collect(),
            upstreams,
            public_roots: false,
            roots: document.roots.clone(),
        }
    }

    fn notary(&self, document: &Document) -> earnest_notary::Config {
        // The sandbox's user has named each of these, wherever it is.
        let host = |url: &Origin| Host { name: url.host.clone(), port: url.port, local: true };
        let mut hosts: Vec<_> =
            document.upstreams.values().map(|upstream| host(&upstream.url)).collect();
        hosts.dedup();
        earnest_notary::Config {
            listen: self.setup.notary,
            monitor: None,
            tokens: vec![self.setup.notary_token.clone().into()],
            hosts,
            limits: earnest_notary::Limits::default(),
            beacon: self.beacon.clone(),
        }
    }

    pub(crate) fn proxy(&self) -> anyhow::Result<earnest_proxy::Config> {
        Ok(earnest_proxy::Config {
            listen: self.setup.proxy,
            monitor: None,
            tls: None,
            limits: Default::default(),
            manifest: MANIFEST.into(),
            realm: self.setup.proxy.ip().to_string(),
            rpc: http(self.setup.chain)?,
            escrow: self.domain.contract,
            books: self
                .dir
                .join("proxy.sqlite")
                .to_str()
                .context("the folder's name is not UTF-8")?
                .into(),
            keep_prompts: false,
            stock: earnest_proxy::StockConfig::all(self.options.anvil),
        })
    }

    fn buyer(&self) -> anyhow::Result<earnest_buyer::Config> {
        let (setup, options) = (self.setup, self.options);
        let seller = (http(setup.proxy)?, setup.seller_key.parse::<Signer>()?.address());
        let mut config = earnest_buyer::Config::new(
            setup.buyer,
            seller,
            http(setup.chain)?,
            http(setup.beacon)?,
            options.budget,
        );
        config.ceiling = options.ceiling.unwrap_or(options.budget);
        config.parallel_calls = options.parallel_calls.unwrap_or(config.parallel_calls);
        config.audit = AuditConfig {
            enabled: !options.no_audit,
            challenge_rate: options.challenge_rate.unwrap_or(config.audit.challenge_rate),
            p0: options.p0,
            p1: options.p1,
            difficulty: options.difficulty.unwrap_or(config.audit.difficulty),
            pool: options.pool.as_deref().map(std::path::absolute).transpose()?,
            profile: None,
        };
        // Generated challenges wait for a real request to imitate. A pool needs none.
        let on_sale = self.models();
        if let Some(first) = self.pool.first() {
            let sample = self
                .pool
                .iter()
                .find(|item| model_of(item).is_some_and(|model| on_sale.contains(&model)));
            let model = model_of(first).unwrap_or_default();
            let sample = sample.with_context(|| {
                format!("the pool asks {model:?}, and the seller sells {on_sale:?}")
            })?;
            write_private(&self.dir.join("sample.json"), &sample.call.body)?;
            (config.sample, config.sample_path) =
                (Some("sample.json".into()), sample.call.path.clone());
        }
        config.check()?;
        Ok(config)
    }
}

fn model_of(item: &Item) -> Option<String> {
    Some(Ask::read(item.call.api()?, &item.call.body).ok()?.model)
}

pub(crate) fn http(address: SocketAddr) -> Result<Url, url::ParseError> {
    format!("http://{address}").parse()
}

/// Replaces a file in one step, with one that only its owner can read.
pub(crate) fn write_private(path: &Path, contents: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let write = || -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
        file.write_all(contents.as_ref())?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
