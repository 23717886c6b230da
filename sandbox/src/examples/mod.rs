//! What the example harnesses call: a simulated advisory database, and the simulated model's parts.

mod model;
mod osv;

pub(crate) use self::{model::answer, osv::query};
