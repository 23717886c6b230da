//! One method and path that a seller serves.

use std::sync::Arc;

use bytes::Bytes;
use earnest_llm::{Api, Call, Verifier, headers, without_query};
use earnest_money::Usd;
use serde::Deserialize;
use toml::Spanned;

use super::{Document, is_plain_path};
use crate::graph::{Graph, PARENT_HEADER, source::Nodes};

/// Something that the seller sells.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    /// The HTTP method.
    #[serde(default = "post")]
    pub method: String,
    /// The path.
    pub path: String,
    /// Headers that pass, besides those of the LLM APIs.
    #[serde(default)]
    pub headers: Vec<String>,
    /// The price of a call. An LLM API's route has none, as its model sets the price.
    pub price: Option<Usd>,
    /// The upstream that gets the call unchanged, unless the route has nodes.
    pub forward: Option<String>,
    /// Where the upstream serves it, if that is not `path`.
    upstream_path: Option<String>,
    pub(super) output: Option<Spanned<String>>,
    pub(super) nodes: Option<Nodes>,
    #[serde(skip)]
    pub(super) graph: Option<Arc<Graph>>,
    #[serde(skip)]
    pub(super) verifier: Verifier,
}

impl Route {
    /// The LLM API that the route serves, and whose models set its prices. Embeddings can have a
    /// price of the route's own instead.
    pub fn api(&self) -> Option<Api> {
        let embeds = self.path == Api::Embeddings.path() && self.price.is_none();
        Api::of_path(&self.path).or(embeds.then_some(Api::Embeddings))
    }

    /// Where a call to `path`, which is the route's with any query, goes below the upstream's prefix.
    pub fn upstream_path(&self, path: &str) -> String {
        let query = &path[without_query(path).len()..];
        format!("{}{query}", self.upstream_path.as_ref().unwrap_or(&self.path))
    }

    /// Its nodes, unless it forwards.
    pub fn graph(&self) -> Option<&Arc<Graph>> {
        self.graph.as_ref()
    }

    /// Whether a request header of this lower-case name is part of the call.
    pub fn passes(&self, header: &str) -> bool {
        headers::always_passes(self.verifier, header)
            || header == PARENT_HEADER
            || self.headers.iter().any(|listed| listed == header)
    }

    /// The part of an HTTP request that this route passes on. Repeated headers are joined by commas.
    pub fn call(&self, path: &str, headers: &http::HeaderMap, body: Bytes) -> Call {
        let passed = headers.keys().filter(|name| self.passes(name.as_str())).map(|name| {
            let values =
                headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
            (name.to_string(), values.collect::<Vec<_>>().join(","))
        });
        Call { method: self.method.clone(), path: path.into(), headers: passed.collect(), body }
    }

    pub(super) fn needs_verifier_2(&self) -> bool {
        self.upstream_path.is_some() || self.api() == Some(Api::Embeddings)
    }

    pub(super) fn check(&self, document: &Document) -> Result<(), String> {
        if !["GET", "POST"].contains(&&*self.method) {
            return Err(format!("the method must be GET or POST, not {:?}", self.method));
        }
        if !is_plain_path(&self.path) || self.path.starts_with("/earnest/") {
            return Err(format!("{:?} is not a path that a route can have", self.path));
        }
        if let Some(header) = self.headers.iter().find(|header| !headers::may_be_listed(header)) {
            return Err(format!("the header {header:?} may not pass, or is not in lower case"));
        }
        match (self.upstream_path.as_deref(), self.api().map(Api::unversioned_path)) {
            // The rest of the path belongs in the upstream's URL, which buyers pin.
            (Some(path), Some(due)) if path != due => {
                return Err(format!("`upstream_path` can only be {due:?} here"));
            }
            (Some(path), _) if self.forward.is_none() || !is_plain_path(path) => {
                return Err("`upstream_path` must be a plain path, on a route that forwards".into());
            }
            _ => {}
        }
        match (&self.forward, &self.nodes, &self.output) {
            (Some(upstream), None, None) if document.upstreams.contains_key(upstream) => {}
            (Some(upstream), None, None) => {
                return Err(format!("there is no upstream named {upstream:?}"));
            }
            // A graph here could rewrite a model's call and still pass every check, so it is
            // refused.
            _ if self.api().is_some() => {
                return Err(format!("{} is an LLM API's path, and may only forward", self.path));
            }
            (None, Some(_), Some(_)) => {}
            _ => return Err("a route needs either `forward`, or `nodes` and `output`".into()),
        }
        match (self.api(), self.price) {
            (Some(_), Some(_)) => {
                Err(format!("{} is priced by its models, not by the route", self.path))
            }
            (None, None) => Err(format!("{} needs a price", self.path)),
            _ => Ok(()),
        }
    }
}

pub(crate) fn post() -> String {
    "POST".into()
}
