//! The manifest's TOML.

use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
    sync::Arc,
};

use earnest_leg::{CredentialShape, SealKey};
use earnest_llm::{MAX_BODY_BYTES, Verifier, without_query};
use earnest_money::{Allowed, ModelPrice, Usd};
use earnest_signed::{Address, B256};
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::{InvalidManifest, MAX_MANIFEST_BYTES, Origin, Route};
use crate::graph::Graph;

/// The version of the verification rules under which this build sells and buys.
pub const VERIFIER_VERSION: u32 = Verifier::V2 as u32;

/// A manifest is for an earlier version of the rules, under which nothing more is sold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the manifest has `verifier = {0}`, under which nothing more is sold; its seller must set `verifier = \
     {VERIFIER_VERSION}`, as the changelog describes"
)]
pub struct Outdated(u32);

/// A broken rule, and where in the text it is.
pub(crate) type Problem = (Range<usize>, String);

/// What a manifest says.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Document {
    verifier: Spanned<Verifier>,
    /// PEM certificates that the upstreams' chains may end at.
    pub roots: String,
    /// Who may seal legs and rule on disputes.
    pub notaries: Vec<Notary>,
    /// The servers that legs may call.
    pub upstreams: BTreeMap<String, Upstream>,
    /// The sellers that purchase nodes may buy from.
    #[serde(default)]
    pub sellers: BTreeMap<String, Seller>,
    #[serde(default)]
    models: BTreeMap<String, Spanned<Arc<ModelPrice>>>,
    routes: Vec<Spanned<Route>>,
    /// What the seller will take on.
    #[serde(default)]
    pub limits: Limits,
}

/// A notary's address and keys.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Notary {
    /// Where it listens, as `host:port`.
    pub address: String,
    /// The key that seals legs.
    pub seal_key: SealKey,
    /// The key that signs rulings.
    pub ruling_key: Address,
}

/// A server that legs may call.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Upstream {
    /// Where it is.
    pub url: Origin,
    /// The header that holds the seller's key, and the key's length.
    pub credential: Option<CredentialShape>,
    /// Whether it tells its models today's date, which lets a pool be rigged to fail tomorrow.
    #[serde(default)]
    pub tells_date: bool,
    /// What its requests may have beyond what is known to be safe.
    #[serde(default)]
    pub allow: Allowed,
}

/// Another seller.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Seller {
    /// The digest of the one manifest that may be bought under.
    pub manifest: B256,
}

/// What the seller will take on.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The largest request body.
    pub request_bytes: usize,
    /// The most that one deal may reserve from the bond.
    pub penalty: Usd,
    /// The most that one deal may hold unreleased.
    pub tranche: Usd,
    /// The longest that a deal may last.
    pub deal_seconds: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_bytes: MAX_BODY_BYTES,
            penalty: Usd(100_000_000),
            tranche: Usd(100_000_000),
            deal_seconds: 24 * 60 * 60,
        }
    }
}

impl Document {
    /// Parses a manifest's text and checks that its parts fit together.
    pub fn parse(text: &str) -> Result<Self, InvalidManifest> {
        if text.len() > MAX_MANIFEST_BYTES {
            return Err(InvalidManifest::TooLong);
        }
        let mut document: Self = toml::from_str(text)?;
        document.check().and_then(|()| document.plan()).map_err(|(span, problem)| {
            let line = 1 + text[..span.start].matches('\n').count();
            InvalidManifest::Rule { line, problem }
        })?;
        Ok(document)
    }

    /// The version of the rules under which its receipts are checked.
    pub fn verifier(&self) -> Verifier {
        *self.verifier.get_ref()
    }

    /// Checks that calls may be sold under it, and not only old receipts checked.
    pub fn check_current(&self) -> Result<(), Outdated> {
        if self.verifier() == Verifier::default() {
            Ok(())
        } else {
            Err(Outdated(self.verifier() as u32))
        }
    }

    /// The routes.
    pub fn routes(&self) -> impl Iterator<Item = &Route> {
        self.routes.iter().map(Spanned::get_ref)
    }

    /// The route that serves a method and path. The one query allowed is the one that Anthropic's SDKs add.
    pub fn route(&self, method: &str, path: &str) -> Option<&Route> {
        let bare = without_query(path);
        let plain_query = matches!(&path[bare.len()..], "" | "?beta=true");
        self.routes().find(|route| plain_query && route.method == method && route.path == bare)
    }

    /// The models on sale, by name.
    pub fn models(&self) -> impl Iterator<Item = (&str, &Arc<ModelPrice>)> {
        self.models.iter().map(|(name, model)| (name.as_str(), model.get_ref()))
    }

    /// The model of that name.
    pub fn model(&self, name: &str) -> Option<&Arc<ModelPrice>> {
        self.models.get(name).map(Spanned::get_ref)
    }

    /// The notaries' ruling keys, in order.
    pub fn ruling_keys(&self) -> Vec<Address> {
        self.notaries.iter().map(|notary| notary.ruling_key).collect()
    }

    /// Whether any upstream tells its models the date.
    pub fn tells_date(&self) -> bool {
        self.upstreams.values().any(|upstream| upstream.tells_date)
    }

    /// Whether this seller itself calls the upstream. One may be listed only for a seller it buys from.
    pub fn calls(&self, upstream: &str) -> bool {
        self.routes().any(|route| {
            route.forward.as_deref() == Some(upstream)
                || route.graph().is_some_and(|graph| graph.calls(upstream))
        })
    }

    fn plan(&mut self) -> Result<(), Problem> {
        let verifier = self.verifier();
        for index in 0..self.routes.len() {
            let route = self.routes[index].get_mut();
            route.verifier = verifier;
            if let Some((nodes, output)) = route.nodes.take().zip(route.output.take()) {
                let graph = Graph::plan(&nodes, &output, self)?;
                self.routes[index].get_mut().graph = Some(graph.into());
            }
        }
        Ok(())
    }

    fn check(&self) -> Result<(), Problem> {
        let verifier = self.verifier();
        let is_newer = self.upstreams.values().any(|upstream| !upstream.allow.is_empty())
            || self.routes().any(Route::needs_verifier_2);
        if verifier == Verifier::V1 && is_newer {
            let problem =
                "`allow`, `upstream_path` and embeddings priced by model need `verifier = 2`";
            return Err((self.verifier.span(), problem.into()));
        }
        if self.notaries.is_empty() {
            return Err((0..0, "the manifest needs at least one notary".into()));
        }
        for model in self.models.values() {
            model.get_ref().check(verifier).map_err(|problem| (model.span(), problem))?;
        }
        let mut served = HashSet::new();
        for spanned in &self.routes {
            let route = spanned.get_ref();
            if !served.insert((&route.method, &route.path)) {
                return Err((
                    spanned.span(),
                    format!("{} {} has two routes", route.method, route.path),
                ));
            }
            route.check(self).map_err(|problem| (spanned.span(), problem))?;
        }
        Ok(())
    }
}
