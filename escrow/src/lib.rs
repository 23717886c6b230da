//! Earnest's escrow contract, its client and its MPP method.
//!
//! An [`Escrow`] acts on one deployed contract for one key. Each action is simulated before it is sent and returns once
//! it is mined. After any [`Error`], read the state again (with [`Escrow::deal`], say) and act on what it shows.

mod abi;
mod client;
mod error;
pub mod method;
mod state;
mod transaction;
mod wallet;

pub use self::{
    client::Escrow,
    error::{Error, Revert},
    state::{Bond, DealState, Params, Phase},
    wallet::Wallet,
};
