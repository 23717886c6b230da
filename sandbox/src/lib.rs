//! An embedded chain, beacon and provider, and sellers that cheat.

pub mod beacon;
pub mod chain;
pub mod model;
pub mod provider;
