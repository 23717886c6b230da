//! The keys, settings and manifest that a sandbox writes for its three processes.

mod harness;
mod manifest;
mod supplier;

use std::{fs, net::SocketAddr, path::Path};

use anyhow::Context;
use earnest_buyer::AuditConfig;
use earnest_evidence::{
    beacon::Chain,
    item::Item,
    trust::{Trust, TrustFormat, TrustedNotary},
};
use earnest_harness::manifest::{Document, Origin};
use earnest_llm::Ask;
use earnest_notary::Host;
use earnest_proxy::Secrets;
use earnest_signed::{Address, Domain, Signer};

use crate::{
    Options, Role,
    files::write_private,
    setup::{Setup, http},
    upstream::Upstream,
};

pub(crate) const MANIFEST: &str = "manifest.toml";
pub(crate) const TRUST: &str = "trust.json";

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
        // Local addresses are allowed, since the sandbox's user chose each upstream.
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
        let mut config =
            self.buyer_from(setup.proxy, setup.seller_key.parse::<Signer>()?.address())?;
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

    /// The default settings for buying from the seller at `proxy`.
    fn buyer_from(
        &self,
        proxy: SocketAddr,
        seller: Address,
    ) -> anyhow::Result<earnest_buyer::Config> {
        let (setup, budget) = (self.setup, self.options.budget);
        let (rpc, drand) = (http(setup.chain)?, http(setup.beacon)?);
        Ok(earnest_buyer::Config::new(setup.buyer, (http(proxy)?, seller), rpc, drand, budget))
    }
}

fn model_of(item: &Item) -> Option<String> {
    Some(Ask::read(item.call.api()?, &item.call.body).ok()?.model)
}
