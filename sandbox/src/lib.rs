//! All of Earnest on one machine, with no network, key or other program.
//!
//! A [`Sandbox`] runs a [`chain`], a [`beacon`] and a [`provider`] in this process, and starts the
//! notary, the proxy and the buyer as processes of their own. Its money is not real, and its
//! [`model`] is simulated unless another is given. It can also have the seller [`Cheat`].

pub mod beacon;
pub mod chain;
mod cheat;
mod client;
mod examples;
mod files;
mod layout;
pub mod model;
mod options;
mod process;
pub mod provider;
mod setup;
mod upstream;
mod world;

pub use self::{
    cheat::Cheat,
    client::Client,
    options::Options,
    process::Role,
    world::{Balances, Endpoints, Sandbox},
};
