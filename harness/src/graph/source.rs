//! Nodes as a manifest writes them.

use std::collections::BTreeMap;

use earnest_llm::Api;
use serde::Deserialize;
use toml::Spanned;

use crate::{expression::Expression, gate::Mode, manifest::post};

/// An expression, and its place in the manifest.
pub(super) type Input = Spanned<Expression>;

type Named<T> = BTreeMap<Spanned<String>, T>;

/// A graph's nodes, by kind and name.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Nodes {
    pub(super) leg: Named<Leg>,
    pub(super) transform: Named<Transform>,
    pub(super) map: Named<Map>,
    pub(super) gate: Named<Gate>,
    pub(super) purchase: Named<Purchase>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Leg {
    pub(super) upstream: Spanned<String>,
    #[serde(default = "post")]
    pub(super) method: String,
    /// A segment written `{name}` is filled from `params`.
    pub(super) path: Spanned<String>,
    #[serde(default)]
    pub(super) params: BTreeMap<String, Input>,
    #[serde(default)]
    pub(super) query: BTreeMap<String, Input>,
    #[serde(default)]
    pub(super) headers: BTreeMap<String, Input>,
    pub(super) body: Option<Input>,
    /// The API of a model that is served at an unusual path.
    pub(super) api: Option<Api>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Transform {
    pub(super) value: Input,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Map {
    pub(super) over: Input,
    #[serde(rename = "as")]
    pub(super) element: Spanned<String>,
    pub(super) output: Spanned<String>,
    pub(super) nodes: Nodes,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Gate {
    pub(super) report: Input,
    pub(super) subjects: Input,
    /// A leg beside the gate, or inside maps beside it, as `map.leg`.
    pub(super) calls: Spanned<String>,
    pub(super) subject: Input,
    pub(super) result: Input,
    pub(super) error: Option<Input>,
    #[serde(default)]
    pub(super) mode: Mode,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Purchase {
    pub(super) seller: Spanned<String>,
    pub(super) path: Spanned<String>,
    pub(super) body: Input,
}
