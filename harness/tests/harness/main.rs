//! Manifests, prices, graphs and the gate, through the crate's public API.

mod billing;
mod delivery;
mod expression;
mod gate;
mod graph;
mod manifest;
mod nested;
mod outline;
mod pricing;
mod replies;
mod support;
