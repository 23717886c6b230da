//! What the sandbox's seller offers.

use std::{collections::HashSet, path::PathBuf};

use earnest_harness::manifest::VERIFIER_VERSION;
use earnest_llm::Api;
use earnest_money::Usd;
use earnest_notary::NotaryKey;
use earnest_signed::B256;
use toml::toml;

use super::{Layout, harness, model_of};
use crate::{files::read_text, model::SIMULATED};

/// The manifest's names for the one server, by the header that takes its key.
const UPSTREAMS: [&str; 2] = ["bearer", "anthropic"];

impl Layout<'_> {
    /// The models on sale: those named, or else the pool's and the simulated one.
    pub(crate) fn models(&self) -> Vec<String> {
        let mut models = self.options.model.clone();
        if models.is_empty() {
            models.extend(self.pool.iter().filter_map(model_of).chain([SIMULATED.into()]));
        }
        let mut seen = HashSet::new();
        models.retain(|model| seen.insert(model.clone()));
        models
    }

    pub(super) fn manifest(&self) -> anyhow::Result<String> {
        let supplier = self.supplier_manifest()?.map(|manifest| manifest.digest());
        let manifest = self.manifest_with(&self.options.harness, supplier)?;
        let extra = self.options.manifest_extra.as_deref().map(read_text).transpose()?;
        Ok(format!("{manifest}\n{}", extra.unwrap_or_default()))
    }

    /// A manifest with the LLM APIs' routes, and those of `harnesses`.
    pub(super) fn manifest_with(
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
            harness::add_routes(&mut manifest, file, self.upstream, supplier)?;
        }
        Ok(manifest.to_string())
    }
}
