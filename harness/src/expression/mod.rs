//! The language of a harness: a subset of CEL, the Common Expression Language.
//!
//! The `cel` crate parses it. Its evaluator bounds neither memory nor the work inside a step, and
//! walks maps in hash order, so expressions run here instead, on a [`Meter`].

mod evaluate;
mod functions;
mod json;
mod meter;
mod syntax;
mod value;

use std::{collections::BTreeSet, str::FromStr, sync::Arc};

use serde_with::DeserializeFromStr;

use self::{evaluate::Evaluation, syntax::Term};
pub use self::{
    meter::{Fault, Meter},
    syntax::InvalidExpression,
    value::Value,
};

/// A parsed expression. Cheap to clone.
#[derive(Clone, Debug, DeserializeFromStr)]
pub struct Expression(Arc<(Term, BTreeSet<String>)>);

/// Gives the value of a name.
pub type Names<'a> = &'a dyn Fn(&str) -> Option<Value>;

impl Expression {
    /// The names that it reads.
    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        self.0.1.iter().map(String::as_str)
    }

    /// Its value.
    pub fn evaluate(&self, names: Names, meter: &mut Meter) -> Result<Value, Fault> {
        Evaluation { names, locals: Vec::new(), meter }.value(&self.0.0)
    }
}

impl FromStr for Expression {
    type Err = InvalidExpression;

    fn from_str(source: &str) -> Result<Self, InvalidExpression> {
        syntax::parse(source).map(|parsed| Self(parsed.into()))
    }
}
