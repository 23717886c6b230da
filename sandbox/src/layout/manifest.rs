//! What the sandbox's seller offers.

use std::{collections::HashSet, path::PathBuf};

use anyhow::Context;
use earnest_harness::manifest::VERIFIER_VERSION;
use earnest_llm::{Api, path_after};
use earnest_money::Usd;
use earnest_notary::NotaryKey;
use earnest_signed::B256;
use toml::{Table, Value, toml};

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
        let extra = self.options.manifest_extra.as_deref().map(read_text).transpose()?;
        self.manifest_with(&self.options.harness, supplier, &extra.unwrap_or_default())
    }

    /// A manifest with the LLM APIs' routes, those of `harnesses`, and the TOML of `extra`.
    pub(super) fn manifest_with(
        &self,
        harnesses: &[PathBuf],
        supplier: Option<B256>,
        extra: &str,
    ) -> anyhow::Result<String> {
        let notary: NotaryKey = self.setup.notary_key.parse()?;
        let (address, seal_key) = (self.setup.notary.to_string(), notary.seal_key().to_string());
        let (url, roots) = (self.upstream.origin.to_string(), self.upstream.roots.clone());
        let (length, price) = (self.upstream.key.len() as i64, self.options.price.to_string());
        let limit = self.options.budget.max(Usd(100_000_000)).to_string();
        // A local server names its model after its file.
        let is_local = self.options.model_url.is_some();
        let answers_as = if is_local { vec!["*".into()] } else { self.options.answers_as.clone() };
        let allow = self.options.allow.clone();
        let models: Table = self
            .models()
            .into_iter()
            .map(|model| {
                (model, toml! { flat = (price.clone()) answers_as = (answers_as.clone()) }.into())
            })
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
            allow = (allow.clone())
            credential = { header = "authorization", prefix = "Bearer ", length = length }

            [upstreams.anthropic]
            url = url
            allow = allow
            credential = { header = "x-api-key", prefix = "", length = length }
        };
        for file in harnesses {
            harness::add_routes(&mut manifest, file, self.upstream, supplier)?;
        }
        let joined = format!("{manifest}\n{extra}").parse();
        let joined = joined.context("--manifest-extra does not fit the sandbox's manifest")?;
        let base_url = self.options.upstream.as_ref().map(ToString::to_string);
        Ok(completed(joined, &base_url.unwrap_or_default()))
    }
}

/// Gives each flat price limits that refuse nothing, since the money is not real, and sells embeddings
/// unless some route already does. Each API's route goes where an SDK with `base_url` would send it.
fn completed(mut manifest: Table, base_url: &str) -> String {
    let models = manifest.get_mut("models").and_then(Value::as_table_mut).into_iter().flatten();
    for model in models.filter_map(|(_, model)| model.as_table_mut()) {
        if model.contains_key("flat") && !model.contains_key("max_output_tokens") {
            model.extend(toml! { max_input_tokens = 1_000_000 max_output_tokens = 128_000 enforced_upstream = true });
        }
    }
    let path = Api::Embeddings.path();
    if let Some(routes) = manifest.get_mut("routes").and_then(Value::as_array_mut)
        && !routes.iter().any(|route| route.get("path").and_then(Value::as_str) == Some(path))
    {
        routes.push(toml! { path = path forward = (UPSTREAMS[0]) }.into());
    }
    let routes = manifest.get_mut("routes").and_then(Value::as_array_mut).into_iter().flatten();
    for route in routes.filter_map(Value::as_table_mut) {
        let is_ours = route.get("forward").and_then(Value::as_str) == Some(UPSTREAMS[0]);
        let path = route.get("path").and_then(Value::as_str);
        let mut apis = Api::ALL.into_iter().chain([Api::Embeddings]).map(Api::path);
        if let Some(path) = apis.find(|&api| is_ours && path == Some(api))
            && path_after(base_url, path) != path
        {
            route.insert("upstream_path".into(), path_after(base_url, path).into());
        }
    }
    manifest.to_string()
}
